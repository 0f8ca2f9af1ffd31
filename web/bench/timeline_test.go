package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/testkit"
)

// Turns of longrun.c that take about half a second, and five, to replay.
const (
	shortRun = "15000000"
	longRun  = "150000000"
)

// quickMotion is the target for any motion after the pass.
const quickMotion = 300 * time.Millisecond

// compile builds a program of testdata.
func (s *service) compile(name string, flags ...string) string {
	return testkit.Build(s.b, must(os.MkdirTemp(s.Config.Workspace, "build")), filepath.Join("testdata", name), flags...)
}

func (s *service) recordCommand(command ...string) string {
	return s.Call(s.b, "record", args{"command": command}).Str("trace")
}

// plainReplay returns how long `rr replay -a` takes on a recording of a command.
func (s *service) plainReplay(command ...string) time.Duration {
	trace := s.recordCommand(command...)
	s.call("diagnose", args{"trace": trace}) // after which the pass no longer competes
	s.call("continue", nil)
	defer s.Call(s.b, "trace_delete", args{"trace": trace})
	return timed(func() { s.Call(s.b, "trace_info", args{"trace": trace, "verify": true}) })
}

// passOver times a seek to the end of a new trace, which waits for the whole pass.
func (s *service) passOver(trace string) time.Duration {
	defer s.Call(s.b, "trace_delete", args{"trace": trace})
	last := s.Call(s.b, "trace_info", args{"trace": trace}).Int("total_events")
	return timed(func() {
		s.call("session_create", args{"trace": trace})
		s.call("run_to_event", args{"event": last})
	})
}

// reportReplays prints a time as a multiple of a plain replay's.
func reportReplays(work string, took, replay time.Duration, target float64) {
	report(work, took, replay, time.Duration(target*float64(replay)))
}

func BenchmarkLongRun(b *testing.B) {
	for _, turns := range []string{shortRun, longRun} {
		b.Run(turns, func(b *testing.B) {
			s := start(b)
			program := s.compile("longrun.c")
			replay := s.plainReplay(program, turns)

			reportReplays("the pass, with rr's and gdb's start", s.passOver(s.recordCommand(program, turns)), replay, 1.5)
			trace := s.recordCommand(program, turns)
			reportReplays("diagnose, straight after record", timed(func() { s.call("diagnose", args{"trace": trace}) }), replay, 1.3)
			s.call("breakpoint_set", args{"location": "mark"})
			report("reverse_continue, to 95% and to 5%", timed(func() { s.call("reverse_continue", nil); s.call("reverse_continue", nil) })/2, 0, quickMotion)
			s.call("breakpoint_delete", args{"breakpoint_id": 1})
			report("finish from a frame that runs to the end", timed(func() { s.call("finish", nil); s.call("finish", nil) })/2, 0, quickMotion)
			report("reverse_next over that call", timed(func() { s.call("reverse_next", nil) }), 0, quickMotion)
			fmt.Printf("%-38s rrscope %9d MB\n", "peak memory", s.peakMegabytes())
		})
	}
}
