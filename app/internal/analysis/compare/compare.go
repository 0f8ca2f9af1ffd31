package compare

import (
	"context"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/diagnose"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// Request names two runs.
type Request struct {
	Trace   string `json:"trace,omitempty" jsonschema:"The failing run: a name or path from record or traces_list. Omit it for the latest."`
	Passing string `json:"passing,omitempty" jsonschema:"A run of the same program, or of another build of it, that went right. Default: for a failed test, the tests that passed in the same trace; otherwise the newest trace in which the program passed."`
	Text    string `json:"text,omitempty" jsonschema:"Wrong output of the failing run, exactly as printed. It ranks the lines by whether that text depends on them."`
	Test    string `json:"test,omitempty" jsonschema:"The failed test to explain, as diagnose takes it. Default: the first."`
	view.Page
}

// finding is a page of a comparison before it is worded, and where its sessions open.
type finding struct {
	Comparison
	States   [2]session.State
	Alike    bool
	Operand  view.Arguments // what decided the first difference, if a variable did
	Followed bool           // what the failure depends on was looked for
	SameCall bool           // the values of calls were compared
}

// Compare finds where a failing run parts from a passing one, and opens a session in each.
func Compare(ctx context.Context, s *analysis.Desk, request Request) (Comparison, error) {
	e, found, err := find(ctx, s, request)
	if err != nil {
		return Comparison{}, session.Cause(ctx, err)
	}
	return e.present(found, request.Page)
}

// Suspects returns only those of a comparison, and opens no session.
func Suspects(ctx context.Context, s *analysis.Desk, request Request) ([]Suspect, error) {
	_, found, err := find(ctx, s, request)
	return found.Suspects, session.Cause(ctx, err)
}

func find(ctx context.Context, s *analysis.Desk, request Request) (e *examiner, found finding, err error) {
	offset, err := request.Offset()
	if err != nil {
		return e, found, err
	}
	text := strings.TrimSpace(request.Text)
	if len(text) > session.MaxExpression {
		return e, found, fault.New(fault.Limit, "The text is longer than %d bytes.", session.MaxExpression).Then("Give only the part that is wrong.")
	}
	trace, err := s.Traces.Find(request.Trace)
	if err != nil {
		return e, found, err
	}
	located, err := diagnose.Locate(ctx, s, trace, request.Test)
	if err != nil {
		return e, found, err
	}
	e = &examiner{ctx: ctx, desk: s, located: located, offset: offset}
	if err := e.choosePassing(request.Passing); err != nil {
		return e, found, err
	}
	if e.wrong, err = findText(ctx, s, located.Target.Trace, text); err != nil {
		return e, found, err
	}
	found, err = e.recall(text)
	return e, found, err
}

func (e *examiner) choosePassing(name string) (err error) {
	failing := e.located.Target.Trace
	if strings.TrimSpace(name) != "" {
		if e.passingTrace, err = e.desk.Traces.Find(name); err != nil {
			return err
		}
	} else if e.fallback = e.desk.Traces.PassingFor(failing); e.hasTests() {
		e.passingTrace = failing
	} else if e.passingTrace = e.fallback; e.fallback == nil {
		return noPassing("There is no passing run to compare %s with.", failing)
	}
	if e.passingTrace.ID == failing.ID && !e.hasTests() {
		return noPassing("%s cannot be compared with itself.", failing)
	}
	return nil
}

func noPassing(cause string, trace *traces.Trace) error {
	return fault.New(fault.Invalid, cause, trace.Name).
		Then("Record a run that goes right, with other input or another build, and give it as passing. For a failure that comes and goes, record with until_failure keeps one.")
}

func (e *examiner) recall(text string) (finding, error) {
	terms := struct {
		Passing, Failure, Text string
		Offset                 int
	}{e.passingTrace.ID, e.located.At.String(), text, e.offset}
	found, err := answers.Recall(e.ctx, e.desk.Answers, answers.Ask(e.located.Target.Trace.ID, "compare", terms), e.examine)
	if err != errNoPassingTest { //nolint:errorlint // it is never wrapped
		return found, err
	} else if e.fallback == nil {
		return found, noPassing("No test is known to have passed in the process of %s that failed.", e.passingTrace)
	}
	e.passingTrace = e.fallback
	return e.recall(text)
}

// present adds what may differ from one call to the next: names, sessions and words.
func (e *examiner) present(f finding, page view.Page) (c Comparison, err error) {
	failing := e.located.Target.Trace
	f.Failing.Trace, f.Passing.Trace = failing.Name, e.passingTrace.Name
	if f.Failing.SessionID, err = e.desk.Sessions.OpenAt(e.ctx, failing, f.States[0], e.located.Sentence); err != nil {
		return c, err
	}
	if f.Passing.SessionID = f.Failing.SessionID; e.passingTrace.ID != failing.ID {
		if f.Passing.SessionID, err = e.desk.Sessions.OpenAt(e.ctx, e.passingTrace, f.States[1], ""); err != nil {
			return c, err
		}
	}
	f.SessionID = f.Failing.SessionID
	c = f.word(e.offset)
	return c, answers.Keep(e.ctx, e.desk.Answers, c.Failing.SessionID, "compare", c.Passing.Trace, page, c)
}
