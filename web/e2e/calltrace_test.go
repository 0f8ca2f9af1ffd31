package e2e

import (
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

// traceNext traces the next call of a function.
func (s session) traceNext(function string) webtest.Reply {
	s.t.Helper()
	s.call("breakpoint_set", args{"location": function, "temporary": true})
	s.call("continue")
	return s.call("call_trace")
}

func TestCallTrace(t *testing.T) {
	t.Parallel()
	s := bug(t, "courses.cc", nil).open(t)

	long := s.traceNext("sum_to")
	expect(t, long, "args.n", "100000", "returned", true, "return_value", "4999799500", "steps.2.changed.sum", "1")
	contains(t, long.Text, "ran 499 more times", `"sum":"-125250"`, "ran 99500 more times", `"i":"99999"`) // a line that runs once shows between folds
	if steps := len(long.List("steps")); steps > 30 {
		t.Fatalf("%d steps: the loop was not folded", steps)
	}
	expect(t, s.traceNext("grid"), "return_value", "1200")

	recursive := s.traceNext("factorial")
	expect(t, recursive, "return_value", "120", "steps.1.changed.rest", "24")
	equal(t, len(recursive.List("steps")), 4)

	expect(t, s.traceNext("recover"), "return_value", "3")
	thrower := s.traceNext("refuse")
	expect(t, thrower, "returned", false)
	contains(t, thrower.Str("ending"), "an exception")

	expect(t, s.traceNext("widen"), "return_value", "{low = 1, high = 5}")
	expect(t, s.traceNext("join"), "return_value", `"ab"`)
	expect(t, s.traceNext("mean"), "return_value", "1.5")

	crash := s.traceNext("crash")
	contains(t, crash.Str("ending"), "During the last line shown", "SIGSEGV")
	contains(t, crash.Text, `"cell":"0x0"`)
	expect(t, lastOf(t, crash, "steps"), "line", s.line(t, "turns += *cell"))
}

func TestCallTraceInOptimisedCode(t *testing.T) {
	t.Parallel()
	s := bug(t, "courses.cc", nil, "-O2").open(t)
	expect(t, s.traceNext("factorial"), "args.n", "5", "return_value", "120")
	expect(t, s.traceNext("recover"), "return_value", "3") // its handler is in a separate, cold part
}

func TestCallTraceInRust(t *testing.T) {
	t.Parallel()
	s := buildBugs(t, "failures.rs").record(t, "unwrap").open(t)
	expect(t, s.traceNext("failures::sum_to"), "args.limit", "3", "return_value", "(6, true)")
	contains(t, s.traceNext("failures::find").Str("return_value"), "None")
}
