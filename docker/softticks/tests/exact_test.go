package tests

import (
	"slices"
	"strings"
	"testing"
)

// Without the wraps, start-up sorts libc's unwind tables: 150,000 single steps.
const lowStatic = "-static -Wl,--wrap=__register_frame_info,--wrap=__deregister_frame_info"

// A recording made by the translator must behave as the program does alone, and
// must replay by single steps, which count ticks without the translator.
func TestTranslationIsExact(t *testing.T) {
	cases := []struct {
		name, program, linking string
		options, args          []string
	}{
		{name: "instructions at low addresses", program: "instructions", linking: lowStatic},
		{name: "instructions at high addresses", program: "instructions", linking: "-static-pie"},
		{name: "threads", program: "threads", linking: "-static-pie", options: []string{"--num-cpu-ticks=37"}},
		{name: "timer signals", program: "timer", linking: "-static-pie", args: []string{"8", "150"}},
		{name: "faults", program: "faults", linking: "-static-pie"},
		{name: "temporary signal mask", program: "pwait", linking: "-static-pie"},
		{name: "fork", program: "fork", linking: "-static-pie"},
		{name: "exec", program: "exec", linking: "-static-pie", args: []string{"2"}},
		{name: "smashed return address", program: "smash", linking: "-static-pie"},
		{name: "abort", program: "abort", linking: "-static-pie"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			commandLine := append([]string{compile(t, c.program, strings.Fields(c.linking)...)}, c.args...)
			native := run(t, commandLine...)
			if native.stdout == "" {
				t.Fatalf("the program printed nothing: %s", native.stderr)
			}
			r := record(t, slices.Concat(c.options, commandLine)...)
			r.expect(t, native.stdout, native.status)
			r.replay(t)
			r.replayBySteps(t)
		})
	}
}

func TestLibrariesThatShareAnAddress(t *testing.T) {
	t.Parallel()
	first := compile(t, "plugin", "-shared", "-DFACTOR=2")
	second := compile(t, "plugin", "-shared", "-DFACTOR=3")
	r := record(t, compile(t, "dlopen"), first, second, first)
	r.expect(t, "20\n30\n20\n", 0)
	r.replayBySteps(t)
}

// With this much work, signals land between the host instructions that stand
// for one of the program's.
func TestSignalsInTheMiddleOfAnInstruction(t *testing.T) {
	t.Parallel()
	commandLine := []string{compile(t, "timer"), "150", "40000"}
	r := record(t, commandLine...)
	r.expect(t, mustRun(t, commandLine...).stdout, 0)
	r.replay(t)
}
