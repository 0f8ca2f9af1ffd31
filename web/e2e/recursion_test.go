package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

func TestAnOverflowIsFoldedAndLeftBackwards(t *testing.T) {
	t.Parallel()
	s, found := recorded(t, "recursion.c").diagnose(t)
	s.call("frame_select", args{"frame_num": 1}) // the newest frame's argument may lie beyond the stack's end
	frames, _ := strconv.Atoi(s.print("n"))
	want := fmt.Sprintf("Frames 1 to 2 repeat %d times", (frames+1)/2)
	contains(t, found.Str("recursion"), want)
	contains(t, s.call("backtrace").Str("recursion"), want)
	if found.Has("stack.3") {
		t.Errorf("the stack at depth %d is not folded: %s", frames, found.Get("stack"))
	}
	for _, frame := range []int{30, 5} { // of the newest frame's function, and of another
		s.call("frame_select", args{"frame_num": frame + 1})
		caller := s.print("n")
		s.call("frame_select", args{"frame_num": frame})
		s.call("reverse_finish")
		equal(t, s.print("n"), caller)
	}
	s.call("breakpoint_set", args{"location": "mean"})
	expect(t, s.call("reverse_continue"), "location.function", "mean")
}

func TestMotionsPassOverRecursiveCalls(t *testing.T) {
	t.Parallel()
	s := recorded(t, "recursion.c").open(t)
	start := s.runTo("int a = fib")
	s.stoppedAt(s.call("next"), "int b = fib")
	equal(t, s.print("a"), "514229")
	expect(t, s.call("reverse_next"), "moment", start.Str("moment"))
	s.call("step")
	expect(t, s.call("finish"), "return_value", "514229")
	s.call("breakpoint_set", args{"location": s.at(t, "return a + b")})
	expect(t, s.call("reverse_next"), "reason", "breakpoint-hit")
	equal(t, s.print("n"), "29")
}

// Steps back are answered from a log that has neither vector registers nor memory.
func TestStepsBackShowWhatStepsForwardDid(t *testing.T) {
	t.Parallel()
	s := recorded(t, "recursion.c").open(t)
	s.runTo("double sum = 0")
	state := func(stop string) string {
		return stop + " " + s.print("$xmm0.v2_double") + " " + s.print("$eflags") + " " + s.print("sum")
	}
	var forwards []string
	for range 8 {
		forwards = append(forwards, state(s.call("stepi", args{"count": 5}).Str("moment")))
	}
	for _, want := range slices.Backward(forwards[:len(forwards)-1]) {
		equal(t, state(s.call("reverse_stepi", args{"count": 5}).Str("moment")), want)
	}
}
