package traces

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
)

func hostRR(l *Library, args ...string) *exec.Cmd {
	return testkit.HostRR(l.cfg, l.host.Counter == host.Software, args...)
}

func withHostTraces(t *testing.T) func(*config.Config) {
	return func(c *config.Config) { c.HostTraces = t.TempDir() }
}

// recordOnHost returns the folder of a new, unpacked trace.
func recordOnHost(t *testing.T, l *Library, name string, args ...string) string {
	t.Helper()
	dir := filepath.Join(l.cfg.HostTraces, name)
	if out, _ := hostRR(l, append([]string{"record", "-o", dir}, args...)...).CombinedOutput(); stateOf(dir) != Complete {
		t.Fatalf("%s", out)
	}
	return dir
}

func packOnHost(t *testing.T, l *Library, dir string) {
	t.Helper()
	if out, err := hostRR(l, "pack", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func buildOnHost(t *testing.T, l *Library, source string) string {
	t.Helper()
	program := filepath.Join(l.cfg.Workspace, "program")
	if out, err := exec.Command("cc", "-g", "-w", "-pthread", filepath.Join("testdata", source), "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return program
}

// backtrace continues the first process under gdb, with the trace's sysroot, to its first stop.
func backtrace(t *testing.T, l *Library, trace *Trace) string {
	t.Helper()
	check(t, trace.CheckReplayable())
	const script = `program=$1; shift; "$@" &
		gdb -nx -batch -ex 'set sysroot ` + SysrootMountPoint + `' -ex 'set solib-search-path ` + SolibSearchPath + `' \
			-ex 'target extended-remote 127.0.0.1:5000' -ex continue -ex bt -ex 'info sharedlibrary' "$program"`
	program := must(trace.Index()).Processes[0].LastImage().ExeFile
	var out sandbox.Excerpt
	err := l.box.Run(t.Context(), sandbox.Spec{
		Argv:   append([]string{"sh", "-c", script, "sh", program}, l.host.RR(trace.Counter, "replay", "-s", "5000", MountPoint)...),
		Mounts: []sandbox.Mount{trace.Mount(), must(trace.Sysroot())}, Stdout: &out, Stderr: &out,
	})
	if err != nil {
		t.Fatalf("%v: %s", err, &out)
	}
	return out.String()
}

func TestGDBUsesTheLibrariesOfATraceFromAnotherDistribution(t *testing.T) {
	l := newLibrary(t, withHostTraces(t))
	program := buildOnHost(t, l, "aborts.c")
	dir := recordOnHost(t, l, "elsewhere", "-n", program)
	packOnHost(t, l, dir)
	check(t, os.Remove(program))
	trace, err := l.Import(t.Context(), "", bytes.NewReader(tarOf(t, dir, "ci/job")))
	check(t, err)
	if trace.Name != "program-0" || trace.Facts.Counter != "" {
		t.Errorf("%+v", trace)
	}
	out := backtrace(t, l, trace)
	hostLibc := strings.TrimSpace(string(must(exec.Command("getconf", "GNU_LIBC_VERSION").Output())))
	for _, want := range []string{hostLibc, "abort ()", "give_up () at", "main () at", SysrootMountPoint + "/lib64/ld-linux-x86-64.so.2"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	if strings.Contains(out, "Could not load") {
		t.Error(out)
	}
}

func TestAnUnpackedTraceIsRefusedOnceItsFilesDiffer(t *testing.T) {
	l := newLibrary(t, outsideTmp(t))
	program := build(t, l, "aborts.c")
	// Separate mounts keep rr from making hard links, so the trace names the live files.
	flags, release := l.host.RecordFlags(l.host.Counter)
	defer release()
	l.cfg.HostTraces = t.TempDir()
	_ = l.box.Run(t.Context(), sandbox.Spec{
		Argv:   l.host.RR(l.host.Counter, slices.Concat([]string{"record", "-o", "/out/loose"}, flags, []string{program})...),
		Mounts: []sandbox.Mount{{Host: l.cfg.HostTraces, Inside: "/out", Writable: true}},
	})
	trace := must(l.Find("loose"))
	if stack := backtrace(t, l, trace); !strings.Contains(stack, "abort ()") || !strings.Contains(stack, "give_up ()") {
		t.Error(stack)
	}
	_, err := l.Import(t.Context(), "", bytes.NewReader(tarOf(t, trace.Path, ".")))
	wantFault(t, err, fault.Invalid, "not packed", "rr pack")
	writeFile(t, program, "rebuilt")
	wantFault(t, trace.CheckReplayable(), fault.Invalid, program, "no longer the file", "rr pack")
	check(t, os.Remove(program))
	wantFault(t, trace.CheckReplayable(), fault.Invalid, program, "not visible here", "rr pack")
}

func TestHostTracesAreListedInEveryStateAndAreReadOnly(t *testing.T) {
	l := newLibrary(t, withHostTraces(t))
	recordOnHost(t, l, "done", "-n", "true")
	check(t, os.Symlink("done", filepath.Join(l.cfg.HostTraces, "latest-trace")))
	writeFile(t, filepath.Join(l.cfg.HostTraces, "not-a-trace", "file"), "")
	rr := hostRR(l, "record", "-n", "sh", "-c", "echo; exec sleep 60")
	started := must(rr.StdoutPipe())
	check(t, rr.Start())
	must(started.Read(make([]byte, 1)))

	entries := l.List()
	if len(entries) != 2 || entries[0].Name != "sh-0" || entries[0].State != BeingRecorded || entries[1].State != Complete || !entries[1].ReadOnly || entries[1].Size == 0 {
		t.Errorf("%+v", entries)
	}
	_, err := l.Find("sh-0")
	wantFault(t, err, fault.Conflict, "still being recorded")
	check(t, rr.Process.Kill())
	_ = rr.Wait()
	_, err = l.Find("sh-0")
	wantFault(t, err, fault.Invalid, "incomplete", "SIGTERM")
	if state := l.List()[0].State; state != Abandoned {
		t.Error(state)
	}
	if latest := must(l.Find("")); latest.Name != "done" || !latest.ReadOnly {
		t.Errorf("%+v", latest)
	}
	_, err = l.Delete("done")
	wantFault(t, err, fault.Conflict, "read-only")
}

func TestVerifyTellsTheWrongCPUFromADivergence(t *testing.T) {
	l := newLibrary(t, outsideTmp(t))
	_, trace := record(t, l, RecordRequest{Command: []string{build(t, l, "aborts.c")}})
	program := filepath.Join(trace.Path, filepath.Base(must(trace.Index()).Processes[0].LastImage().ExeFile))
	rewrite(t, program, func(code []byte) []byte { return bytes.Replace(code, []byte("glibc %s"), []byte("glibc %%"), 1) })
	wantFault(t, l.Verify(t.Context(), trace), fault.Unavailable, "diverged from the recording at event")

	wantFault(t, trace.ReplayFailure(nil, "[FATAL src/ReplaySession.cc:264:ReplaySession()] Trace was recorded on a machine with different CPUID values"),
		fault.Unavailable, "Wrong CPU", trace.Header.CPU, "rr cpufeatures")
	trace.Header.BindToCPU = 1000
	if err := trace.CheckReplayable(); !host.CanFaultCPUID() {
		wantFault(t, err, fault.Unavailable, "CPU 1000", "cpuset")
	} else {
		check(t, err)
	}
	trace.Facts.RRVersion = "5.8.0"
	if warnings := strings.Join(trace.Warnings(), " "); !strings.Contains(warnings, "recorded by rr 5.8.0") {
		t.Error(warnings)
	}
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	check(t, os.Chmod(path, 0o700))
	check(t, os.WriteFile(path, change(must(os.ReadFile(path))), 0o700))
}
