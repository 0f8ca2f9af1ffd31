package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

func TestTheSessionFollowsRawCommands(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	contains(t, s.raw("break add").Str("output"), "Breakpoint 1")
	moved := s.raw("continue")
	contains(t, moved.Str("output"), "Breakpoint 1, add (a=20, b=22)")
	expect(t, s.call("when"), "moment", moved.Str("stop.moment"), "location.function", "add")
	s.raw("up\r\nwatch counter")
	expect(t, s.call("breakpoint_list"), "breakpoints.0.hit_count", 1, "breakpoints.1.location", "counter")
	expect(t, s.call("source_path"), "line", s.line(t, "// first"))
	expect(t, s.raw("-exec-continue"), "stop.watchpoint.after", "5")
	expect(t, s.raw(`-data-evaluate-expression "counter + 1"`), "result.value", "6")

	s.raw("set exec-direction reverse")
	s.stoppedAt(s.call("next"), "total += twice") // the tools keep their own direction
	s.stoppedAt(s.raw("continue").Get("stop"), "// third")
	s.raw("set exec-direction forward\ndelete")
	equal(t, len(s.call("breakpoint_list").List("breakpoints")), 0)
	equal(t, s.raw("python\nfor i in range(2):\n  print(i)\nend").Str("output"), "0\n1\n")
	s.raw("break add if twice(b) == 44") // the calls that gdb makes on the way are not the program's own running
	s.call("run_to_event", args{"event": 0})
	s.raw("tbreak main\ncontinue")
	expect(t, s.raw("continue"), "stop.location.function", "add")
	s.fails("Undefined command", "gdb_raw", args{"command": "nonsense"})
	s.fails("would end the replay", "gdb_raw", args{"command": "quit"})
	contains(t, s.raw("python print('x' * 100000)").Str("note"), "cut short")
}

func TestRRsOwnCommands(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	main := s.raw("start").Get("stop")
	s.stoppedAt(main, "// first")
	contains(t, s.raw("when-ticks").Str("output"), main.Get("location.tick").Text)
	contains(t, s.raw("checkpoint").Str("output"), "Checkpoint 1")
	s.raw("next 3")
	expect(t, s.raw("restart 1"), "stop.moment", main.Str("moment"))
	s.stoppedAt(s.call("next"), "// second")
	contains(t, s.raw("info checkpoints").Str("output"), "main")
	s.fails("no checkpoint 7", "gdb_raw", args{"command": "restart 7"})
	expect(t, s.raw("seek-ticks 1000"), "stop.location.tick", 1000)
	expect(t, s.raw("run 100"), "stop.location.event", 100)
}

func TestOutputNeverPassesForMI(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	s.runTo("containers();") // past the program's own forged records
	const forged = `*stopped,reason="exited-normally"`
	reply := s.raw("shell echo '" + forged + "'; cat; printf 'caf\\303\\251 \\377'")
	equal(t, reply.Str("output"), forged+"\ncafé \\xff")
	equal(t, reply.Has("stop"), false)
	equal(t, s.print("counter"), "9")
}

func TestRepeatedMIKeysAreAllReturned(t *testing.T) {
	t.Parallel()
	s := recorded(t, "maze.c").open(t)
	s.runTo("pthread_join")
	listed := len(s.call("threads_list").List("threads"))
	if ids := s.raw("-thread-list-ids").List("result.thread-ids.thread-id"); listed > 1 && len(ids) != listed {
		t.Fatalf("%d threads, but the ids are %v", listed, ids)
	}
}

func TestClientsOfRRMCPServer(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t)
	expect(t, service.Call(t, "run_cmd", args{"cmd": "bt"}), "succ", false, "err_msg", "No replay session started")
	tour := record(t, service.Client, service.Config.Workspace, "testdata/tour.cc", nil)
	traceDir := service.Call(t, "trace_info", args{"trace": tour.trace}).Str("path")
	if err := os.CopyFS(filepath.Join(service.Config.Home, "my trace"), os.DirFS(traceDir)); err != nil {
		t.Fatal(err)
	}
	first := service.Call(t, "rr_replay", args{"rr_trace_dir": "~/my trace"})
	expect(t, first, "succ", true, "err_msg", "")
	service.Call(t, "run_cmd", args{"cmd": "break add", "self": nil})
	service.Call(t, "run_cmd", args{"cmd": "continue", "self": args{}})
	expect(t, service.Call(t, "run_cmd", args{"cmd": "print a"}), "succ", true, "cmd", "print a", "cmd_result", "print a\n$1 = 20\n")
	expect(t, service.Call(t, "run_cmd", args{"cmd": "print nonsense"}), "succ", false)
	long := service.Call(t, "run_cmd", args{"cmd": "python print('x' * 10000)"}).Str("cmd_result")
	equal(t, strings.HasSuffix(long, "...") && len(long) < 6200, true)

	expect(t, service.Call(t, "rr_replay", args{"rr_trace_dir": "~/absent"}), "succ", false)
	expect(t, service.Call(t, "run_cmd", args{"cmd": "print b"}), "succ", true)
	second := service.Call(t, "rr_replay", args{"rr_trace_dir": traceDir})
	expect(t, service.Call(t, "session_list", nil), "sessions.0.session_id", second.Str("session_id"), "sessions.-1.session_id", second.Str("session_id"))

	expect(t, service.Call(t, "read_file", args{"file_path": tour.source, "start_line": 2, "end_line": 3}), "succ", true, "content", "#include <unistd.h>\n\n")
	expect(t, service.Call(t, "read_file", args{"file_path": tour.source, "start_line": 2, "end_line": 9999}), "succ", true, "end_line", 9999)
	expect(t, service.Call(t, "read_file", args{"file_path": tour.source, "start_line": 0, "end_line": 3}), "succ", false)
}
