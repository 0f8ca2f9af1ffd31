package tools_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/web/webtest"
)

func TestTraceToolsFromRecordingToDeletion(t *testing.T) {
	s := webtest.Start(t)
	if empty := s.Call(t, "traces_list", nil); empty.Get("traces").Text != "[]" {
		t.Error(empty)
	}
	const script = `sh -c 'kill -SEGV $$'; (:); exec echo "two words" ""`
	recording := s.Call(t, "record", webtest.Args{
		"command": []string{"sh", "-c", script}, "name": "naïve run", "env": map[string]string{"KEY": "hunter2"}, "timeout": 30,
	})
	if recording.Str("trace") != "naïve run" || !recording.Bool("failed") || !strings.HasSuffix(recording.Str("output"), "two words \n") {
		t.Fatal(recording)
	}

	listed := s.Call(t, "traces_list", nil).Get("traces.0")
	if _, err := time.Parse(time.RFC3339, listed.Str("created_at")); err != nil || !strings.HasSuffix(listed.Str("created_at"), "+00:00") ||
		listed.Str("name") != "naïve run" || listed.Str("state") != "complete" || listed.Str("counter") != recording.Str("counter") {
		t.Error(listed)
	}

	info := s.Call(t, "trace_info", webtest.Args{"trace": listed.Str("path"), "verify": true})
	if info.Int("total_events") != recording.Int("events") || info.Int("total_time_ns") <= 0 || !info.Bool("verified") ||
		info.Has("problem") || info.Int("process_count") != 3 || strings.Contains(info.Text, "hunter2") {
		t.Error(info)
	}

	all := s.Call(t, "trace_processes", nil)
	root, crashed, forked := all.Get("processes.0"), all.Get("processes.1"), all.Get("processes.2")
	if root.Int("ppid") != 0 || root.Get("exit_code").Text != "0" || root.Str("command") != "sh" || root.Str("args.1") != script ||
		root.Get("later_execs.0.args").Text != `["two words",""]` {
		t.Error(root)
	}
	if crashed.Int("exit_code") != -11 || crashed.Str("signal") != "SIGSEGV" || crashed.Int("ppid") != root.Int("pid") ||
		crashed.Bool("forked_without_exec") || all.Int("failed_pid") != crashed.Int("pid") || !forked.Bool("forked_without_exec") {
		t.Error(all)
	}

	if deleted := s.Call(t, "trace_delete", webtest.Args{"trace": "naïve run"}); deleted.Int("freed_bytes") != listed.Int("size_bytes") {
		t.Error(deleted)
	}
	for _, tool := range []string{"trace_info", "trace_processes", "trace_delete"} {
		if message := s.CallErr(t, tool, webtest.Args{"trace": "naïve run"}); !strings.HasPrefix(message, "Trace not found: ") {
			t.Errorf("%s: %s", tool, message)
		}
	}
}

func TestTraceProcessesPagesLongCommandLines(t *testing.T) {
	s := webtest.Start(t)
	command := append([]string{"sh", "-c", "for i in 1 2 3 4 5 6 7 8 9; do (:); done"}, slices.Repeat([]string{"an argument"}, 1000)...)
	s.Call(t, "record", webtest.Args{"command": command})
	var pids []int
	pages := 0
	for args := (webtest.Args{}); ; {
		page := s.Call(t, "trace_processes", args)
		if pages++; len(page.Text) > view.MaxReply || page.Has("was_cut") || page.Int("total") != 10 {
			t.Fatalf("%d bytes: %.200s", len(page.Text), page.Text)
		}
		for _, process := range page.List("processes") {
			if pids = append(pids, process.Int("pid")); len(process.List("args"))+process.Int("args_omitted") != len(command)-1 {
				t.Errorf("%d arguments shown, %d omitted", len(process.List("args")), process.Int("args_omitted"))
			}
		}
		if args["cursor"] = page.Str("next_cursor"); !page.Has("next_cursor") {
			break
		}
	}
	if pages < 2 || len(slices.Compact(pids)) != 10 {
		t.Errorf("%d pages: %v", pages, pids)
	}
	if message := s.CallErr(t, "trace_processes", webtest.Args{"cursor": "next"}); !strings.Contains(message, "not a cursor") {
		t.Error(message)
	}
}
