package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

const settingLine = "struct job j = {NULL, argc + 41};"

// edit moves every line of some files down by one, and returns a function that puts them back as they were.
func edit(t *testing.T, dir string, names ...string) (undo func()) {
	t.Helper()
	var undos []func() error
	for _, name := range names {
		path := filepath.Join(dir, name)
		text, err := os.ReadFile(path)
		equal(t, err, nil)
		info, err := os.Stat(path)
		equal(t, err, nil)
		later := time.Now().Add(time.Second) // a file system's clock is coarse
		equal(t, errors.Join(os.WriteFile(path, append([]byte("// fixed\n"), text...), 0o644), os.Chtimes(path, later, later)), nil)
		undos = append(undos, func() error {
			return errors.Join(os.WriteFile(path, text, 0o644), os.Chtimes(path, info.ModTime(), info.ModTime()))
		})
	}
	return func() {
		for _, undo := range undos {
			equal(t, undo(), nil)
		}
	}
}

// withoutCopies makes a trace like those of plain rr and of earlier releases.
func (r recording) withoutCopies(t *testing.T) recording {
	t.Helper()
	dir := r.client.Call(t, "trace_info", args{"trace": r.trace}).Str("path")
	copies, _ := filepath.Glob(filepath.Join(dir, "rrscope.sources.*"))
	debug, _ := filepath.Glob(filepath.Join(dir, "debug_*"))
	equal(t, len(copies), 2)
	for _, path := range append(copies, debug...) {
		equal(t, os.Remove(path), nil)
	}
	return r
}

// quotations makes every kind of call that quotes the line that sets the job.
func (s session) quotations() map[string]webtest.Reply {
	return map[string]webtest.Reply{
		"value_origin":  s.call("value_origin", args{"expression": "j->number"}).Get("hops.0"),
		"value_history": s.call("value_history", args{"expression": "j->number"}).Get("writes.-1"),
		"call_trace":    s.call("call_trace", args{"frame_num": 1}),
		"source_list":   s.call("source_list", args{"location": "split.c:7", "lines_before": 0, "lines_after": 0}),
		"gdb_raw":       s.raw("list split.c:7,7"),
	}
}

func TestFixingTheCodeChangesNoAnswer(t *testing.T) {
	t.Parallel()
	dir := buildSplit(t, compileSplit)
	r, _ := recordSplit(t, dir, "./split")
	edit(t, dir, "split.c", "job.c")
	s, diagnosis := r.diagnose(t)
	expect(t, diagnosis, "source", crashingLine, "listing.0.content", `#include "job.h"`)
	for tool, reply := range s.quotations() {
		if !strings.Contains(reply.Text, settingLine) || strings.Contains(reply.Text, "warning") {
			t.Errorf("%s: %s", tool, reply)
		}
	}
	expect(t, s.call("frame_select", args{"frame_num": 1}), "source", "finish(&j);")
	contains(t, s.raw("frame 0").Str("output"), "4\t  "+crashingLine)
	expect(t, shared.Call(t, "read_file", args{"file_path": r.source, "start_line": 1, "end_line": 1}), "content", "// fixed\n")

	equal(t, os.RemoveAll(dir), nil)
	s = r.open(t)
	expect(t, s.call("continue"), "source", crashingLine)
	expect(t, s.call("source_path"), "fullpath", r.source)
	contains(t, s.raw("frame").Str("output"), "source_list does")
}

func TestATraceWithNoCopiesWarnsOfEveryChangedLine(t *testing.T) {
	t.Parallel()
	const warning = "split.c was modified after the recording"
	dir := buildSplit(t, compileSplit+"; detach split split.debug")
	check := func(s session, right, warned bool) {
		t.Helper()
		for tool, reply := range s.quotations() {
			stored := tool != "source_list" && tool != "gdb_raw"
			if strings.Contains(reply.Text, warning) != warned || (right && (stored || !warned) && !strings.Contains(reply.Text, settingLine)) {
				t.Errorf("%s: %s", tool, reply)
			}
		}
	}
	early, _ := recordSplit(t, dir, "./split")
	late, _ := recordSplit(t, dir, "./split")
	lost, _ := recordSplit(t, dir, "./split")
	before, _ := early.withoutCopies(t).diagnose(t)
	check(before, true, false)

	undo := edit(t, dir, "split.c", "job.c")
	contains(t, before.call("report").Str("markdown"), settingLine, warning)
	check(before, true, true)
	_, diagnosis := early.diagnose(t)
	expect(t, diagnosis, "source", crashingLine)
	contains(t, diagnosis.Str("source_warning"), "job.c was modified")
	contains(t, before.call("interrupt").Str("source_warning"), "job.c was modified")
	after, diagnosis := late.withoutCopies(t).diagnose(t)
	contains(t, diagnosis.Str("source_warning"), "job.c was modified")
	check(after, false, true)

	undo()
	check(after, true, false)
	_, diagnosis = late.diagnose(t)
	expect(t, diagnosis, "source", crashingLine)

	equal(t, os.Rename(lost.source, lost.source+".away"), nil)
	_, diagnosis = lost.withoutCopies(t).diagnose(t)
	equal(t, diagnosis.Str("file"), lost.source)
	equal(t, os.Rename(lost.source+".away", lost.source), nil)
	_, diagnosis = lost.diagnose(t)
	expect(t, diagnosis, "source", crashingLine)
}

func TestASourceEditedBeforeTheRecording(t *testing.T) {
	t.Parallel()
	dir := buildSplit(t, compileSplit)
	edit(t, dir, "job.c")
	r, recorded := recordSplit(t, dir, "./split")
	contains(t, recorded.Get("warnings").Text, "Modified after the program was built", "job.c")
	s, diagnosis := r.diagnose(t)
	contains(t, diagnosis.Str("source_warning"), "job.c was modified after the build")
	equal(t, s.call("frame_select", args{"frame_num": 1}).Has("source_warning"), false)
}

func TestRustAndGoKeepTheirSources(t *testing.T) {
	t.Parallel()
	examples := filepath.Join(testkit.Root(), "docker/examples")
	for _, flags := range [][]string{
		{"rust_panic/rust_panic.rs", "-Csplit-debuginfo=unpacked"},
		{"rust_panic/rust_panic.rs", "-Csplit-debuginfo=packed"},
		{"go_panic/go_panic.go"},
		{"go_panic/go_panic.go", "-trimpath"},
	} {
		r := record(t, shared.Client, shared.Config.Workspace, filepath.Join(examples, flags[0]), nil, flags[1:]...)
		text, err := os.ReadFile(r.source)
		equal(t, errors.Join(err, os.RemoveAll(filepath.Dir(r.source))), nil)
		s, diagnosis := r.diagnose(t)
		equal(t, filepath.Base(diagnosis.Str("file")), filepath.Base(r.source))
		expect(t, diagnosis, "source", strings.TrimSpace(strings.Split(string(text), "\n")[diagnosis.Int("line")-1]))
		equal(t, diagnosis.Has("source_warning"), false)
		if len(flags) == 1 {
			contains(t, s.call("source_list", args{"location": "runtime.gopanic"}).Get("lines").Text, "func gopanic(")
		}
	}
}

// clang gives the MD5 of each source. Here the assembler is told to.
func TestAChecksumOutranksADate(t *testing.T) {
	t.Parallel()
	dir := buildSplit(t, `gcc -g -S job.c; for f in job.c job.h; do
		sed -i -E "s/^\t.file [0-9].*\"$f\"$/& md5 0x$(md5sum <$f | cut -c-32)/" job.s; done
		gcc -c -Wa,--gdwarf-5 job.s; gcc -g split.c job.o -o split; touch -d tomorrow job.c`)
	_, recorded := recordSplit(t, dir, "./split")
	equal(t, recorded.Has("warnings"), false)

	testkit.Run(t, dir, "sh", "-ec", "sed -i s/number/total/ job.c; touch -d yesterday job.c")
	r, _ := recordSplit(t, dir, "./split")
	_, diagnosis := r.diagnose(t)
	contains(t, diagnosis.Str("source_warning"), "job.c is not the text that was compiled")
}
