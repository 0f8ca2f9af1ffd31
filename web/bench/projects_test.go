package bench

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/testkit"
)

// BenchmarkTestCommands compares record with the plain command, in a project that is already built.
func BenchmarkTestCommands(b *testing.B) {
	const allowance = 2 * time.Second
	s := start(b)
	for _, p := range testkit.Projects {
		dir, times := p.CopyTo(b, s.Config.Workspace), samples{}
		plainly := func(script string) {
			cmd := exec.Command("sh", "-c", script)
			cmd.Dir = dir
			if out, err := cmd.CombinedOutput(); (err != nil) != (script == p.Test) {
				b.Fatalf("%s: %v\n%s", script, err, out)
			}
		}
		plainly(p.Prepare)
		plainly(p.Test)
		var trace string
		for range 5 {
			times.time("plain", func() { plainly(p.Test) })
			times.time("record", func() {
				reply := s.Call(b, "record", args{"command": p.Test, "cwd": dir})
				trace, times["recording"] = reply.Str("trace"), append(times["recording"], time.Duration(reply.Int("duration_ms"))*time.Millisecond)
			})
		}
		target := times.median("plain") + times.median("recording") + allowance
		report(p.Test+", first call", times["record"][0], times.median("plain"), target)
		report(p.Test, times.median("record"), times.median("plain"), target)
		fmt.Printf("%-38s rrscope %9.1f ms\n", "  diagnose", ms(timed(func() { s.call("diagnose", args{"trace": trace}) })))
	}
}
