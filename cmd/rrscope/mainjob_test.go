package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// TestMainJob records a crash and runs backwards to its cause. `make smoke` points it at the container.
func TestMainJob(t *testing.T) {
	var c *webtest.Client
	if url := os.Getenv("RRSCOPE_SMOKE_URL"); url != "" {
		c = webtest.Connect(t, url, os.Getenv("RRSCOPE_SMOKE_TOKEN"))
		findTheCause(t, c, exampleName)
	} else {
		s := webtest.Start(t)
		testkit.Build(t, s.Config.Workspace, filepath.Join(testkit.Root(), "docker/examples/forked_child/forked_child.cc"))
		c = s.Client
	}
	recording := c.Call(t, "record", webtest.Args{"command": []string{"./forked_child"}})
	if !strings.Contains(recording.Str("output"), "the worker was lost") {
		t.Fatal(recording)
	}
	findTheCause(t, c, recording.Str("trace"))

	user := c.Call(t, "record", webtest.Args{"command": []string{"sh", "-c", "id -u | tee written"}})
	if user.Int("exit_code") != 0 || user.Str("output") == "0\n" {
		t.Errorf("a program must be able to write to the workspace, and not be root: %s", user)
	}
}

// TestMainJobInAProject goes from the usual test command to the wrong value's source, with no setting.
func TestMainJobInAProject(t *testing.T) {
	var c *webtest.Client
	workspace := os.Getenv("RRSCOPE_SMOKE_WORKSPACE")
	if workspace != "" {
		c = webtest.Connect(t, os.Getenv("RRSCOPE_SMOKE_URL"), os.Getenv("RRSCOPE_SMOKE_TOKEN"))
	} else {
		s := webtest.Start(t)
		c, workspace = s.Client, s.Config.Workspace
	}
	for _, p := range testkit.Projects {
		t.Run(p.Name, func(t *testing.T) {
			t.Parallel()
			recording := c.Call(t, "record", webtest.Args{"command": p.Prepare + " && " + p.Test, "cwd": p.CopyTo(t, workspace)})
			if recording.Str("failed_tests.0") != p.Failed || recording.Int("processes") != 1 || recording.Has("warnings") {
				t.Fatal(recording)
			}
			d := c.Call(t, "diagnose", webtest.Args{"trace": recording.Str("trace")})
			if d.Str("kind") != "test" || d.Str("test") != p.Failed || filepath.Base(d.Str("file")) != p.File || d.Int("line") != p.Line ||
				d.Str("actual") != p.Actual || d.Str("expected") != p.Wanted {
				t.Fatal(d)
			}
			if origin := c.Call(t, d.Str("next.tool"), webtest.Decode[webtest.Args](t, d.Get("next.arguments"))); !strings.Contains(origin.Get("hops").Text, p.Cause) {
				t.Error(origin)
			}
		})
	}
}

func findTheCause(t *testing.T, c *webtest.Client, trace string) {
	t.Helper()
	processes := c.Call(t, "trace_processes", webtest.Args{"trace": trace})
	parent, child := processes.Get("processes.0"), processes.Get("processes.1")
	if child.Int("ppid") != parent.Int("pid") || child.Int("exit_code") != -11 {
		t.Fatal(processes)
	}
	id := c.Call(t, "session_create", webtest.Args{"trace": trace, "fork_pid": child.Int("pid")}).Str("session_id")
	session := webtest.Args{"session_id": id}
	crash := c.Call(t, "continue", session)
	if crash.Str("signal.name") != "SIGSEGV" || !strings.Contains(crash.Str("location.function"), "Worker::print") {
		t.Fatal(crash)
	}
	if member := c.Call(t, "print", webtest.Args{"session_id": id, "expression": "printer"}); !strings.HasSuffix(member.Str("value"), "0x0") {
		t.Fatal(member)
	}
	c.Call(t, "watchpoint_set", webtest.Args{"session_id": id, "expression": "printer"})
	cause := c.Call(t, "reverse_continue", session)
	if !strings.Contains(cause.Str("location.function"), "Worker::release_printer") {
		t.Fatal(cause)
	}
	source := c.Call(t, "source_list", webtest.Args{"session_id": id, "lines_before": 0, "lines_after": 0})
	if strings.TrimSpace(source.Str("lines.0.content")) != "printer = nullptr;" {
		t.Fatal(source)
	}
	c.Call(t, "session_close", session)
}
