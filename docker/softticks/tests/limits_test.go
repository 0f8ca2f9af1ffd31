package tests

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestProgramUsesTheCachesAddress(t *testing.T) {
	t.Parallel()
	r := record(t, compile(t, "overlap"))
	r.expect(t, "fixed ok\nnoreplace ok\nhint ok\nmremap ok\nmunmap 0\nmprotect unmapped\narea ok\n", 0)
	r.replay(t)
}

func TestAddressSanitizer(t *testing.T) {
	t.Parallel()
	r := record(t, compile(t, "use_after_free", "-fsanitize=address"))
	if !strings.Contains(r.stderr, "heap-use-after-free") {
		t.Fatalf("no report from the sanitizer:\n%s", r.stderr)
	}
	r.replay(t)
}

func TestChaosMode(t *testing.T) {
	t.Parallel()
	program := compile(t, "threads")
	for range 3 {
		r := record(t, "--chaos", program)
		r.expect(t, "total 5310\n", 0)
		r.replay(t)
	}
}

func TestGoProgram(t *testing.T) {
	t.Parallel()
	program := filepath.Join(scratch(t), "goroutines")
	if out, err := exec.Command("go", "build", "-o", program, "testdata/goroutines/main.go").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r := record(t, program)
	r.expect(t, "4999999\n", 0)
	r.replay(t)
}

const maxCaches = 8 // the idle ones, the running one and the one it replaces

func checkCaches(t *testing.T, count string) {
	t.Helper()
	if n, err := strconv.Atoi(strings.TrimSpace(count)); err != nil || n < 1 || n > maxCaches {
		t.Errorf("rr maps %q caches, want 1 to %d", count, maxCaches)
	}
}

func TestCachesAreFreed(t *testing.T) {
	t.Parallel()
	r := record(t, compile(t, "exec", "-O0", "-static"), "30", "count")
	checkCaches(t, r.stdout)

	// gdb takes over rr's first process, so the replaying rr is a child of gdb.
	count := `python import os; children = open(f"/proc/self/task/{os.getpid()}/children").read().split(); ` +
		`print("=", sum(open(f"/proc/{c}/maps").read().count("/memfd: ") for c in children))`
	// By the end of the run the checkpoint's cache is freed, yet it must run again.
	answers := strings.Fields(debug(t, r.trace, "tbreak main", "continue", "checkpoint", "continue", count,
		"restart 1", "advance execl", "up", show("left"), "continue", count))
	if len(answers) != 3 {
		t.Fatalf("answers: %v", answers)
	}
	checkCaches(t, answers[0])
	equal(t, "execs left at the checkpoint", answers[1], "30")
	checkCaches(t, answers[2])
}

func Test32BitProgramIsRefused(t *testing.T) {
	t.Parallel()
	program := compile(t, "i386", "-m32", "-static", "-nostdlib")
	for _, commandLine := range [][]string{{program}, {"sh", "-c", program + "; sleep 600"}} {
		r := record(t, commandLine...)
		r.expect(t, "", 69)
		if !strings.HasPrefix(r.stderr, "softticks: 32-bit programs") || strings.Count(r.stderr, "\n") != 1 {
			t.Errorf("stderr of %v:\n%s", commandLine, r.stderr)
		}
	}
}

func TestSpinningThreadYields(t *testing.T) {
	t.Parallel()
	r := record(t, compile(t, "spin_wait"))
	r.expect(t, "woke up\n", 0)
	r.replay(t)
}

func TestSpinningProgramEndsOnSIGTERM(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(scratch(t), "trace")
	cmd := command(t, rr(t, "record", "-n", "-o", trace, compile(t, "spin"))...)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var recorder int
	if _, err := fmt.Fscan(bufio.NewReader(stdout), &recorder); err != nil || recorder <= 1 {
		t.Fatalf("reading rr's pid: %d, %v", recorder, err)
	}
	if err := syscall.Kill(recorder, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
		t.Fatalf("rr ended with %v", err)
	}
	recording{result{stdout: fmt.Sprintln(recorder)}, trace}.replay(t)
}

func TestHostForbidsPerfEvents(t *testing.T) {
	t.Parallel()
	forbid, trace := compile(t, "no_perf"), filepath.Join(scratch(t), "trace")
	for _, args := range [][]string{{"record", "-n", "-o", trace, "echo", "hello"}, {"replay", "-a", trace}} {
		equal(t, args[0], mustRun(t, append([]string{forbid}, rr(t, args...)...)...).stdout, "hello\n")
	}
}

func TestCodeWrittenThroughAnotherMapping(t *testing.T) {
	t.Parallel()
	r := record(t, compile(t, "jit"))
	r.expect(t, "10000000\n20000000\n30000000\n", 0)
	r.replay(t)
}

func TestSignalMasksThatIncludeOurOwnSignals(t *testing.T) {
	t.Parallel()
	withAndWithoutBuffer(t, []string{compile(t, "masks")}, func(t *testing.T, r recording) {
		r.expect(t, "250 0 15\n250 15 30\n250 30 45\n", 0)
		r.replay(t)
	})
}
