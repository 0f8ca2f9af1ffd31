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

// reportReplays prints a time as a multiple of a plain replay's.
func reportReplays(work string, took, replay time.Duration, target float64) {
	report(work, took, replay, time.Duration(target*float64(replay)))
}

func BenchmarkLongRun(b *testing.B) {
	const motion = 300 * time.Millisecond
	for _, turns := range []string{shortRun, longRun} {
		b.Run(turns, func(b *testing.B) {
			s := start(b)
			program := s.compile("longrun.c")
			replay := s.plainReplay(program, turns)

			trace, crash := s.recordCommand(program, turns), ""
			reportReplays("diagnose, straight after record", timed(func() { crash = s.call("diagnose", args{"trace": trace}).Str("moment") }), replay, 1.3)
			s.call("breakpoint_set", args{"location": "mark"})
			late, early := s.call("reverse_continue", nil).Str("moment"), s.call("reverse_continue", nil).Str("moment")
			s.call("breakpoint_delete", args{"breakpoint_id": 1})
			report("finish from a frame that runs to the end", timed(func() { s.call("finish", nil); s.call("finish", nil) })/2, 0, motion)
			report("reverse_next over that call", timed(func() { s.call("reverse_next", nil) }), 0, motion)
			fmt.Printf("%-38s rrscope %9d MB\n", "peak memory", s.peakMegabytes())

			// A restart leaves no checkpoint at those moments.
			s.Kill()
			s = s.restart()
			pass := timed(func() { s.call("goto", args{"moment": crash}) })
			reportReplays("the pass, with the start of gdb", pass, replay, 1.5)
			for name, moment := range map[string]string{"goto 5%": early, "goto 95%": late} {
				report(name, timed(func() { s.call("goto", args{"moment": moment}) }), 0, motion)
			}
		})
	}
}
