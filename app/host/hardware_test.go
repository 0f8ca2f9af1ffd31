package host

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
)

// standIn returns a host whose rr is a script, for what only a machine with a counter would make rr say.
func standIn(t *testing.T, script string) (*Host, *sandbox.Sandbox) {
	t.Helper()
	cfg := testkit.Config(t)
	h := newHost(cfg)
	h.rr = filepath.Join(cfg.Workspace, "rr")
	if err := os.WriteFile(h.rr, []byte("#!/bin/sh\n"+script+"\necho probe passed\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return h, newBox(t, cfg)
}

// makeHybrid pretends that the CPU has these performance cores.
func makeHybrid(t *testing.T, list string) {
	t.Helper()
	actual := performanceCoresFile
	t.Cleanup(func() { performanceCoresFile = actual })
	if performanceCoresFile = filepath.Join(t.TempDir(), "cpus"); list == "" {
		return
	}
	if err := os.WriteFile(performanceCoresFile, []byte(list), 0o600); err != nil {
		t.Fatal(err)
	}
}

func unbuffered(h *Host, counter Counter) bool {
	flags, release := h.RecordFlags(counter)
	release()
	return slices.Contains(flags, "--no-syscall-buffer")
}

func TestRRsDoubtsAreKept(t *testing.T) {
	for said, want := range map[string]string{
		"you disable the hardware SpecLockMap optimization":     "zen_workaround",
		"echo 1 | sudo tee /sys/devices/cpu/freeze_on_smi":      "/etc/tmpfiles.d",
		"Your CPU supports Hardware Lock Elision but you only ": "lock elision",
	} {
		h, box := standIn(t, "echo '"+said+"' >&2")
		found, err := h.tryHardware(t.Context(), box)
		h.remember(Hardware, found)
		if warnings := h.WarningsOf(Hardware); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%q, %v", warnings, err)
		}
		if len(h.WarningsOf(Software)) > 0 || unbuffered(h, Hardware) {
			t.Errorf("%+v", h.verdicts)
		}
	}
}

func TestACounterIsTriedWithoutTheBuffer(t *testing.T) {
	h, box := standIn(t, `case "$*" in *--no-syscall-buffer*) ;; *" record "*)
		echo "rr needs /proc/sys/kernel/perf_event_paranoid <= 1, but it is 2." >&2; exit 1;; esac`)
	found, err := h.tryHardware(t.Context(), box)
	if h.remember(Hardware, found); err != nil || !unbuffered(h, Hardware) {
		t.Errorf("%+v, %v", found, err)
	}
	h.buffered = true
	if err := h.chooseCounter(t.Context(), box, "software"); err != nil || !unbuffered(h, Software) || !strings.Contains(h.Reason, "more slowly") {
		t.Errorf("%s, %v", h.Reason, err)
	}
}

func TestTheSettingChoosesTheSoftwareCountersBuffer(t *testing.T) {
	for _, wanted := range []bool{true, false} {
		h, box := standIn(t, "")
		h.buffered = wanted
		if err := h.chooseCounter(t.Context(), box, "software"); err != nil || unbuffered(h, Software) == wanted || strings.Contains(h.Reason, "buffer") {
			t.Errorf("wanted %t: %+v, %s, %v", wanted, h.verdicts, h.Reason, err)
		}
	}
}

func TestCheckRemembersOnlyACounterThatWorks(t *testing.T) {
	h, box := standIn(t, `test -e "$0.works" || exit 1`)
	if h.Check(t.Context(), box, Software) == nil {
		t.Fatal("a failing rr passed")
	}
	err := errors.Join(os.WriteFile(h.rr+".works", nil, 0o644), h.Check(t.Context(), box, Software))
	if err = errors.Join(err, os.Remove(h.rr), h.Check(t.Context(), box, Software)); err != nil {
		t.Error(err)
	}
}

func TestTheCountersErrnoIsExplained(t *testing.T) {
	mentions(t, explainCounterError(syscall.EPERM, "2"), "seccomp")
	mentions(t, explainCounterError(syscall.EACCES, "4"), "perf_event_paranoid setting (4)", "On the host", "/etc/sysctl.d/")
	mentions(t, explainCounterError(syscall.ENOENT, "2"), "no working hardware counter")
}

// Whatever the machine, the probe must get an answer from the kernel, and rr the same one.
func TestTheCounterIsOpenedInASandbox(t *testing.T) {
	cfg := testkit.Config(t)
	box, h := newBox(t, cfg), newHost(cfg)
	if err := h.findRR(t.Context(), box); err != nil {
		t.Fatal(err)
	}
	said, _ := run(t.Context(), box, "Recording", h.RR(Hardware, "-A", "skylake", "record", "-n", "-o", "/tmp/trace", "true")...)
	err := openCounter(t.Context(), box)
	if strings.Contains(said, "perf_event") != (err != nil) || (err != nil && !strings.Contains(err.Error(), orSoftware)) {
		t.Errorf("the probe says %v, and rr %q", err, said)
	}
}

func TestAnEfficiencyCoreIsNotTakenForACloudVM(t *testing.T) {
	const said = "Got 0 branch events, expected at least 500.\n\nThe hardware performance counter seems to not be working."
	makeHybrid(t, "")
	mentions(t, Explain(said), "no working hardware counter", "virtual PMU")
	makeHybrid(t, "9000-9007\n")
	mentions(t, Explain(said), "efficiency core", "performance core")
	h, box := standIn(t, "")
	_, err := h.tryHardware(t.Context(), box)
	mentions(t, err, "efficiency core")
}

func TestPerformanceCoresArePreferred(t *testing.T) {
	if got := listed([]int{2, 3, 4, 16}, "0-3,16\n"); !slices.Equal(got, []int{2, 3, 16}) {
		t.Error(got)
	}
	all := AllowedCPUs()
	makeHybrid(t, strconv.Itoa(all[0]))
	if !slices.Equal(usableCPUs(Hardware), all[:1]) || !slices.Equal(usableCPUs(Software), all) {
		t.Error(usableCPUs(Hardware), usableCPUs(Software))
	}
}

// rr's first words, on a command line that is wrong, show that it started with softticks in it.
func TestEveryCommandLineDivertsRRsOutput(t *testing.T) {
	cfg := testkit.Config(t)
	box, h := newBox(t, cfg), newHost(cfg)
	if err := h.findRR(t.Context(), box); err != nil {
		t.Fatal(err)
	}
	for _, counter := range []Counter{Hardware, Software} {
		for _, argv := range [][]string{h.RR(counter, "record"), h.PortableRR(counter, "record")} {
			out, _ := run(t.Context(), box, "Starting rr", "sh", "-c", "SOFTTICKS_RR_OUTPUT=3 "+shellWords(argv)+" 3>&1 >/dev/null 2>&1")
			if !strings.Contains(out, "rr record [OPTION]") {
				t.Errorf("%v: %q", argv, out)
			}
		}
	}
}
