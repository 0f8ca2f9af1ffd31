package bench

import "testing"

// BenchmarkCompare sets two 5-second runs side by side, straight after recording them. Both need their pass.
func BenchmarkCompare(b *testing.B) {
	s := start(b)
	program := s.compile("longrun.c")
	replay := s.plainReplay(program, longRun)
	passing := s.recordCommand(s.compile("longrun.c", "-DMENDED"), longRun)
	request := args{"trace": s.recordCommand(program, longRun), "passing": passing}
	var summary string
	reportReplays("compare, straight after record", timed(func() { summary = s.Call(b, "compare", request).Str("summary") }), replay, 3)
	b.Log(summary)
}
