package tests

import (
	"slices"
	"strings"
	"testing"
)

func debugWith(t *testing.T, replay []string, commands ...string) string {
	t.Helper()
	args := append(replay, "--", "-batch", "-nx", "-iex", "set debuginfod enabled off")
	for _, c := range commands {
		args = append(args, "-ex", c)
	}
	r := mustRun(t, args...)
	var answers []string
	for line := range strings.Lines(r.stdout) {
		if answer, ok := strings.CutPrefix(line, "= "); ok {
			answers = append(answers, strings.TrimSpace(answer))
		}
	}
	if len(answers) == 0 {
		t.Fatalf("gdb gave no answers:\n%s%s", r.stdout, r.stderr)
	}
	return strings.Join(answers, " ")
}

// debug runs gdb commands on a replay and joins the lines that start with "= ".
// rr connects gdb just before the first "continue".
func debug(t *testing.T, trace string, commands ...string) string {
	t.Helper()
	return debugWith(t, rr(t, "replay", trace), commands...)
}

func show(expression string) string { return `printf "= %ld\n", ` + expression }

func TestDebugger(t *testing.T) {
	t.Parallel()
	r := record(t, compile(t, "ledger", "-O0"))
	r.expect(t, "500500\n", 0)
	amount, balance := show("amount"), show("balance")
	cases := []struct {
		name     string
		commands []string
		want     string
	}{
		{"breakpoint", []string{
			"break post", "continue", amount, "continue 99", amount, "delete", "break 22", "continue", balance,
		}, "1 100 500500"},
		{"hardware breakpoint", []string{
			"break main", "continue", "hbreak post", "continue", amount, "continue 9", amount, "reverse-continue", amount,
		}, "1 10 9"},
		{"watchpoint", []string{
			"break main", "continue", "watch audited", "continue", balance, show("audited"),
			"delete", "watch balance", "continue", balance, "reverse-continue", balance,
		}, "245350 245350 246051 245350"},
		{"read watchpoint", []string{
			"break main", "continue", "rwatch action", "continue", balance, "continue", balance, "continue", balance,
		}, "0 1 3"},
		{"checkpoint", []string{
			"break post", "continue", "continue 4", "checkpoint", "continue 20", amount,
			"restart 1", amount, "continue", amount,
		}, "25 5 6"},
		{"reverse execution", []string{
			"break 22", "continue", "break post", "reverse-continue", amount, "reverse-continue", amount,
			"delete", "reverse-finish", show("i"), "reverse-next", "reverse-next", show("i"),
		}, "1000 999 999 998"},
		{"function call", []string{
			"break post", "continue", "continue", "delete", show("post(40)"), "next", balance,
		}, "41 3"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			equal(t, "answers", debug(t, r.trace, c.commands...), c.want)
		})
	}
}

// softticks imitates a hardware step with the translator.
func TestStepsMatchHardwareSteps(t *testing.T) {
	t.Parallel()
	r := record(t, compile(t, "instructions", "-static-pie"))
	const describe = `python state = lambda: print("=", gdb.execute("when-ticks", to_string=True).split(), ` +
		`gdb.execute("info registers", to_string=True).split(), gdb.parse_and_eval("$fioff"))`
	const walk = `python for _ in range(25): gdb.execute("stepi", to_string=True); state()`
	commands := []string{describe, "break main", "continue", "watch cell"}
	for _, function := range []string{"rip_relative", "indirect", "counted_loops", "x87_address"} {
		commands = slices.Concat(commands, []string{"disable 2", "tbreak *" + function, "continue", "enable 2", walk})
	}
	const separator = "] ["
	translated := strings.Split(debug(t, r.trace, commands...), separator)
	stepped := strings.Split(debugWith(t, stepping(rr(t, "replay", r.trace)), commands...), separator)
	if len(translated) < 100 || len(stepped) != len(translated) {
		t.Fatalf("got %d and %d states", len(translated), len(stepped))
	}
	for i := range translated {
		equal(t, "state", translated[i], stepped[i])
	}
}
