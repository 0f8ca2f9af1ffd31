package host

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
)

func newBox(t *testing.T, cfg config.Config) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return box
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%v does not mention %q", err, part)
		}
	}
}

func TestProbeAndDoctorAgreeOnTheCounter(t *testing.T) {
	cfg := testkit.Config(t)
	h, err := Probe(t.Context(), cfg, newBox(t, cfg))
	if err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(h.RRVersion, "5.") || h.GDBVersion == "" || h.Reason == "" {
		t.Errorf("%+v", h)
	}
	report := Doctor(t.Context(), cfg)
	checks := map[string]Check{}
	for _, check := range report.Checks {
		checks[check.Name] = check
	}
	hardware := checks["hardware counter"]
	if !report.OK() || !checks["software counter"].OK || hardware.OK != (h.Counter == Hardware) {
		t.Errorf("%+v", report)
	}
	if !hardware.OK && (hardware.Detail != h.Reason || hardware.Fix == "") {
		t.Errorf("the probe says %q and the doctor %+v", h.Reason, hardware)
	}
}

func TestTheCounterCanBeForced(t *testing.T) {
	cfg := testkit.Config(t)
	box := newBox(t, cfg)
	cfg.Counter = " Software"
	if h, err := Probe(t.Context(), cfg, box); err != nil || h.Counter != Software {
		t.Errorf("%+v, %v", h, err)
	}
	cfg.Counter = "hardware"
	if h, err := Probe(t.Context(), cfg, box); err != nil {
		mentions(t, err, "RRSCOPE_COUNTER=software")
	} else if h.Counter != Hardware {
		t.Errorf("%+v", h)
	}
	cfg.Counter = "fast"
	_, err := Probe(t.Context(), cfg, box)
	mentions(t, err, `"fast"`, "auto, hardware or software")
}

func TestRRsOwnRefusalsAreExplained(t *testing.T) {
	cfg := testkit.Config(t)
	box, h := newBox(t, cfg), newHost(cfg)
	if err := h.findRR(t.Context(), box); err != nil {
		t.Fatal(err)
	}
	h.microarch = "Pentium Ten"
	_, err := h.recordAndReplay(t.Context(), box, Hardware, false)
	mentions(t, err, "Pentium Ten", "RRSCOPE_MICROARCH")

	_, err = run(t.Context(), box, "Recording", h.RR(Software, "record", "-n", "--bind-to-cpu=1000", "true")...)
	mentions(t, err, "CPU 1000", "cpuset")

	if h.microarch = "Intel Skylake"; openCounter(t.Context(), box) != nil {
		_, err = h.recordAndReplay(t.Context(), box, Hardware, false)
		mentions(t, err, "hardware counter", "RRSCOPE_COUNTER=software")
	}
}

func TestABrokenInstallationIsNamed(t *testing.T) {
	cfg := testkit.Config(t)
	cfg.Counter, cfg.Softticks = "software", filepath.Join(t.TempDir(), "missing.so")
	_, err := Probe(t.Context(), cfg, newBox(t, cfg))
	mentions(t, err, "softticks.so, is missing")

	cfg.Userland = t.TempDir()
	if err := os.Mkdir(filepath.Join(cfg.Userland, "usr"), 0o755); err != nil {
		t.Fatal(err)
	}
	report := Doctor(t.Context(), cfg)
	if last := report.Checks[len(report.Checks)-1]; report.OK() || last.Name != "sandbox" || !strings.Contains(last.Detail, "tini is not installed") ||
		!strings.Contains(last.Fix, "`make doctor`") {
		t.Errorf("%+v", report)
	}
}

func TestExplain(t *testing.T) {
	for stderr, want := range map[string][]string{
		"[FATAL src/PerfCounters.cc:388:start_counter()] rr needs /proc/sys/kernel/perf_event_paranoid <= 3, but it is 4.":       {"setting (4)", "On the host"},
		"Permission denied to use 'perf_event_open'; are hardware perf events available?":                                        {"seccomp=unconfined", "perf_event_paranoid", "On the host"},
		"rr needs /proc/sys/kernel/perf_event_paranoid <= 1, but it is 2.\nChange it to 1, or use 'rr record -n' (slow).":        {"setting (2)", "sysctl"},
		"[FATAL src/PerfCounters_x86.h:153:compute_cpu_microarch()] AMD CPU type 0xf40 (ext family 0xb) unknown":                 {"AMD CPU type 0xf40", "RRSCOPE_MICROARCH", "newer rr"},
		" -> Assertion `t->regs().syscall_result_signed() == -e' failed. Expected EINVAL for 'madvise' but got result 0":         {"too old", "madvise", "did not crash"},
		"Trace was recorded with CPUID faulting enabled, but this\nsystem does not support CPUID faulting.":                      {"Wrong CPU", "rr cpufeatures"},
		"Trace was recorded on a machine that defines ticks differently\nto this machine":                                        {"Wrong CPU"},
		"[FATAL src/ReplaySession.cc:1235:check_ticks_consistency()]\n (task 9 (rec:4) at time 812)\n ticks mismatch for":        {"diverged", "event 812"},
		"Metadata of /w/$1 changed: replay divergence likely\n[FATAL ReplayTask.cc:1:f()]\n (task 9 (rec:4) at time 812)":        {"/w/$1 changed", "rr pack"},
		"[FATAL src/TraceStream.cc:1187:read_mapped_region() errno: ENOENT] Failed to stat /w/a.out: replay is impossible":       {"/w/a.out", "rr pack"},
		"rr: error: Recorded trace `t/version' has an incompatible version 84; expected":                                         {"another version of rr"},
		"rr recording terminated abnormally and the trace is incomplete.":                                                        {"incomplete", "SIGTERM"},
		"bwrap: No permissions to create new namespace, likely because the kernel does not allow non-privileged user namespaces": {"sandbox cannot start", "runs nothing without it"},
		"bwrap: Can't mount proc on /newroot/proc: Operation not permitted":                                                      {"systempaths=unconfined"},
		"bwrap: setting up uid map: Permission denied":                                                                           {"privileged", "Ubuntu 24.04", "apparmor_restrict_unprivileged_userns=0"},
		"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted":                                                           {"Ubuntu 24.04"},
	} {
		if failure := Explain(stderr); failure == nil || failure.Next == "" {
			t.Errorf("no cause and fix for %q", stderr)
		} else {
			mentions(t, failure, want...)
		}
	}
	const unknown = "noise\n[FATAL src/X.cc:1:f()] Something new\n=== Start rr backtrace:\nframes"
	if Explain(unknown) != nil || Explain("softticks: warning: The program ran RDRAND.\n") != nil {
		t.Error("an unknown failure was explained")
	}
	err := Failure("Recording", unix.EIO, unknown)
	if mentions(t, err, "Recording failed", ": Something new."); fault.CodeOf(err) != fault.Unavailable {
		t.Error(fault.CodeOf(err))
	}
}

func TestConcurrentRecordingsGetDifferentCPUs(t *testing.T) {
	h, used := newHost(config.Config{}), map[string]bool{}
	for range AllowedCPUs() {
		flags, _ := h.RecordFlags(Software)
		used[flags[0]] = true
	}
	if len(used) != len(AllowedCPUs()) {
		t.Error(used)
	}
}
