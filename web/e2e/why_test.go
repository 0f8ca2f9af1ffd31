package e2e

import (
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

// inBothBuilds runs a test on choices.c, unoptimised and optimised.
func inBothBuilds(t *testing.T, test func(t *testing.T, s session, optimised bool)) {
	t.Parallel()
	for _, level := range []string{"-O0", "-O2"} {
		t.Run(level, func(t *testing.T) { test(t, recorded(t, "bugs/choices.c", level).open(t), level == "-O2") })
	}
}

// why checks whether the line with a text ran, and the line of the nearest branch behind that.
func (s session) why(text string, ran bool, branch string) webtest.Reply {
	s.t.Helper()
	reply := s.call("why", args{"location": s.at(s.t, text)})
	expect(s.t, reply, "ran", ran, "line", s.line(s.t, text), "decisions.0.line", s.line(s.t, branch))
	return reply
}

func TestWhy(t *testing.T) {
	inBothBuilds(t, func(t *testing.T, s session, _ bool) {
		s.runTo("exit(3)")
		uncalled := s.why("o->discount = 10", false, "if (!domestic")
		expect(t, uncalled, "decisions.0.operands.0.result_of", "domestic", "decisions.1.line", s.line(t, "if (!o->member)"), "uncalled.0.function", "reward")
		contains(t, s.follow(uncalled.Get("next")).Text, "domestic")

		expect(t, s.why("case 2:", true, "switch (kind)"), "decisions.0.values.kind", "2")
		expect(t, s.why("case 4:", false, "switch (kind)"), "decisions.0.times", "3", "decisions.0.went_to", s.line(t, "case 3:"))
		expect(t, s.why("sink = depth", true, "if (depth % 2"), "decisions.0.values.depth", "3") // not the inner call's
		expect(t, s.why(`puts("large")`, true, "> limit"), "decisions.0.compared", "8 > 6.5")
		expect(t, s.why("sink = value", true, "value > high"), "function", "clamp")
		contains(t, s.call("why", args{"location": s.at(t, "survived")}).Str("summary"), "bail(code)", "never finished")
		contains(t, s.call("why", args{"location": "unused"}).Str("summary"), "hook = unused", "nothing called it")
		expect(t, s.call("why"), "decisions.0.operands.0.expression", "order.discount")
		contains(t, s.call("report").Str("markdown"), "did not run", "if (!domestic")

		s.fails("has no code", "why", args{"location": s.at(t, "int member")})
		s.fails("not defined", "why", args{"location": "nowhere"})
		s.fails("one line", "why", args{"location": "main\nshell"})
	})
}

func TestCallTraceShowsWritesAndBranches(t *testing.T) {
	inBothBuilds(t, func(t *testing.T, s session, optimised bool) {
		s.call("breakpoint_set", args{"location": "fill"})
		s.call("continue")
		trace := s.call("call_trace", args{"watch": []string{"o->total", "nothing"}})
		expect(t, trace, "args.count", "5", "watching.o->total", "120", "return_value", "3")
		contains(t, trace.Str("watching.nothing"), "No symbol")
		contains(t, trace.Text, `"watched":{"o->total":"3"}`, `"o->country":"\"de\""`, `"out[2]":"4"`)
		if optimised {
			expect(t, trace, "steps.0.function", "clamp", "steps.0.went_to", s.line(t, "sink = value"), "steps.1.wrote.sink", "5", "steps.2.function", "fill")
		} else {
			expect(t, trace, "steps.3.went_to", s.line(t, "out[i] ="), "steps.3.not_to", s.line(t, "return total"))
		}
		for _, step := range trace.List("steps")[:3] {
			expect(t, s.call("goto", args{"moment": step.Str("moment")}), "location.line", step.Int("line"), "moment", step.Str("moment"))
		}
		contains(t, s.call("report").Str("markdown"), "The course of", "out[2] = 4")
		s.fails("at most 10", "call_trace", args{"watch": make([]string, 11)})
	})
}

// callOf returns the first call of a function in a tree.
func callOf(t *testing.T, tree webtest.Reply, function string) webtest.Reply {
	t.Helper()
	for _, call := range tree.List("calls") {
		if call.Str("function") == function {
			return call
		}
	}
	t.Fatalf("no call of %s in %s", function, tree)
	return tree
}

func TestCallTree(t *testing.T) {
	inBothBuilds(t, func(t *testing.T, s session, optimised bool) {
		tree := s.call("call_tree", args{"location": "main", "depth": 2})
		contains(t, tree.Str("summary"), "The next call of main never returned", "code 3")
		contains(t, tree.Text, `"4997 more calls of domestic"`)
		expect(t, callOf(t, tree, "domestic"), "depth", 2, "line", s.line(t, "if (!domestic"), "return_value", "0")
		expect(t, callOf(t, tree, "ascending"), "depth", 2, "return_value", "-4")
		expect(t, callOf(t, tree, "qsort"), "library", true)
		contains(t, callOf(t, tree, "attempt").Str("ending"), "longjmp")
		expect(t, tree, "calls.-1.function", "exit")

		clamp := callOf(t, tree, "clamp")
		expect(t, clamp, "depth", 2, "args.value", "5")
		equal(t, clamp.Bool("inlined"), optimised)
		equal(t, strings.Count(tree.Text, `"clamp"`), 1)
		for _, function := range []string{"clamp", "fill"} {
			expect(t, s.call("goto", args{"moment": callOf(t, tree, function).Str("moment")}), "location.function", function)
		}
		deeper := s.call("call_tree", args{"moment": callOf(t, tree, "descend").Str("moment")})
		expect(t, deeper, "calls.3.depth", 3, "calls.3.args.depth", "0")
		contains(t, s.call("report").Str("markdown"), "      descend(depth = 0)")
		s.fails("never ran", "call_tree", args{"location": "grant"})
	})
}

// runs returns how often source_list says that the line with a text ran, or "null".
func (s session) runs(text string) string {
	s.t.Helper()
	return s.call("source_list", args{"location": s.at(s.t, text), "lines_before": 1, "lines_after": 1}).Get("lines.1.runs").Text
}

func TestSourceListCountsRuns(t *testing.T) {
	t.Parallel()
	s := recorded(t, "bugs/choices.c", "-O0").open(t)
	for text, want := range map[string]string{
		"i < count": "5", `puts("large")`: "1", `puts("never")`: "0", "}\n\nKEEP static void bail": "1", "strcmp(country": "5001", "int member": "null",
	} {
		if got := s.runs(text); got != want {
			t.Errorf("%q ran %s times, want %s", text, got, want)
		}
	}
	elsewhere := s.call("why", args{"location": s.at(t, "case 2:")}).Str("moment")
	expect(t, s.call("source_list", args{"moment": elsewhere}), "current_line", s.line(t, "case 2:"), "lines.5.runs", 1)
	equal(t, s.call("source_list", args{"location": "act", "no_counts": true}).Has("lines.5.runs"), false)
}

func TestControlInRust(t *testing.T) {
	t.Parallel()
	s := recorded(t, "bugs/choices.rs").open(t)
	contains(t, s.traceNext("choices::checkout").Text, `"wrote":{"cart.total":"140"}`)
	s.why("total * rate", true, "match coupon")
	contains(t, s.why("bulk", false, "sum > 100 &&").Str("summary"), "len returned 2") // the first test held
	tree := s.call("call_tree")
	expect(t, callOf(t, tree, "choices::checkout::{closure#0}"), "depth", 2, "return_value", "60")
	expect(t, callOf(t, tree, "choices::discount"), "args.total", "140", "return_value", "14")
}

func TestControlInGo(t *testing.T) {
	t.Parallel()
	s := recorded(t, "bugs/choices.go").open(t)
	trace := s.traceNext("main.checkout")
	expect(t, trace, "return_value", "180")
	contains(t, trace.Text, `"grown":"40"`, `"c.items[1]":"60"`)
	expect(t, s.why("errors.New", false, "if item < 0"), "decisions.0.times", "2", "decisions.0.values.item", "30")
	tree := s.call("call_tree", args{"depth": 2})
	expect(t, callOf(t, tree, "main.deep"), "return_value", "40")
	expect(t, callOf(t, tree, "main.price"), "return_value", "(80, nil)")
	expect(t, callOf(t, tree, "main.checkout.func1"), "return_value", "true")
	equal(t, s.runs("func deep"), "41") // although it starts again when its stack grows
}
