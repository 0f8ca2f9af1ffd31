package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

func TestSteppingInBothDirections(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	first := s.runTo("// first")
	expect(t, first, "reason", "breakpoint-hit", "breakpoint_id", 1, "location.function", "main", "source", "int total = add(20, 22);  // first")
	s.stoppedAt(s.call("step"), "// add-first")
	s.stoppedAt(s.call("next"), "// add-last")
	expect(t, s.call("finish"), "reason", "function-finished", "return_value", "42")
	s.stoppedAt(s.call("reverse_step", args{"count": 2}), "// add-last")
	s.stoppedAt(s.call("reverse_finish"), "// first")
	s.stoppedAt(s.call("next", args{"count": 2}), "// third")
	s.stoppedAt(s.call("reverse_next"), "// second")
	equal(t, s.print("counter"), "0")

	start := s.call("goto", args{"moment": first.Str("moment")})
	expect(t, s.call("stepi", args{"count": 3}), "location.function", "add")
	expect(t, s.call("reverse_stepi", args{"count": 3}), "moment", start.Str("moment"))
	expect(t, s.call("nexti", args{"count": 3}), "location.function", "main")
	expect(t, s.call("reverse_nexti", args{"count": 3}), "moment", start.Str("moment"))
}

func TestTicksAndEventsAreReal(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	s.runTo("// loop")
	before := s.call("when")
	s.runTo("// loop")
	after := s.call("when")
	if before.Int("tick") == 0 || after.Int("tick") != before.Int("tick")+1 {
		t.Fatalf("one turn of the loop took from %s to %s", before, after)
	}
	reached := s.call("run_to_event", args{"event": before.Int("event")})
	expect(t, s.call("when"), "event", before.Int("event"), "moment", reached.Str("moment"))
	if reached.Int("location.tick") >= before.Int("tick") {
		t.Fatalf("the start of the event should be earlier: %s", reached)
	}
	contains(t, s.call("run_to_event", args{"event": 0}).Str("description"), "nearest place")
	s.fails("has no event", "run_to_event", args{"event": 1 << 30})
}

func TestTheEndOfAProcessHasItsTrueStatus(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	s.call("handle_signal", args{"signal": "all", "stop": false, "print": false})
	end := s.call("continue")
	for _, stop := range []webtest.Reply{end, s.call("continue"), s.call("next"), s.call("stepi")} {
		expect(t, stop, "reason", "exited", "exit_code", 3, "moment", end.Str("moment"))
	}
	contains(t, s.raw("continue").Str("output"), "exited with code 3")
	s.call("breakpoint_set", args{"location": s.at(t, "// last")})
	s.stoppedAt(s.call("reverse_continue"), "// last")
	expect(t, s.call("reverse_continue"), "reason", "no-history")
	expect(t, s.call("reverse_continue"), "reason", "no-history")
	s.stoppedAt(s.call("continue"), "// last")
	expect(t, s.call("goto", args{"moment": end.Str("moment")}), "reason", "exited")
}

func TestOneReverseContinueGoesPastTheCrash(t *testing.T) {
	t.Parallel()
	s := recorded(t, "ledger.cc").open(t)
	crash := s.call("continue")
	expect(t, crash, "reason", "signal-received", "signal.name", "SIGSEGV")
	expect(t, s.call("continue"), "reason", "exited-signalled", "exit_code", -11)
	s.call("goto", args{"moment": crash.Str("moment")})
	s.call("watchpoint_set", args{"expression": "customer.account"})
	stop := s.call("reverse_continue")
	s.stoppedAt(stop, "customer.account = nullptr")
	expect(t, stop, "reason", "watchpoint-trigger", "watchpoint.after", "0x0", "watchpoint.before", s.print("customer.account"))
}

func TestReverseMotionsEndInTheRightFrame(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	s.call("breakpoint_set", args{"location": s.at(t, "// multiply"), "condition": "n == 4", "temporary": true})
	s.call("continue")
	stop := s.call("reverse_next")
	s.stoppedAt(stop, "// recurse")
	if n := s.print("n"); (n != "4") != strings.Contains(stop.Str("note"), "deeper") {
		t.Fatalf("n is %s after %s", n, stop)
	}
	s.call("breakpoint_set", args{"location": "fflush", "temporary": true})
	expect(t, s.call("continue"), "user_frame.line", s.line(t, "// flush"))
	s.stoppedAt(s.call("reverse_finish"), "// flush")
}

func TestReverseNextCrossesALazilyBoundCall(t *testing.T) {
	t.Parallel()
	lazy := record(t, shared.Client, shared.Config.Workspace, "testdata/tour.cc", args{"env": args{"LD_BIND_NOW": ""}})
	s := lazy.open(t)
	start := s.runTo("std::signal(SIGUSR1")
	s.call("next")
	expect(t, s.call("reverse_next"), "moment", start.Str("moment"))
}

func TestASessionFollowsExec(t *testing.T) {
	t.Parallel()
	tour := recorded(t, "tour.cc")
	script := filepath.Join(filepath.Dir(tour.source), "wrapper.sh")
	if err := os.WriteFile(script, []byte("#!/bin/sh\nexec env ./tour\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	tour.trace = shared.Call(t, "record", args{"command": []string{script}, "cwd": filepath.Dir(script)}).Str("trace")
	created := shared.Call(t, "session_create", args{"trace": tour.trace})
	contains(t, created.Str("hint"), "follows the exec")
	s := tour.adopt(t, created)
	expect(t, s.call("breakpoint_set", args{"location": "add"}), "locations.0.address", "<PENDING>")
	expect(t, s.call("continue"), "location.function", "add", "breakpoint_id", 1)
	equal(t, s.print("a"), "20")
	expect(t, s.call("goto", args{"moment": created.Str("moment")}), "moment", created.Str("moment"))
	expect(t, s.allCalls(args{"location": "add"}), "total", 1, "hits.0.args.b", "22")
	expect(t, s.raw("continue"), "stop.location.function", "add")
}

func TestAPidThatNeverExecsJustWorks(t *testing.T) {
	t.Parallel()
	forked := record(t, shared.Client, shared.Config.Workspace, filepath.Join(testkit.Root(), "docker/examples/forked_child/forked_child.cc"), nil)
	child := shared.Call(t, "trace_processes", args{"trace": forked.trace}).Int("processes.1.pid")
	contains(t, shared.Call(t, "session_create", args{"trace": forked.trace}).Str("hint"), "SIGSEGV")
	expect(t, forked.open(t, args{"pid": child}).call("continue"), "signal.name", "SIGSEGV", "pid", child)
	contains(t, shared.CallErr(t, "session_create", args{"trace": forked.trace, "pid": 99999}), "no process 99999")
	contains(t, shared.CallErr(t, "session_create", args{"trace": forked.trace, "pid": child, "fork_pid": child}), "not both")
}

// slow sets a breakpoint that is tested at each of millions of hits, and never holds.
func slow(s session) {
	s.call("breakpoint_set", args{"location": "turn", "condition": "(double) i < 0"})
}

// interrupted makes a call that would run for many minutes, and interrupts it.
func (s session) interrupted(tool string, extra ...args) (webtest.Reply, error) {
	var reply webtest.Reply
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = s.client.Once(context.Background(), tool, merged(args{"session_id": s.id}, extra), func(string) {
			go func() { _, _ = s.client.Try(context.Background(), "interrupt", args{"session_id": s.id}) }()
		})
		done <- err
	}()
	err := <-done
	return reply, err
}

func TestInterruptStopsAConditionalBreakpointInEitherDirection(t *testing.T) {
	t.Parallel()
	s := recorded(t, "spin.c").open(t)
	s.runTo("i < 20000000")
	slow(s)
	stop, err := s.interrupted("continue", args{"timeout": 3600})
	equal(t, err, nil)
	expect(t, stop, "reason", "interrupted")
	contains(t, s.call("continue", args{"timeout": 1}).Str("description"), "Still running after 1s")
	s.call("breakpoint_delete", args{"breakpoint_id": 2})
	s.runTo("// done")
	slow(s)
	// rr cannot always be stopped in the middle of its search. It is then replaced, and the session stays.
	if stop, err = s.interrupted("reverse_continue", args{"timeout": 3600}); err != nil {
		contains(t, err.Error(), "The session is still where it was")
	} else {
		expect(t, stop, "reason", "interrupted")
	}
	expect(t, s.call("breakpoint_list"), "breakpoints.0.condition", "(double) i < 0")
	contains(t, s.print("turns >= 0"), "1")
	expect(t, s.call("interrupt"), "interrupted", false)
}

func TestGoingBackOverASignalToABlockedThreadMissesNoBreakpoint(t *testing.T) {
	t.Parallel()
	source := filepath.Join(testkit.Root(), "docker/examples/deadlock/deadlock.cc")
	s := record(t, shared.Client, shared.Config.Workspace, source, args{"timeout": 3}).open(t)
	expect(t, s.call("continue"), "signal.name", "SIGTERM")
	if !buffered() { // rr's own page has symbols, so gdb can step in it
		s.fails("frame_select", "next")
	}
	s.call("breakpoint_set", args{"location": "transfer"})
	for range 2 {
		expect(t, s.call("reverse_continue"), "location.function", "transfer")
	}
	expect(t, s.call("reverse_continue"), "reason", "no-history")
	if s.allCalls(args{"location": "pthread_mutex_lock"}).Int("total") < 4 {
		t.Fatal("each thread takes two locks")
	}
}

func TestUnloadedLibrariesAndAnExecFromAThread(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp(shared.Config.Workspace, "awkward")
	equal(t, err, nil)
	program := testkit.Build(t, dir, "testdata/awkward.c")
	testkit.Run(t, dir, "gcc", "-g", "-shared", "-fPIC", "-DPLUGIN", "awkward.c", "-o", "plugin.so")
	trace := shared.Call(t, "record", args{"command": []string{program}, "cwd": dir}).Str("trace")
	s := recording{shared.Client, trace, program + ".c"}.open(t)
	s.call("breakpoint_set", args{"location": "plug"})
	for _, turn := range []string{"0", "1"} {
		s.call("continue")
		equal(t, s.print("turn"), turn)
	}
	s.runTo("// unloaded")
	for _, turn := range []string{"1", "0"} {
		expect(t, s.call("reverse_continue"), "location.function", "plug")
		equal(t, s.print("turn"), turn)
	}
	expect(t, s.allCalls(args{"location": "plug"}), "total", 2, "complete", true)
	s.call("breakpoint_delete", args{"breakpoint_id": 1})
	s.runTo("static void reborn")
}
