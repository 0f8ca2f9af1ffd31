package e2e

import "testing"

func TestStepsKeepToOneGoroutine(t *testing.T) {
	t.Parallel()
	s := recorded(t, "values/steps.go").open(t)
	s.stopsWhen("// starts", "id == 2")
	goroutine := s.print("$goroutine")
	moves := func(tool, text string, extra ...args) {
		t.Helper()
		s.stoppedAt(s.call(tool, extra...), text)
		s.prints("$goroutine", goroutine)
	}
	for _, text := range []string{"// moves the stack", "// lets the others by", "// blocks", "// leaves"} {
		moves("next", text)
	}
	moves("reverse_next", "// lets the others by", args{"count": 2})
	moves("reverse_next", "// moves the stack")

	moves("step", "func deep")
	moves("finish", "// moves the stack")
	s.call("breakpoint_set", args{"location": s.at(t, "// deepest"), "condition": "$goroutine == " + goroutine, "temporary": true})
	moves("reverse_continue", "// deepest")
	s.call("frame_select", args{"frame_num": 100})
	moves("reverse_finish", "// moves the stack")

	contains(t, s.call("next", args{"count": 9}).Str("description"), "runtime.Goexit")
	s.prints("$goroutine", goroutine)
}
