package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// withAndWithoutBuffer runs a test on a recording made each way.
func withAndWithoutBuffer(t *testing.T, commandLine []string, test func(*testing.T, recording)) {
	for name, flags := range map[string][]string{"buffered": nil, "unbuffered": {"-n"}} {
		t.Run(name, func(t *testing.T) {
			trace := filepath.Join(scratch(t), "trace")
			test(t, recording{run(t, rr(t, slices.Concat([]string{"record", "-o", trace}, flags, commandLine)...)...), trace})
		})
	}
}

func TestTerminalSettingsOfNewGlibc(t *testing.T) {
	t.Parallel()
	commandLine := []string{compile(t, "new_calls"), "terminal"}
	native := mustRun(t, commandLine...).stdout
	if !strings.HasPrefix(native, "pipe ENOTTY\n") || !strings.HasSuffix(native, "echo 0, speed 12347, then 7\n") {
		t.Fatal(native)
	}
	withAndWithoutBuffer(t, commandLine, func(t *testing.T, r recording) {
		r.expect(t, native, 0)
		equal(t, "warnings", r.stderr, "")
		r.replay(t)
	})
}

func TestCallsNewerThanRRAreRefused(t *testing.T) {
	t.Parallel()
	withAndWithoutBuffer(t, []string{compile(t, "new_calls")}, func(t *testing.T, r recording) {
		r.expect(t, "install EINVAL\nremove EINVAL\ndontneed ok 0\nmseal ENOSYS\nmseal ENOSYS\npreadv2 ok\n", 0)
		if strings.Count(r.stderr, "softticks: warning: rr cannot record system call mseal,") != 1 {
			t.Error(r.stderr)
		}
		r.replay(t)
	})
}

func TestRandomInstructionsReplay(t *testing.T) {
	t.Parallel()
	var seeds []string
	withAndWithoutBuffer(t, []string{compile(t, "random"), "200"}, func(t *testing.T, r recording) {
		values := strings.Fields(r.stdout)
		if r.status != 0 || len(values) != 8 || !strings.HasPrefix(r.stderr, "softticks: warning: The program ran RDRAND") || strings.Count(r.stderr, "\n") != 1 {
			t.Fatalf("%+v", r)
		}
		seeds = append(seeds, values[0], values[4])
		r.replay(t)

		// The last value, going forwards, from a checkpoint, backwards, and by single steps.
		answers := debug(t, r.trace, "break draw", "ignore 1 100", "continue", "checkpoint", "delete 1", "break fork", "continue", show("drawn"),
			"restart 1", "continue", show("drawn"), "tbreak draw", "reverse-continue", "stepi 5", show("drawn"))
		equal(t, "values in the debugger", strings.Join(strings.Fields(answers), " "), strings.Join(slices.Repeat(values[1:2], 3), " "))
	})
	if slices.Sort(seeds); len(slices.Compact(seeds)) != 4 {
		t.Errorf("runs or processes drew the same value: %v", seeds)
	}
}

// Values that were not recorded are not made up.
func TestTraceWithTheCPUsRandomValues(t *testing.T) {
	t.Parallel()
	r := record(t, compile(t, "random"), "200")
	if err := os.Remove(filepath.Join(r.trace, "softticks_random")); err != nil {
		t.Fatal(err)
	}
	if replay := run(t, rr(t, "replay", "-a", r.trace)...); replay.stdout == r.stdout || !strings.Contains(replay.stderr, "whose values this trace lacks") {
		t.Errorf("%+v", replay)
	}
}
