package bench

import (
	"testing"
	"time"
)

// BenchmarkControl asks which code ran, and why, of the 5-second run.
func BenchmarkControl(b *testing.B) {
	s := start(b)
	program := s.compile("longrun.c")
	replay := s.plainReplay(program, longRun)
	s.call("diagnose", args{"trace": s.recordCommand(program, longRun)})
	ask := func(tool string, arguments args) (took time.Duration, moment string) {
		return timed(func() { moment = s.call(tool, arguments).Str("moment") }), moment
	}
	took, planted := ask("why", args{"location": "plant"})
	report("why, of a line that ran once, early", took, 0, time.Second)
	took, bumped := ask("why", args{"location": "longrun.c:14"})
	report("why, of a line in the hot loop", took, 0, time.Second)
	took, _ = ask("call_trace", args{"moment": bumped})
	report("call_trace of a short call", took, 0, time.Second)
	took, _ = ask("call_tree", args{"moment": bumped})
	report("call_tree of a short call", took, 0, time.Second)
	took, _ = ask("call_trace", args{"moment": planted, "frame_num": 1})
	reportReplays("call_trace of the whole loop", took, replay, 3)
	took, _ = ask("call_tree", args{"location": "main"})
	reportReplays("call_tree of main", took, replay, 3)
	took, _ = ask("source_list", args{"location": "work", "lines_before": 20, "lines_after": 20})
	reportReplays("source_list, with counts", took, replay, 3)
}
