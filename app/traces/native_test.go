package traces

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
)

func writeProject(t *testing.T, l *Library, files map[string]string) {
	t.Helper()
	for name, text := range files {
		writeFile(t, filepath.Join(l.cfg.Workspace, name), text)
	}
}

func programsOf(trace *Trace) (names []string) {
	for _, process := range must(trace.Index()).Processes {
		names = append(names, filepath.Base(process.LastImage().Exe))
	}
	return names
}

func goTest(name, body string) string {
	return "package " + name + "\nimport (\"os\"; \"testing\")\nvar _ = os.Args\nfunc TestIt(t *testing.T) { " + body + " }\n"
}

func TestGoTestKeepsEachFailedPackageAndNoCompiler(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	writeProject(t, l, map[string]string{
		"my mod/go.mod":         "module m\ngo 1.22\n",
		"my mod/good/a_test.go": goTest("good", `if os.Getenv("GOTMPDIR") != "" { t.Fail() }`),
		"my mod/bad/a_test.go":  goTest("bad", `t.Error(os.Getenv("WORD"))`),
		"my mod/ugly/a_test.go": goTest("ugly", `t.Error("too")`),
	})
	recording, trace := record(t, l, RecordRequest{Script: "WORD=typed go test -vet=off ./... | cat", Cwd: "my mod"})
	names := slices.Sorted(slices.Values(append(recording.OtherTraces, trace.Name)))
	if !slices.Equal(names, []string{"bad.test-0", "ugly.test-0"}) || len(l.List()) != 2 {
		t.Errorf("%v: %+v", names, recording)
	}
	if !recording.Failed || !strings.Contains(recording.Output, "ok  \tm/good") || strings.Contains(recording.Output, "WORK=") {
		t.Errorf("%+v", recording)
	}
	bad := must(l.Find("bad.test-0"))
	if got := transcript(t, l, bad); !slices.Equal(programsOf(bad), []string{"bad.test"}) || !strings.Contains(got, "a_test.go:4: typed") {
		t.Errorf("%v: %s", programsOf(bad), got)
	}
	if siblings := l.Siblings(bad); len(siblings) != 1 || siblings[0].Name != "ugly.test-0" {
		t.Error(siblings)
	}
	program := string(must(os.ReadFile(filepath.Join(bad.Path, filepath.Base(must(bad.Index()).Processes[0].LastImage().ExeFile)))))
	if !strings.Contains(program, ".debug_info") || !strings.Contains(program, `-gcflags="work=-N -l"`) {
		t.Error("the test program was not built for debugging")
	}
	check(t, l.Verify(t.Context(), bad))

	writeProject(t, l, map[string]string{"my mod/good/a_test.go": goTest("good", "undeclared()")})
	_, err := l.Record(t.Context(), RecordRequest{Script: "go test ./good", Cwd: "my mod"})
	wantFault(t, err, fault.Invalid, "The build failed", "a_test.go:4:29: undefined: undeclared")
	if staged := must(os.ReadDir(l.staging)); len(staged) > 0 {
		t.Error(staged)
	}
}

func TestCargoTestIsBuiltOnceForManyAttempts(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	writeProject(t, l, map[string]string{
		"Cargo.toml": "[package]\nname = \"flaky\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
		"src/lib.rs": `#[test] fn third_time() {
			let runs = std::fs::read_to_string("runs").unwrap_or_default() + "x";
			std::fs::write("runs", &runs).unwrap();
			assert!(runs.len() < 3);
		}`,
	})
	recording, trace := record(t, l, RecordRequest{Script: "echo built >>builds; cargo test", UntilFailure: 5, Name: "flake"})
	if !recording.Failed || recording.Attempts != 3 || trace.Name != "flake" || len(programsOf(trace)) != 1 {
		t.Errorf("%v: %+v", programsOf(trace), recording)
	}
	if passing := l.PassingFor(trace); passing == nil || passing.Name != recording.PassingTrace || !strings.Contains(recording.Next, `"flake-passing-0"`) {
		t.Errorf("%v: %+v", passing, recording)
	}
	if builds := string(must(os.ReadFile(filepath.Join(l.cfg.Workspace, "builds")))); builds != "built\n" {
		t.Error(builds)
	}
	writeProject(t, l, map[string]string{
		"Cargo.toml": "[package]\nname = \"flaky\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"src/lib.rs": "//! ```should_panic\n//! panic!(\"meant\");\n//! ```\n//! ```\n//! panic!(\"not meant\");\n//! ```\n",
	})
	recording, trace = record(t, l, RecordRequest{Script: "cargo test --doc"})
	if len(recording.OtherTraces) > 0 || !strings.Contains(transcript(t, l, trace), "not meant") {
		t.Errorf("%+v", recording)
	}
	writeProject(t, l, map[string]string{"src/lib.rs": `fn f() -> u8 { "text" }`})
	_, err := l.Record(t.Context(), RecordRequest{Command: []string{"cargo", "test"}})
	wantFault(t, err, fault.Invalid, "exit code 101", "mismatched types", "src/lib.rs:1")
}

func TestCTestDecidesWhichTestsFailed(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	writeProject(t, l, map[string]string{
		"a b/say.sh": "#!/bin/sh\necho \"$1\"; exit $2\n",
		"a b/CMakeLists.txt": `cmake_minimum_required(VERSION 3.16)
			project(p NONE)
			enable_testing()
			set(SAY "${CMAKE_SOURCE_DIR}/say.sh")
			add_test(NAME expected COMMAND ${SAY} fine 1)
			set_tests_properties(expected PROPERTIES WILL_FAIL TRUE)
			add_test(NAME setup COMMAND touch /tmp/fixture)
			add_test(NAME fixture COMMAND cat /tmp/fixture)
			add_test(NAME status COMMAND ${SAY} "two words" 3)
			add_test(NAME pattern COMMAND ${SAY} wrong 0)
			set_tests_properties(pattern PROPERTIES PASS_REGULAR_EXPRESSION right)
			add_test(NAME slow COMMAND sleep 100)
			set_tests_properties(slow PROPERTIES TIMEOUT 1)`,
	})
	recording, trace := record(t, l, RecordRequest{Script: "cd 'a b' && cmake -B build && ctest --test-dir build -E slow"})
	if trace.Name != "status-0" || !slices.Equal(recording.OtherTraces, []string{"pattern-0"}) || *recording.ExitCode != 8 {
		t.Errorf("%+v", recording)
	}
	if got := transcript(t, l, trace); got != "stdout:two words\n" || trace.Facts.Test != "status" {
		t.Errorf("%q, %+v", got, trace.Facts)
	}
	if !slices.Equal(recording.FailedTests, []string{"status", "pattern"}) {
		t.Error(recording.FailedTests)
	}
	inBuild := func(script string) RecordRequest { return RecordRequest{Script: script, Cwd: "a b/build"} }
	if recording, trace := record(t, l, inBuild("ctest -Q -R expected")); recording.Failed || must(l.Verdict(t.Context(), trace)).Failed() {
		t.Errorf("%+v", recording)
	}
	if recording, trace := record(t, l, inBuild("ctest -R slow")); !recording.TimedOut || !trace.TimedOut {
		t.Errorf("%+v", recording)
	}
	_, err := l.Record(t.Context(), inBuild("ctest -R none"))
	wantFault(t, err, fault.Invalid, "without starting a program", "No tests were found")
}

func TestABuildBeforeAProgramIsNeitherRecordedNorTimed(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	writeProject(t, l, map[string]string{
		"Makefile": "job: job.c\n\tsleep 2.5; cc -g job.c -o job\n",
		"job.c":    "#include <stdio.h>\nint main(void) { putchar(getchar()); fflush(stdout); return *(volatile int *)0; }\n",
	})
	recording, trace := record(t, l, RecordRequest{Script: "make && ./job", Stdin: "!", Timeout: 2})
	if recording.TimedOut || recording.Signal != "SIGSEGV" || !slices.Equal(programsOf(trace), []string{"job"}) || transcript(t, l, trace) != "stdout:!" {
		t.Errorf("%v: %+v", programsOf(trace), recording)
	}
}

func TestAnInterruptEndsABuild(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	writeProject(t, l, map[string]string{"Makefile": "all:\n\t: >ready; sleep 100\n"})
	ready := filepath.Join(l.cfg.Workspace, "ready")
	check(t, unix.Mkfifo(ready, 0o666))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(ready)
		cancel()
	}()
	_, err := l.Record(ctx, RecordRequest{Script: "make && true"})
	wantFault(t, err, fault.Conflict, "interrupted before")
	wantNothingLeft(t, l)
}

func TestAttemptsThatWriteNothingRunSideBySide(t *testing.T) {
	l := newLibrary(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ctx.Err() == nil && l.recording.Load() < int64(min(2, len(host.AllowedCPUs()))) {
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 1e6}, nil)
		}
		cancel()
	}()
	recording, err := l.Record(ctx, RecordRequest{Command: []string{"true"}, UntilFailure: 200})
	if err != nil || !recording.Interrupted || recording.Trace != "" {
		t.Errorf("%+v, %v", recording, err)
	}
	wantNothingLeft(t, l)
}

func TestAttemptsThatShareAFileRunOneAtATime(t *testing.T) {
	t.Parallel()
	request := shell("mkdir lock || exit 1; ls -R /usr/include >/dev/null; rmdir lock")
	request.UntilFailure = 5
	if recording := must(newLibrary(t).Record(t.Context(), request)); recording.Failed || recording.Attempts != 5 {
		t.Errorf("%+v", recording)
	}
}

func TestATerminalIsGivenOnRequest(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	request := shell(`test -t 0 && test -t 1 && test -t 2 && : </dev/tty && stty size && echo $TERM; cat`)
	request.Stdin = "typed\nno end"
	if recording, _ := record(t, l, request); recording.Output != request.Stdin {
		t.Errorf("%+v", recording)
	}
	request.Terminal = true
	recording, trace := record(t, l, request)
	if recording.Output != "24 80\nxterm-256color\n"+request.Stdin || len(recording.Warnings) > 0 {
		t.Errorf("%+v", recording)
	}
	check(t, l.Verify(t.Context(), trace))
}

func TestTheCounterIsChosenForOneRecording(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	if recording, trace := record(t, l, RecordRequest{Script: "true", Counter: host.Software}); recording.Counter != host.Software || trace.Counter != host.Software {
		t.Errorf("%+v", recording)
	}
	recording, err := l.Record(t.Context(), RecordRequest{Script: "true", Counter: host.Hardware})
	if l.host.Check(t.Context(), l.box, host.Hardware) != nil {
		wantFault(t, err, fault.Unavailable, "counter")
	} else if err != nil || recording.Counter != host.Hardware {
		t.Errorf("%+v, %v", recording, err)
	}
}
