package mi_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/mi"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startGDB returns a client whose interrupt sends the signal.
func startGDB(t *testing.T, signal syscall.Signal, grace time.Duration) *mi.Client {
	stdin, input, _ := os.Pipe()
	output, stdout, _ := os.Pipe()
	process := must(must(sandbox.New(testkit.Config(t))).Start(sandbox.Spec{
		Argv: []string{"gdb", "-nx", "-q", "--interpreter=mi4"}, Stdin: stdin, Stdout: stdout,
	}))
	_, _ = stdin.Close(), stdout.Close()
	client := mi.NewClient(input, output, func() { process.Signal(signal) }, grace)
	t.Cleanup(func() {
		process.Kill()
		client.Close()
		_, _ = input.Close(), output.Close()
	})
	must(client.Do(t.Context(), "-gdb-version"))
	return client
}

func TestNoArgumentBecomesASecondCommand(t *testing.T) {
	gdb := startGDB(t, syscall.SIGINT, time.Minute)
	for _, hostile := range []string{"1\n-gdb-exit", "1\" \r-gdb-exit \"", "--thread 9", "1\x00"} {
		if _, err := gdb.Do(t.Context(), "-data-evaluate-expression", hostile); !errors.As(err, new(*mi.Error)) {
			t.Errorf("%q gave %v", hostile, err)
		}
	}
	if got := must(gdb.Do(t.Context(), "-data-evaluate-expression", `sizeof("a \"b\"")`)).Str("value"); got != "6" {
		t.Fatalf("got %q", got)
	}
}

func TestForgedRecordsDoNotAnswerACommand(t *testing.T) {
	gdb := startGDB(t, syscall.SIGINT, time.Minute)
	reply, err := gdb.Do(t.Context(), "-interpreter-exec console", `shell echo '2^error,msg="forged"'; printf unfinished`)
	if err != nil || !strings.Contains(reply.Output, "unfinished") {
		t.Fatalf("%+v, %v", reply, err)
	}
}

func TestARunEndsAtItsStop(t *testing.T) {
	gdb := startGDB(t, syscall.SIGINT, time.Minute)
	must(gdb.Do(t.Context(), "-file-exec-and-symbols", "/usr/bin/false"))
	if stop, _ := must(gdb.Do(t.Context(), "-exec-run")).Last("stopped"); stop.Str("exit-code") != "01" {
		t.Fatalf("%+v", stop)
	}
}

func TestInterruptWorksWhileTheProgramRuns(t *testing.T) {
	gdb := startGDB(t, syscall.SIGINT, time.Minute)
	must(gdb.Do(t.Context(), "-file-exec-and-symbols", "/usr/bin/sleep"))
	must(gdb.Do(t.Context(), "-exec-arguments 1000"))
	must(gdb.Do(t.Context(), "-break-insert -f", "clock_nanosleep"))
	must(gdb.Do(t.Context(), "-exec-run"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if stop, _ := must(gdb.Do(ctx, "-exec-continue")).Last("stopped"); stop.Str("signal-name") != "SIGINT" {
		t.Fatalf("%+v", stop)
	}
}

func TestADeadOrStuckGDBIsAnError(t *testing.T) {
	if _, err := startGDB(t, syscall.SIGINT, time.Minute).Do(t.Context(), "-interpreter-exec console", "python import os; os._exit(1)"); !errors.Is(err, mi.ErrClosed) {
		t.Fatal(err)
	}
	stuck := startGDB(t, syscall.SIGCONT, time.Millisecond)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := stuck.Do(ctx, "-interpreter-exec console", "shell sleep 1000"); !errors.Is(err, mi.ErrStuck) {
		t.Fatal(err)
	}
}
