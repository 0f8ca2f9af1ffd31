package e2e

import "testing"

func TestBreakpointsFromSettingToDeleting(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	overloaded := s.call("breakpoint_set", args{"location": " twice\r\n"})
	expect(t, overloaded, "breakpoint_id", 1, "locations.0.line", s.line(t, "int twice"), "locations.1.line", s.line(t, "double twice"))
	s.call("breakpoint_set", args{"location": s.at(t, "// loop"), "condition": "i == 7"})
	expect(t, s.call("continue"), "breakpoint_id", 1)
	expect(t, s.call("breakpoint_disable", args{"breakpoint_id": 1}), "breakpoint_id", 1)
	s.call("handle_signal", args{"signal": "usr1", "stop": false})
	expect(t, s.call("continue"), "breakpoint_id", 2)
	equal(t, s.print("i"), "7")
	contains(t, s.raw("info breakpoints").Str("output"), "only if i == 7 (target evals)")
	expect(t, s.call("breakpoint_list"),
		"breakpoints.0.enabled", false, "breakpoints.0.hit_count", 1, "breakpoints.0.condition", nil, "breakpoints.0.type", "breakpoint",
		"breakpoints.1.condition", "i == 7", "breakpoints.1.line", s.line(t, "// loop"), "breakpoints.1.number", 2)
	s.call("breakpoint_enable", args{"breakpoint_id": 1})
	expect(t, s.call("reverse_continue"), "location.line", s.line(t, "double twice"))
	s.call("breakpoint_delete", args{"breakpoint_id": 1})
	equal(t, len(s.call("breakpoint_list").List("breakpoints")), 1)

	for _, tool := range []string{"breakpoint_delete", "breakpoint_enable", "breakpoint_disable"} {
		s.fails("no breakpoint 1", tool, args{"breakpoint_id": 1})
	}
	s.fails("cannot call a function", "breakpoint_set", args{"location": "add", "condition": "twice (a) == 2"})
	s.fails("No symbol", "breakpoint_set", args{"location": "add", "condition": "nonsense == 2"})
	s.fails("one line", "breakpoint_set", args{"location": "add\nshell true"})
	s.fails("holds no code", "breakpoint_set", args{"location": "*0x10"})
	contains(t, s.call("breakpoint_set", args{"location": "no_such_function"}).Str("note"), "check the spelling")
}

func TestAWatchpointReportsInProgramOrder(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	start := s.runTo("// first")
	expect(t, s.call("watchpoint_set", args{"expression": "counter"}), "watchpoint_id", 2, "expression", "counter", "size", 8)
	expect(t, s.call("continue"), "watchpoint.before", "0", "watchpoint.after", "5", "watchpoint.expression", "counter")
	expect(t, s.call("continue"), "watchpoint.before", "5", "watchpoint.after", "9")
	s.call("next")
	back := s.call("reverse_continue")
	s.stoppedAt(back, "// third")
	expect(t, back, "watchpoint.before", "5", "watchpoint.after", "9")
	// After a jump, gdb must not compare with the value that it saw before it.
	s.call("goto", args{"moment": start.Str("moment")})
	expect(t, s.call("continue"), "watchpoint.before", "0", "watchpoint.after", "5")

	s.call("breakpoint_delete", args{"breakpoint_id": 2})
	s.call("watchpoint_set", args{"expression": "total", "access_type": "read"})
	expect(t, s.call("continue"), "reason", "read-watchpoint-trigger", "watchpoint.after", s.print("total"))
}

func TestAWatchTooLargeIsRefusedWhenSet(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	s.runTo("// first")
	s.fails("64 bytes", "watchpoint_set", args{"expression": "wide"})
	s.fails("not in memory", "watchpoint_set", args{"expression": "counter + 1"})
	s.fails("No symbol", "watchpoint_set", args{"expression": "nonsense"})
	for _, expression := range []string{"five[0]", "five[1]", "five[2]", "counter"} {
		s.call("watchpoint_set", args{"expression": expression})
	}
	s.fails("no room to watch five[4]", "watchpoint_set", args{"expression": "five[4]"})
	equal(t, len(s.call("breakpoint_list").List("breakpoints")), 4)
	expect(t, s.call("continue"), "watchpoint.after", "5")
}

func TestCatchpointsAndSignals(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	s.runTo("// first")
	for i, event := range []args{
		{"event": "syscall", "filter": "write"}, {"event": "throw"}, {"event": "catch"}, {"event": "signal", "filter": "sigusr1"},
	} {
		expect(t, s.call("catch", event), "catchpoint_id", i+2, "event", event["event"])
	}
	write := s.call("continue")
	expect(t, write, "reason", "syscall-entry", "user_frame.line", s.line(t, "// flush"))
	expect(t, s.call("continue"), "breakpoint_id", 3, "user_frame.line", s.line(t, "// throw"))
	expect(t, s.call("continue"), "breakpoint_id", 4)
	contains(t, s.call("continue").Str("description"), "SIGUSR1")
	for id := 3; id <= 5; id++ {
		s.call("breakpoint_delete", args{"breakpoint_id": id})
	}
	expect(t, s.call("reverse_continue"), "moment", write.Str("moment"))
	expect(t, s.call("continue"), "reason", "signal-received", "signal.name", "SIGUSR1")

	contains(t, s.call("handle_signal", args{"signal": "SIGUSR1", "stop": false}).Str("output"), "SIGUSR1", "No\tYes\tYes")
	s.fails("not a signal", "handle_signal", args{"signal": "SIGNOTHING"})
	s.fails("nothing", "catch", args{"event": "syscall", "filter": "nothing"})
}

func TestCheckpoints(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	stop := s.runTo("// add-last")
	s.call("frame_select", args{"frame_num": 1})
	expect(t, s.call("checkpoint_create", args{"name": "in add"}), "checkpoint_id", 1, "tick", stop.Int("location.tick"))
	s.runTo("// third")
	s.call("checkpoint_create")
	expect(t, s.call("checkpoint_list"), "checkpoints.0.name", "in add", "checkpoints.1.checkpoint_id", 2)
	expect(t, s.call("checkpoint_restore", args{"checkpoint_id": 1}), "location.function", "add")
	expect(t, s.call("source_path"), "line", s.line(t, "// first"))
	s.stoppedAt(s.call("next", args{"count": 2}), "// second")
	s.call("checkpoint_delete", args{"checkpoint_id": 2})
	s.fails("no checkpoint 2", "checkpoint_restore", args{"checkpoint_id": 2})
	s.fails("no checkpoint 2", "checkpoint_delete", args{"checkpoint_id": 2})
	expect(t, s.call("checkpoint_create"), "checkpoint_id", 3)
}
