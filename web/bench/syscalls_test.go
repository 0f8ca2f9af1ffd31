package bench

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// BenchmarkSystemCalls records a program that does little else, with and without rr's system call buffer.
// rr can patch the calls of a libc as old as Debian 12's, but not all of the appliance's.
func BenchmarkSystemCalls(b *testing.B) {
	const calls = 100_000
	for _, setting := range []struct {
		environment string
		buffer      bool
	}{{"host", false}, {"host", true}, {"appliance", true}} {
		b.Run(fmt.Sprintf("%s,buffer=%t", setting.environment, setting.buffer), func(b *testing.B) {
			s := webtest.Start(b, func(s *webtest.Settings) { s.SyscallBuffer = setting.buffer })
			program, times := s.Config.Workspace+"/chatter", samples{}
			must(exec.Command("gcc", "-g", testkit.Root()+"/web/bench/testdata/chatter.c", "-o", program).Output())
			// A run that makes no calls gives the cost of starting.
			for _, count := range []string{"0", strconv.Itoa(calls)} {
				times.time("native", func() { must(exec.Command(program, count).Output()) })
				reply := s.Call(b, "record", args{"command": []string{program, count}, "environment": setting.environment})
				times["record"] = append(times["record"], time.Duration(reply.Int("duration_ms"))*time.Millisecond)
			}
			perCall := func(name string) float64 { return float64(times[name][1]-times[name][0]) / calls }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(perCall("native"), "native-ns/call")
			b.ReportMetric(perCall("record"), "record-ns/call")
			b.ReportMetric(perCall("record")/perCall("native"), "ratio")
		})
	}
}
