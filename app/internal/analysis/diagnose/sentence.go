package diagnose

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// This file puts a failure in words.

const inPython = "The failure is in pure Python, whose lines and values rrscope cannot show: no native code crashed."

// describeTest fills in what is known of the test that failed, or in which the failure happened.
func (e *examiner) describeTest() error {
	if err := e.findTest(); err != nil || e.failure.Test == nil {
		return err
	}
	if e.astray != "" {
		e.showReportedLine()
	}
	test, row := e.failure.Test, rowOf(e.failure)
	if row.File == "" && e.File != "" && e.frames.User().User {
		row.File, row.Line = e.File, e.Line
	}
	e.Test, e.finding.Chosen = row.Name, row
	if test.Compared != nil {
		test.Compared = new(test.Compared.WithSource(test.Framework, e.statement()))
		actual, _ := test.Compared.Sides()
		e.Actual, e.Expected = view.Shorten(actual.Value, 500), view.Shorten(test.Compared.Expectation(), 500)
	}
	return nil
}

// findTest learns from the stack which test a crash was in, if the output did not say.
func (e *examiner) findTest() error {
	if e.failure.Test != nil || !e.Failed {
		return nil
	}
	stack, err := e.testStack()
	if name := testOf(stack); name != "" {
		e.failure.Test = &verdict.Test{Name: name, Manner: verdict.Unfinished, Remark: verdict.Remark{Message: e.failure.Report.Message}}
	}
	return err
}

// showReportedLine shows the line that the test program named, in place of the code that printed it.
func (e *examiner) showReportedLine() {
	test := e.failure.Test
	e.Scene = analysis.Scene{Moment: e.Moment, Pid: e.Pid, ThreadID: e.ThreadID, Missing: "The test program names no line."}
	if test.File == "" {
		return
	}
	place := placeOf(e.Probe, test.Remark)
	if place.File == "" {
		place = view.Place{File: view.Text(test.File), Line: view.Number(test.Line)}
		if !filepath.IsAbs(test.File) {
			place.File = view.Text(filepath.Join(e.Target.Trace.Facts.Cwd, test.File))
		}
	}
	e.Site, e.Missing = e.Sources.Site(place), ""
	if file, missing := e.Sources.Find(place); missing != nil {
		e.Missing = missing.Error()
	} else {
		e.Listing = file.Around(test.Line, listingMargin, listingMargin)
	}
}

// statement returns the source of the statement that begins on the failure's line, or "".
func (e *examiner) statement() string {
	file, err := e.Sources.Find(e.Place)
	if err != nil {
		return ""
	}
	return verdict.Statement(codeAt(file, int(e.Line)))
}

// message is what the runtime or the test framework said.
func (e *examiner) message() string {
	if e.failure.Kind == verdict.FailedTest {
		return e.failure.Test.Message
	}
	return e.failure.Report.Message
}

func (e *examiner) sentence() string {
	switch f := e.failure; {
	case f.Kind == verdict.None:
		return fmt.Sprintf("Nothing failed: %s %s, with no failed test, crash, panic or sanitizer report.", e.Command, f.process().Ending())
	case f.Kind == verdict.FailedTest:
		return strings.TrimSpace(e.testSentence() + " " + e.astray)
	case f.Test != nil && f.Test.Manner == verdict.Overruled:
		return fmt.Sprintf("The test %s failed: %s.", f.Test.Title(), f.Test.Message)
	case f.Test != nil:
		return fmt.Sprintf("%s That was in the test %s.", e.processSentence(), f.Test.Title())
	case f.Python && f.Kind == verdict.Exit && !e.frames.User().User:
		return e.processSentence() + " " + inPython
	}
	return e.processSentence()
}

func (e *examiner) testSentence() string {
	test, where := e.failure.Test, ""
	if e.Function != "" {
		where = fmt.Sprint(" in ", e.Place)
	} else if e.File != "" {
		where = fmt.Sprintf(" at %s:%d", path.Base(string(e.File)), e.Line)
	}
	what := test.Message
	if test.Compared != nil {
		if actual, _ := test.Compared.Sides(); actual.Text != "" {
			what = fmt.Sprintf("%s is %s, expected %s", operandName(actual.Text), view.Shorten(e.Actual, 200), view.Shorten(e.Expected, 200))
		}
	}
	if test.Manner == verdict.Threw {
		where = " by an exception thrown" + where
	}
	return strings.TrimSuffix(fmt.Sprintf("The test %s failed%s: %s", test.Title(), where, strings.TrimSuffix(what, ".")), ": ") + "."
}

func operandName(text string) string {
	if number, ok := strings.CutPrefix(text, verdict.MockArgument); ok {
		return "argument #" + number + " of the mock call"
	}
	return view.Shorten(text, 200)
}

func (e *examiner) processSentence() string {
	p, where := e.failure.process(), fmt.Sprint("in ", e.Place)
	who := fmt.Sprintf("Process %d (%s)", p.Pid, e.Command)
	if len(p.Threads) > 1 && e.Kind != "hang" {
		who = fmt.Sprintf("Thread %d of process %d (%s)", e.ThreadID, p.Pid, e.Command)
	}
	if e.Kind == "exception" && p.Fatal != nil && p.Fatal.Tid != e.tid {
		who = fmt.Sprintf("Thread %d of process %d (%s)", e.Target.ThreadNumber(p.Fatal.Tid), p.Pid, e.Command)
		where = fmt.Sprintf("by thread %d %s", e.ThreadID, where)
	}
	switch e.Kind {
	case "hang":
		return fmt.Sprintf("%s was still running when the recording was cut off: %s.", who, e.waits.describe(where))
	case "exit":
		return fmt.Sprintf("%s %s%s.", who, p.Ending(), e.exitDetail())
	case "signal":
		got := e.failure.Report.Signal
		if e.fault != nil {
			got = e.fault.Number
		}
		if got != 0 && (p.Fatal == nil || p.Fatal.Number != got) {
			return fmt.Sprintf("%s got %s%s %s, and then %s from its handler.", who, traces.SignalName(got), e.faultDetail(), where, p.Ending())
		}
		return fmt.Sprintf("%s %s%s %s.", who, p.Ending(), e.faultDetail(), where)
	}
	if e.Task != 0 {
		return fmt.Sprintf("Process %d (%s) hung, and Go ended it (%s): %s.", p.Pid, e.Command, strings.TrimSuffix(e.message(), "."), e.waits.describe(where))
	}
	verb := map[string]string{
		"abort": "aborted", "assertion": "failed an assertion", "exception": "did not catch an exception thrown",
		"panic": "panicked", "sanitizer": "got a sanitizer report",
	}[e.Kind]
	return strings.TrimSuffix(fmt.Sprintf("%s %s %s: %s", who, verb, where, strings.TrimSuffix(e.message(), ".")), ": ") + "."
}

// exitDetail says where the process exited, if that is in the program, and what it said before.
func (e *examiner) exitDetail() (detail string) {
	if own := e.frames.User(); !e.atComplaint && (own.User || (own.Library == "" && own.File == "" && own.Function != "")) {
		detail = fmt.Sprint(" in ", e.Place)
	}
	complaint := view.Shorten(e.failure.Complaint.Text, 200)
	switch {
	case complaint == "":
		return detail
	case e.complainer.File != "" && (e.atComplaint || e.complainer.Function != e.Function):
		return fmt.Sprintf("%s, after %s printed %q", detail, e.complainer, complaint)
	}
	return fmt.Sprintf("%s, after printing %q", detail, complaint)
}
