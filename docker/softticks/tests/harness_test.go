// Package tests runs rr under softticks on small programs.
package tests

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const userland = "../../userland"

var library = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SOFTTICKS_LIBRARY"); path != "" { // to compare builds
		return path, nil
	}
	cmd := exec.Command(userland, "softticks")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
})

type result struct {
	stdout, stderr string
	status         int
}

// scratch makes a directory under /tmp, which the userland can see.
func scratch(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "softticks-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func command(t testing.TB, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	// libc's start-up scans the environment, which takes long by single steps.
	cmd := exec.CommandContext(ctx, userland, append([]string{"run", "env", "-i", "PATH=/usr/bin", "HOME=/tmp"}, args...)...)
	cmd.WaitDelay = time.Second
	return cmd
}

func run(t testing.TB, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := command(t, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exit) {
		t.Fatalf("%v: %v", args, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func mustRun(t testing.TB, args ...string) result {
	t.Helper()
	r := run(t, args...)
	if r.status != 0 {
		t.Fatalf("%v: status %d\n%s%s", args, r.status, r.stdout, r.stderr)
	}
	return r
}

// compile builds testdata/NAME.c and returns the program's path.
func compile(t testing.TB, name string, flags ...string) string {
	t.Helper()
	program := filepath.Join(scratch(t), name)
	mustRun(t, append([]string{"gcc", "-g", "-O1", "-o", program, "testdata/" + name + ".c"}, flags...)...)
	return program
}

// rr returns a command line that runs rr under softticks.
func rr(t testing.TB, args ...string) []string {
	t.Helper()
	path, err := library()
	if err != nil {
		t.Fatalf("building softticks: %v", err)
	}
	return append([]string{"env", "LD_PRELOAD=" + path, "rr", "-A", "skylake"}, args...)
}

func stepping(commandLine []string) []string {
	return append([]string{"env", "SOFTTICKS_STEP=1"}, commandLine...)
}

type recording struct {
	result
	trace string
}

// record takes rr's options, then the program and its arguments.
func record(t testing.TB, args ...string) recording {
	t.Helper()
	trace := filepath.Join(scratch(t), "trace")
	return recording{run(t, rr(t, append([]string{"record", "-n", "-o", trace}, args...)...)...), trace}
}

// rr checks the tick count and the registers at every event of a replay.
func (r recording) replay(t testing.TB) {
	t.Helper()
	equal(t, "replayed output", mustRun(t, rr(t, "replay", "-a", r.trace)...).stdout, r.stdout)
}

func (r recording) replayBySteps(t testing.TB) {
	t.Helper()
	equal(t, "stepped output", mustRun(t, stepping(rr(t, "replay", "-a", r.trace))...).stdout, r.stdout)
}

func (r recording) expect(t testing.TB, stdout string, status int) {
	t.Helper()
	if r.stdout != stdout || r.status != status {
		t.Fatalf("recorded status %d and output\n%s%s\nwant status %d and output\n%s",
			r.status, r.stdout, r.stderr, status, stdout)
	}
}

func equal(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}
