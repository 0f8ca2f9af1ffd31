// Package bench measures the real binary through MCP over HTTP, with its audit log on, beside bare GDB/MI.
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

type args = webtest.Args

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type service struct {
	*webtest.Process
	b       *testing.B
	session string

	box     *sandbox.Sandbox
	host    *host.Host
	started time.Time // when the latest bare replay did
}

func start(b *testing.B) *service {
	fmt.Println()
	debug.SetGCPercent(1000) // the client's own collections are not the service's time
	return &service{Process: webtest.StartProcess(b, testkit.Config(b)), b: b}
}

// build compiles the workload with so many postings.
func (s *service) build(postings int) string {
	text := must(os.ReadFile(filepath.Join(testkit.Root(), "web/e2e/testdata/ledger.cc")))
	source := filepath.Join(s.b.TempDir(), "ledger.cc")
	if err := os.WriteFile(source, []byte(strings.ReplaceAll(string(text), "20000", strconv.Itoa(postings))), 0o644); err != nil {
		s.b.Fatal(err)
	}
	return testkit.Build(s.b, must(os.MkdirTemp(s.Config.Workspace, "build")), source)
}

func (s *service) record(program string, env args) string {
	return s.Call(s.b, "record", args{"command": []string{program}, "env": env}).Str("trace")
}

// call works in the latest session that a call returned.
func (s *service) call(tool string, arguments args) webtest.Reply {
	s.b.Helper()
	all := args{}
	if _, opens := arguments["trace"]; !opens {
		all["session_id"] = s.session
	}
	for name, value := range arguments {
		all[name] = value
	}
	reply := s.Call(s.b, tool, all)
	if reply.Has("session_id") {
		s.session = reply.Str("session_id")
	}
	return reply
}

// peakMegabytes is the most memory that the service's own process has held.
func (s *service) peakMegabytes() int {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid())))
	return must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))) / 1024
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// samples collects times under names.
type samples map[string][]time.Duration

func (s samples) time(name string, work func()) { s[name] = append(s[name], timed(work)) }

func (s samples) median(name string) time.Duration {
	return slices.Sorted(slices.Values(s[name]))[len(s[name])/2]
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// report prints one row. floor is 0 where bare gdb has no counterpart.
func report(work string, took, floor, target time.Duration) {
	row := fmt.Sprintf("%-38s rrscope %9.1f ms", work, ms(took))
	if floor == 0 {
		row += strings.Repeat(" ", 35)
	} else {
		row += fmt.Sprintf("   bare %9.1f ms   ratio %5.2f", ms(floor), float64(took)/float64(floor))
	}
	fmt.Printf("%s   target %9.1f ms  %s\n", row, ms(target), verdict(took <= target))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// restart starts another service on the data of one that has ended.
func (s *service) restart() *service {
	return &service{Process: webtest.StartProcess(s.b, s.Config), b: s.b, session: s.session}
}
