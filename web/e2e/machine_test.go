package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/web/webtest"
)

// testsOfBothWays are those whose answers depend on how system calls were recorded.
const testsOfBothWays = `^Test(SystemCalls.*|History|Origin|DiagnoseExits|DiagnoseThroughWrappers|ExampleDeadlock|` +
	`CatchpointsAndSignals|OutputLinesLeadToTheirMoments|GoingBackOverASignal.*)$`

// buffered reports whether the shared service records with rr's system call buffer.
func buffered() bool {
	return shared.Config.SyscallBuffer || shared.App.Host.Counter == host.Hardware
}

// Hardware traces use the buffer. To run every test so, set RRSCOPE_SYSCALL_BUFFER=true.
func TestQueriesWithTheSyscallBuffer(t *testing.T) {
	t.Parallel()
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run", testsOfBothWays, "-test.parallel=1", "-test.v")
	again.Env = append(os.Environ(), bufferVariable+"=true")
	if out, err := again.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestSystemCallsWriteOnce") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestOneRecordingCanUseTheSyscallBuffer(t *testing.T) {
	t.Parallel()
	trace := shared.Call(t, "record", args{"command": "id", "syscall_buffer": true}).Str("trace")
	info := shared.Call(t, "trace_info", args{"trace": trace, "verify": true})
	expect(t, info, "verified", true)
	equal(t, hasFlush(t, info.Str("path")), true)
}

func hasFlush(t *testing.T, path string) bool {
	for frame, err := range rrtrace.Frames(path) {
		if equal(t, err, nil); frame.Kind == rrtrace.SyscallbufFlush {
			return true
		}
	}
	return false
}

func TestSystemCallsWriteOnce(t *testing.T) {
	t.Parallel()
	r := recorded(t, "buffered.c", "-pthread")
	equal(t, hasFlush(t, r.client.Call(t, "trace_info", args{"trace": r.trace}).Str("path")), buffered())

	s := r.open(t)
	s.runTo("// done")
	words := s.call("value_history", args{"expression": "word"})
	equal(t, afters(words), "16843009 33686018 50529027")
	expect(t, words, "writes.0.via", "system call read", "writes.2.via", "system call read", "writes.2.line", s.line(t, "// reads"))
	expect(t, s.call("value_history", args{"expression": "message"}), "total", 1, "writes.0.after", "4660", "writes.0.via", "system call read")
	expect(t, s.call("value_history", args{"expression": "now"}), "total", 1, "writes.0.via", "system call clock_gettime")

	s.origin("count", "input", "// reads")
	s.origin("now.tv_nsec", "input", "// clock")
	expect(t, s.call("value_origin", args{"expression": "word"}), "hops.0.line", s.line(t, "// reads"))
	message := s.call("value_origin", args{"expression": "message"})
	if expect(t, message, "hops.0.line", s.line(t, "// blocks")); !buffered() {
		expect(t, message, "hops.-1.line", s.line(t, "value = 0x1234"), "hops.-1.thread_id", 2)
	}

	s.call("goto", args{"moment": words.Str("writes.1.moment")})
	equal(t, s.print("word"), "33686018")
}

func TestSystemCallsAreCaughtOnce(t *testing.T) {
	t.Parallel()
	r := recorded(t, "buffered.c", "-pthread")
	parent := r.open(t)
	parent.runTo("// start")
	for s, lines := range map[session][]string{parent: {"reads", "reads", "reads", "blocks"}, r.inChild(t): {"reads", "reads", "reads"}} {
		s.call("catch", args{"event": "syscall", "filter": "read"})
		for _, line := range lines {
			expect(t, s.call("continue"), "reason", "syscall-entry", "user_frame.line", s.line(t, "// "+line))
		}
		contains(t, s.call("continue").Str("description")+s.call("continue").Str("description"), "End of the process")
	}
}

func TestSystemCallsThatNeverReturn(t *testing.T) {
	t.Parallel()
	_, reply := record(t, shared.Client, shared.Config.Workspace, "testdata/buffered_lock.c", args{"timeout": 3}, "-pthread").diagnose(t)
	contains(t, reply.Str("failure"), "deadlocked", "the mutex second, held by thread 2", "the mutex first, held by thread 1")
	contains(t, reply.Str("threads.2.waits_on"), "(read)")
}

func TestValuesFromRDRAND(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t, func(s *webtest.Settings) { s.Counter = "software" })
	r := record(t, service.Client, service.Config.Workspace, "testdata/rdrand.c", nil)
	s, _ := r.diagnose(t)
	equal(t, s.print("seed"), service.Call(t, "output", args{"trace": r.trace}).Str("lines.0.text"))
	info := service.Call(t, "trace_info", args{"trace": r.trace, "verify": true})
	expect(t, info, "verified", true)

	// So it is like a trace from an earlier release, which has the CPU's own values.
	equal(t, os.Remove(filepath.Join(info.Str("path"), rrtrace.RandomMarker)), nil)
	info = service.Call(t, "trace_info", args{"trace": r.trace, "verify": true})
	expect(t, info, "verified", false)
	contains(t, info.Str("problem"), "RDRAND")
}
