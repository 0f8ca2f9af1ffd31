package bench

import (
	"fmt"
	"testing"
	"time"
)

const countingQuery = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 8000000) SELECT count(*), sum(i*i % 7) FROM n"

// BenchmarkPass times the pass by a jump to the end in a service that has just started, and then jumps into the middle.
func BenchmarkPass(b *testing.B) {
	for _, w := range []struct{ name, source, argument string }{
		{"longrun,short", "longrun.c", shortRun}, {"longrun", "longrun.c", longRun}, {"churn", "churn.c", "100000000"}, {"sqlite3", "", countingQuery},
	} {
		b.Run(w.name, func(b *testing.B) {
			s, command := start(b), []string{"sqlite3", ":memory:", w.argument}
			if w.source != "" {
				command = []string{s.compile(w.source), w.argument}
			}
			trace := s.Call(b, "record", args{"command": command, "environment": "appliance"}).Str("trace")
			s.call("session_create", args{"trace": trace})
			end := s.call("continue", args{"timeout": 600})
			var inside []string
			for _, percent := range []int{50, 90, 70} {
				s.call("run_to_event", args{"event": end.Int("location.event") * percent / 100})
				inside = append(inside, s.call("stepi", args{"count": 50}).Str("moment"))
			}

			s.Kill()
			s = s.restart()
			replay := timed(func() { s.Call(b, "trace_info", args{"trace": trace, "verify": true}) })
			s.call("session_create", args{"trace": trace})
			reportReplays("the pass", timed(func() { s.call("goto", args{"moment": end.Str("moment")}) }), replay, 1.5)
			var slowest time.Duration
			for _, moment := range inside {
				slowest = max(slowest, timed(func() { s.call("goto", args{"moment": moment}) }))
			}
			report("goto, the slowest of three", slowest, 0, quickMotion)
			fmt.Printf("%-38s rrscope %9d MB\n", "peak memory", s.peakMegabytes())
		})
	}
}
