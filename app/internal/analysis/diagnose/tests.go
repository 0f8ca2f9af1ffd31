package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// This file lists the failed tests, and chooses among them.

const (
	testsBudget   = 3500
	choicesBudget = 3000
)

// chooseFailure returns the failure to open on, and all the failed tests of the command that made the trace. Each failure knows its own trace.
func chooseFailure(ctx context.Context, s *analysis.Desk, trace *traces.Trace, name string) (chosen failure, tests []failure, err error) {
	chosen, tests, err = failuresOf(ctx, s, trace)
	for _, sibling := range s.Traces.Siblings(trace) {
		if err == nil {
			var more []failure
			_, more, err = failuresOf(ctx, s, sibling)
			tests = append(tests, more...)
		}
	}
	if name = strings.TrimSpace(name); err == nil && name != "" {
		chosen, err = chooseTest(tests, name)
	}
	return chosen, tests, err
}

// chooseTest takes a name in any case, or else an end or a part of one. Go prints the spaces in a name as underscores.
func chooseTest(tests []failure, name string) (failure, error) {
	if len(tests) == 0 {
		return failure{}, fault.New(fault.NotFound, "No test is known to have failed in this trace.").Then("Call diagnose without test.")
	}
	fold := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), " ", "_") }
	part := fold(strings.TrimSuffix(name, "...")) // a long name is listed shortened
	for _, rule := range []struct {
		fits  func(full string) bool
		first bool // several may fit: the same name in two programs, or the subtests of one test
	}{
		{func(full string) bool { return full == name }, true},
		{func(full string) bool { return fold(full) == part }, true},
		{func(full string) bool { return strings.HasPrefix(fold(full), part+"/") }, true},
		{func(full string) bool { return endsWithPart(fold(full), part) }, false},
		{func(full string) bool { return strings.HasSuffix(fold(full), part) }, false},
		{func(full string) bool { return strings.Contains(fold(full), part) }, false},
	} {
		found := slices.DeleteFunc(slices.Clone(tests), func(f failure) bool { return !rule.fits(f.Test.Name) })
		if len(found) > 1 && !rule.first && slices.ContainsFunc(found, func(f failure) bool { return f.Test.Name != found[0].Test.Name }) {
			return failure{}, fault.New(fault.Invalid, "%.200q fits %d failed tests.", name, len(found)).Then("Choose one of %s.", choices(found))
		} else if len(found) > 0 {
			return found[0], nil
		}
	}
	return failure{}, fault.New(fault.NotFound, "No failed test is called %.200q.", name).Then("Choose one of %s.", choices(tests))
}

func endsWithPart(full, part string) bool {
	before, found := strings.CutSuffix(full, part)
	return found && strings.TrimRight(before, ".:/") != before
}

func choices(tests []failure) string {
	var names []string
	for _, f := range tests {
		names = append(names, fmt.Sprintf("%q", rowOf(f).Name))
	}
	shown := view.Fit(names, choicesBudget)
	if more := len(names) - len(shown); more > 0 {
		return fmt.Sprintf("%s, or of %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

func rowOf(f failure) FailedTest {
	message := f.Test.Message
	if f.Kind == verdict.Hang {
		message = "it was still running when the recording was cut off"
	} else if f.Kind != verdict.FailedTest {
		message = cmp.Or(message, session.CommandOf(f.process())+" "+f.process().Ending())
	}
	return FailedTest{
		Name: view.Shorten(f.Test.Name, 300), File: view.Text(view.Shorten(f.Test.File, 300)), Line: view.Number(f.Test.Line),
		Message: view.Shorten(message, 200),
	}
}

// listTests fills in Tests, with the one that the diagnosis is about first.
func (d *Diagnosis) listTests(tests []failure, chosen failure, seen FailedTest) {
	var rows []FailedTest
	if seen.Name != "" {
		rows = append(rows, seen)
	}
	for _, f := range tests {
		if f.trace != chosen.trace || f.key() != chosen.key() {
			row := rowOf(f)
			if f.trace != chosen.trace {
				row.Trace = f.trace.Name
			}
			rows = append(rows, row)
		}
	}
	if len(rows) > 0 {
		d.Tests = view.Fit(rows, testsBudget)
		d.MoreTests = len(rows) - len(d.Tests)
	}
}
