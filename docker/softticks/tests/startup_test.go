package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// diverted runs a command with SOFTTICKS_RR_OUTPUT set, and also returns what rr itself printed.
func diverted(t *testing.T, commandLine ...string) (result, string) {
	t.Helper()
	log := filepath.Join(scratch(t), "log")
	r := run(t, append([]string{"sh", "-c", `SOFTTICKS_RR_OUTPUT=7 exec "$@" 7>"$0"`, log}, commandLine...)...)
	said, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	return r, string(said)
}

// rr logs a refusal of IN_TXCP on any CPU, and on one with lock elision also prints a paragraph.
func TestRRFindsNoFaultWithTheCounter(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(scratch(t), "trace")
	r := mustRun(t, append([]string{"env", "RR_LOG=PerfCounters:warn,PerfCounters_x86:debug"}, rr(t, "record", "-n", "-o", trace, "true")...)...)
	if !strings.Contains(r.stderr, "supports txcp=0") || strings.Contains(r.stderr, "IN_TXCP") {
		t.Error(r.stderr)
	}
}

func TestRRsOutputIsKeptApart(t *testing.T) {
	t.Parallel()
	const script = `echo out; echo err >&2; env | grep -c SOFTTICKS_; test -e /proc/self/fd/7 || ls /proc/self/fd | grep -c '^[3-9]$'`
	trace := filepath.Join(scratch(t), "trace")
	commandLine := rr(t, "record", "-n", "--print-trace-dir=1", "-o", trace, "sh", "-c", script)
	r, said := diverted(t, append([]string{"env", "RR_LOG=RecordCommand:info", "SOFTTICKS_OTHER=1"}, commandLine...)...)
	equal(t, "stdout", r.stdout, "out\n0\n1\n") // ls has the folder open
	equal(t, "stderr", r.stderr, "err\n")
	if !strings.Contains(said, "Start recording") || !strings.Contains(said, trace+"\n") {
		t.Errorf("rr said %q", said)
	}
	recording{r, trace}.replay(t)
}

func TestABadOutputDescriptorIsRefused(t *testing.T) {
	t.Parallel()
	for _, number := range []string{"", "1", "77", "7x"} {
		r := run(t, append([]string{"env", "SOFTTICKS_RR_OUTPUT=" + number}, rr(t, "--version")...)...)
		if r.status != 64 || !strings.Contains(r.stderr, "SOFTTICKS_RR_OUTPUT must be") {
			t.Errorf("%q: %+v", number, r)
		}
	}
}

func TestTheHardwareCounterIsLeftAlone(t *testing.T) {
	t.Parallel()
	commandLine := rr(t, "record", "-n", "-o", filepath.Join(scratch(t), "trace"), "true")
	r, said := diverted(t, append([]string{compile(t, "no_perf"), "env", "SOFTTICKS_HARDWARE=1"}, commandLine...)...)
	if r.status == 0 || r.stdout+r.stderr != "" || !strings.Contains(said, "perf_event") {
		t.Errorf("%+v, and rr said %q", r, said)
	}
}

func TestTheProgramsOwnPreloadsAreKept(t *testing.T) {
	t.Parallel()
	path, err := library()
	if err != nil {
		t.Fatal(err)
	}
	for _, start := range [][]string{
		{"env", "LD_PRELOAD=libm.so.6 " + path},
		{"env", "LD_PRELOAD=libm.so.6", "/lib64/ld-linux-x86-64.so.2", "--preload", path},
	} {
		equal(t, "LD_PRELOAD", mustRun(t, slices.Concat(start, []string{"/usr/bin/printenv", "LD_PRELOAD"})...).stdout, "libm.so.6\n")
	}
}
