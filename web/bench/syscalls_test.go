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
	s := webtest.Start(b)
	program := s.Config.Workspace + "/sysrun"
	must(exec.Command("gcc", "-g", testkit.Root()+"/web/bench/testdata/sysrun.c", "-o", program).Output())
	for _, setting := range []struct {
		environment string
		buffer      bool
		calls       int
	}{{"host", false, 30_000}, {"host", true, 1_000_000}, {"appliance", true, 30_000}} {
		b.Run(fmt.Sprintf("%s,buffer=%t", setting.environment, setting.buffer), func(b *testing.B) {
			times := samples{}
			// A run that makes no calls gives the cost of starting.
			for _, count := range []string{"0", strconv.Itoa(setting.calls)} {
				times.time("native", func() { _ = exec.Command(program, count).Run() }) // it ends in a crash
				reply := s.Call(b, "record", args{"command": []string{program, count}, "environment": setting.environment, "syscall_buffer": setting.buffer})
				times["record"] = append(times["record"], time.Duration(reply.Int("duration_ms"))*time.Millisecond)
			}
			perCall := func(name string) float64 { return float64(times[name][1]-times[name][0]) / float64(setting.calls) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(perCall("native"), "native-ns/call")
			b.ReportMetric(perCall("record"), "record-ns/call")
			b.ReportMetric(perCall("record")/perCall("native"), "ratio")
		})
	}
}
