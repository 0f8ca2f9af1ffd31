package traces

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/testkit"
)

func TestRecordPassesStdinDirectoryAndEnvironment(t *testing.T) {
	l := newLibrary(t)
	writeFile(t, filepath.Join(l.cfg.Workspace, "my café", "bin", "show"), "#!/bin/sh\nread -r line; echo \"$line|$(pwd)|$HO|$HOME|$LD_BIND_NOW|$1\"\n")
	request := RecordRequest{
		Command: []string{"show", "-h"}, Cwd: "~/my café", Stdin: "typed\n",
		Env: map[string]string{"HO": "a=b $c", "PATH": "bin"},
	}
	recording, trace := record(t, l, request)
	if want := "typed|" + l.cfg.Workspace + "/my café|a=b $c|/tmp|1|-h\n"; recording.Output != want {
		t.Errorf("got %q, want %q", recording.Output, want)
	}
	if recording.Failed || *recording.ExitCode != 0 || trace.Name != "show-0" || trace.TimedOut || trace.ReadOnly {
		t.Errorf("%+v", recording)
	}
	if trace.Facts.Counter != l.host.Counter || trace.Facts.RRVersion != l.host.RRVersion {
		t.Errorf("facts: %+v", trace.Facts)
	}
	if strings.Contains(string(must(os.ReadFile(filepath.Join(trace.Path, factsFile)))), "a=b") {
		t.Error("the facts show the environment")
	}
	request.Env["LD_BIND_NOW"] = ""
	lazy, second := record(t, l, request)
	if !strings.HasSuffix(lazy.Output, "|/tmp||-h\n") || second.Name != "show-1" {
		t.Errorf("%+v", lazy)
	}
	if len(host.AllowedCPUs()) > 1 && l.host.Counter == host.Software && second.Header.BindToCPU == trace.Header.BindToCPU {
		t.Error("two recordings in a row used one CPU")
	}
}

func TestACrashIsASuccessfulRecording(t *testing.T) {
	l := newLibrary(t)
	for _, c := range []struct {
		command []string
		status  int
		output  string
	}{
		{[]string{build(t, l, "aborts.c")}, -int(syscall.SIGABRT), "glibc"},
		{[]string{build(t, l, "use_after_free.c", "-fsanitize=address")}, 1, "heap-use-after-free"},
		{[]string{build(t, l, "panics.go")}, 2, "index out of range [3]"},
		{[]string{"sh", "-c", "echo '[FATAL x] No space left on device'; exit 127"}, 127, "FATAL"},
	} {
		recording, trace := record(t, l, RecordRequest{Command: c.command})
		if !recording.Failed || *recording.ExitCode != c.status || !strings.Contains(recording.Output, c.output) {
			t.Errorf("%v: %+v", c.command, recording)
		}
		check(t, l.Verify(t.Context(), trace))
	}
}

func TestAHealthyPipelineDidNotFail(t *testing.T) {
	recording, _ := record(t, newLibrary(t), shell("yes | head -1"))
	if recording.Failed || recording.Output != "y\n" {
		t.Errorf("%+v", recording)
	}
}

func TestRecordWaitsForDescendants(t *testing.T) {
	recording, _ := record(t, newLibrary(t), shell("p=$$; (while kill -0 $p 2>&-; do :; done; echo orphan) & exit 4"))
	if recording.Output != "orphan\n" || *recording.ExitCode != 4 {
		t.Errorf("%+v", recording)
	}
}

func TestAProgramThatCannotStartIsAnErrorThatNamesIt(t *testing.T) {
	l := newLibrary(t)
	in := func(name string) string { return filepath.Join(l.cfg.Workspace, name) }
	writeFile(t, in("empty.c"), "")
	testkit.Run(t, l.cfg.Workspace, "gcc", "-shared", "empty.c", "-o", "libgone.so")
	build(t, l, "spin.c", "-L.", "-Wl,--no-as-needed", "-lgone")
	writeFile(t, in("windows.sh"), "#!/bin/sh\r\necho\r\n")
	writeFile(t, in("orphan.sh"), "#!/opt/ruby\n")
	writeFile(t, in("notes"), "just text")
	check(t, os.WriteFile(in("data"), []byte("#!/bin/sh\n"), 0o644))
	for program, want := range map[string]string{
		"./no such":    `"./no such" was not found`,
		"./spin":       "needs the library libgone.so",
		"./windows.sh": "Windows line endings",
		"./orphan.sh":  `interpreter "/opt/ruby"`,
		"./notes":      "neither an x86-64 Linux program",
		"./data":       "chmod +x",
		"/usr":         "is a directory",
	} {
		if _, err := l.Record(t.Context(), RecordRequest{Command: []string{program}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", program, err, want)
		}
	}
	wantNothingLeft(t, l)
}

func TestBadRequestsAreRefused(t *testing.T) {
	l := newLibrary(t)
	check(t, os.Symlink(l.cfg.Data, filepath.Join(l.cfg.Workspace, "out")))
	ok := []string{"true"}
	for want, request := range map[string]RecordRequest{
		"command is empty":      {},
		"starts with an option": {Command: []string{"--help"}},
		"NUL":                   {Command: []string{"echo", "a\x00"}},
		"at most 120 KiB":       {Command: []string{"echo", strings.Repeat("x", 200_000)}},
		"cannot be empty":       {Command: ok, Env: map[string]string{"A=B": ""}},
		"outside the workspace": {Command: ok, Cwd: ".."},
		"no directory":          {Command: ok, Cwd: "out"},
		"negative":              {Command: ok, Timeout: -1},
		"at most 3600 seconds":  {Command: ok, Timeout: 1e30},
		"between 0 and":         {Command: ok, UntilFailure: 1 << 30},
		`named "../up"`:         {Command: ok, Name: "../up"},
		`named "Latest"`:        {Command: ok, Name: "Latest"},
	} {
		if _, err := l.Record(t.Context(), request); fault.CodeOf(err) == fault.Internal || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	wantNothingLeft(t, l)
}

func TestTheTimeoutLeavesAUsableTrace(t *testing.T) {
	l := newLibrary(t)
	recording, trace := record(t, l, RecordRequest{Command: []string{build(t, l, "spin.c")}, Timeout: 0.5})
	if !recording.TimedOut || !recording.Failed || recording.FailedPid != 0 || !trace.TimedOut {
		t.Fatalf("%+v", recording)
	}
	if fatal := must(trace.Index()).Processes[0].Fatal; fatal.Number != int(syscall.SIGTERM) || fatal.Event < trace.CutOffEvent {
		t.Errorf("cut off at %d, killed by %+v", trace.CutOffEvent, fatal)
	}
	check(t, l.Verify(t.Context(), trace))
}

// lastCallBeforeCutOff is where a hung thread was waiting.
func lastCallBeforeCutOff(t *testing.T, trace *Trace, tid int) (last rrtrace.Frame) {
	for frame, err := range trace.Frames(t.Context(), 1) {
		check(t, err)
		if frame.Tid == tid && frame.Event < trace.CutOffEvent {
			last = frame
		}
	}
	return last
}

func TestAnInterruptLeavesAUsableTraceEvenIfTheProgramIgnoresIt(t *testing.T) {
	l := newLibrary(t)
	ready := filepath.Join(l.cfg.Workspace, "ready")
	check(t, unix.Mkfifo(ready, 0o666))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(ready) // returns once the program has opened and closed it
		if _, err := l.Find("hang"); fault.CodeOf(err) != fault.Conflict || l.List()[0].State != BeingRecorded {
			t.Errorf("while recording: %v, %v", err, l.List())
		}
		cancel()
	}()
	request := shell("trap '' TERM; mkfifo never; : >ready; read x <never")
	request.Name = "hang"
	recording, err := l.Record(ctx, request)
	check(t, err)
	trace := must(l.Find("hang"))
	if !recording.Interrupted || recording.TimedOut || recording.Failed || !trace.TimedOut || !trace.Facts.Interrupted {
		t.Errorf("%+v", recording)
	}
	if last := lastCallBeforeCutOff(t, trace, must(trace.Index()).Processes[0].Pid); last.Kind != rrtrace.Syscall {
		t.Errorf("before the cut-off: %+v", last)
	}
	check(t, l.Verify(t.Context(), trace))
}

func TestAnInterruptBeforeTheProgramStartsStillLeavesATrace(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	recording, err := newLibrary(t).Record(ctx, shell("sleep 60; sleep 60"))
	if err != nil || !recording.Interrupted || recording.Trace == "" {
		t.Errorf("%+v, %v", recording, err)
	}
}

func TestEndlessOutputGivesABoundedTail(t *testing.T) {
	l := newLibrary(t)
	recording, trace := record(t, l, RecordRequest{Command: []string{"yes", "é line"}, Timeout: 1})
	if !recording.OutputCut || len(recording.Output) > outputTailSize || !strings.HasPrefix(recording.Output, "é line\né line\n") {
		t.Errorf("%d bytes: %.40q", len(recording.Output), recording.Output)
	}
	for write, err := range l.Writes(t.Context(), trace) {
		if err != nil || !strings.HasPrefix(string(write.Data), "é line\n") {
			t.Errorf("%.40q, %v", write.Data, err)
		}
		break
	}
}

func TestSizeLimits(t *testing.T) {
	l := newLibrary(t, func(c *config.Config) { c.MaxTraceBytes, c.MaxDataBytes = 4<<20, 5<<20 })
	_, err := l.Record(t.Context(), shell("cat /dev/urandom >/dev/null"))
	wantFault(t, err, fault.Limit, "4.0 MiB", "RRSCOPE_MAX_TRACE_SIZE")
	wantNothingLeft(t, l)
	_, trace := record(t, l, shell(":"))
	_, err = l.Record(t.Context(), shell(":"))
	wantFault(t, err, fault.Limit, "5.0 MiB together", "trace_delete")
	if l.DiskUse() != trace.Size() {
		t.Errorf("%d bytes in use, %d in the one trace", l.DiskUse(), trace.Size())
	}
}

func TestTheMemoryLimitEndsARecording(t *testing.T) {
	l := newLibrary(t, func(c *config.Config) { c.MaxMemory = 200 << 20 })
	_, err := l.Record(t.Context(), shell("fallocate -l 190M /tmp/large; fallocate -l 190M /dev/shm/large; sleep 60"))
	wantFault(t, err, fault.Limit, "200 MiB of memory")
	wantNothingLeft(t, l)
}

func TestUntilFailureKeepsTheFailingRunAndOneThatPassed(t *testing.T) {
	l := newLibrary(t)
	var progress []string
	ctx := caller.WithProgress(t.Context(), func(message string) { progress = append(progress, message) })
	request := shell("test -e once && (exec sh -c 'kill -SEGV $$'); : >once")
	request.UntilFailure = 5
	recording, err := l.Record(ctx, request)
	check(t, err)
	if !recording.Failed || recording.Attempts != 2 || *recording.ExitCode != 0 || recording.FailedPid == 0 || len(l.List()) != 2 {
		t.Errorf("%+v", recording)
	}
	if passing := must(l.Find(recording.PassingTrace)); *passing.Facts.Failed || must(l.Find("")).Name != string(recording.Trace) {
		t.Errorf("%+v, and the latest must be the failure: %v", passing.Facts, l.List())
	}
	must(l.Delete(recording.PassingTrace))
	if !slices.Equal(progress, []string{"Attempt 1 of 5", "Attempt 2 of 5"}) {
		t.Error(progress)
	}
	must(l.Delete(string(recording.Trace)))
	recording, err = l.Record(ctx, RecordRequest{Command: []string{"true"}, UntilFailure: 2, Name: "rare"})
	if err != nil || recording.Trace != "" || recording.Failed || !strings.Contains(recording.Summary, "None of 2 runs failed") {
		t.Errorf("%+v, %v", recording, err)
	}
	must(l.Delete("rare-passing-0"))
	wantNothingLeft(t, l)
}

func TestChaosFindsARace(t *testing.T) {
	l := newLibrary(t)
	recording, trace := record(t, l, RecordRequest{Command: []string{build(t, l, "race.c")}, Chaos: true, UntilFailure: 200})
	if recording.Signal != "SIGABRT" || !trace.Header.Chaos {
		t.Errorf("%+v", recording)
	}
	check(t, l.Verify(t.Context(), trace))
}

func TestA32BitProgramIsRefusedWithoutAHardwareCounter(t *testing.T) {
	l := newLibrary(t)
	recording, err := l.Record(t.Context(), RecordRequest{Command: []string{build(t, l, "i386.c", "-m32", "-nostdlib", "-static")}})
	if l.host.Counter == host.Hardware {
		if err != nil || recording.Failed {
			t.Errorf("%+v, %v", recording, err)
		}
		return
	}
	wantFault(t, err, fault.Invalid, "32-bit program", "x86-64")
	wantNothingLeft(t, l)
}

func TestASystemCallTooNewForRRIsNotBlamedOnTheProgram(t *testing.T) {
	l := newLibrary(t)
	recording, err := l.Record(t.Context(), RecordRequest{Command: []string{build(t, l, "guard.c")}})
	if err == nil { // the kernel is older than the call, or rr is newer
		if *recording.ExitCode != 9 {
			t.Errorf("%+v", recording)
		}
		return
	}
	wantFault(t, err, fault.Unavailable, "rr is too old", "madvise")
	wantNothingLeft(t, l)
}

func TestWhatAProgramPutsInItsTraceIsRemoved(t *testing.T) {
	l := newLibrary(t)
	_, trace := record(t, l, shell("cd "+draftTrace+`; ln -s ../../rrscope.db mmap_pack_99; ln -s ../../planted rrscope.json
		mkdir -m 0 mmap_dir; echo forged >rrscope.output; echo real`))
	for _, file := range must(os.ReadDir(trace.Path)) {
		if !file.Type().IsRegular() {
			t.Errorf("%s is still there", file.Name())
		}
	}
	if got := transcript(t, l, trace); got != "stdout:real\n" || trace.Facts.Counter == "" {
		t.Errorf("%q, %+v", got, trace.Facts)
	}
}

// outsideTmp moves the workspace: rr treats files under /tmp differently from those of a real project.
func outsideTmp(t *testing.T) func(*config.Config) {
	dir := must(os.MkdirTemp("/var/tmp", "rrscope-test"))
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return func(c *config.Config) { c.Workspace = dir }
}

func TestATraceOutlivesARebuild(t *testing.T) {
	l := newLibrary(t, outsideTmp(t))
	program := build(t, l, "aborts.c")
	_, trace := record(t, l, RecordRequest{Command: []string{program}})
	writeFile(t, program, "rebuilt")
	if stack := backtrace(t, l, trace); !strings.Contains(stack, "give_up () at aborts.c:5") {
		t.Error(stack)
	}
}

func TestAProgramThatChangesWhileItIsRecorded(t *testing.T) {
	l := newLibrary(t, outsideTmp(t))
	record(t, l, shell("cp /bin/true job; ./job; touch -d yesterday job"))
	_, err := l.Record(t.Context(), shell("cp /bin/true job; ./job; rm job"))
	wantFault(t, err, fault.Conflict, "/job, which was deleted", copyAllFiles)
	request := shell("cp /bin/true job; ./job; cp /bin/echo job; ./job")
	_, err = l.Record(t.Context(), request)
	wantFault(t, err, fault.Conflict, "/job, which changed", copyAllFiles)

	request.Env = map[string]string{copyAllFiles: "1"}
	_, trace := record(t, l, request)
	check(t, l.Verify(t.Context(), trace))
	processes := must(trace.Index()).Processes
	first, second := processes[2], processes[4]
	if first.LastImage().ExeFile == second.LastImage().ExeFile {
		t.Fatal("two programs share one file")
	}
	for _, process := range []*Process{first, second} {
		image := process.LastImage()
		if target := must(os.Readlink(must(trace.SysrootAt(process.End)).Host + image.Exe)); target != image.ExeFile {
			t.Errorf("%s is %s in the sysroot, not %s", image.Exe, target, image.ExeFile)
		}
	}
}
