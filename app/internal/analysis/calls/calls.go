// Package calls lists the hits of a location.
package calls

import (
	"context"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const maxPrinted = 20

// CallsRequest asks for the hits of a location.
type CallsRequest struct {
	session.Ref
	analysis.When
	Location     string   `json:"location" jsonschema:"A function or file:line."`
	Condition    string   `json:"condition,omitempty" jsonschema:"List only the hits where this is true. It cannot call functions."`
	Print        []string `json:"print,omitempty" jsonschema:"Expressions to evaluate at each hit."`
	ReturnValues bool     `json:"return_values,omitempty" jsonschema:"Also give what each call returned. This is slower."`
	Caller       bool     `json:"caller,omitempty" jsonschema:"Also give the function and line that made each call."`
	NewestFirst  bool     `json:"newest_first,omitempty" jsonschema:"Begin with the last hit."`
	Limit        int      `json:"limit,omitempty" default:"50" min:"1" jsonschema:"The most hits in one reply."`
	view.Page
}

// callsTerms is what decides the answer: the session's position does not.
type callsTerms struct {
	Pid                  int
	Start                int64
	Location, Condition  string
	Print                []string
	ReturnValues, Caller bool
}

func callsTermsOf(s *analysis.Desk, request CallsRequest) (t callsTerms, err error) {
	if t.Location, err = session.Line("location", request.Location); err != nil {
		return t, err
	}
	if t.Condition, err = session.Condition(request.Condition); err != nil {
		return t, err
	}
	if len(request.Print) > maxPrinted {
		return t, fault.New(fault.Limit, "At most %d expressions can be printed.", maxPrinted)
	}
	for _, text := range request.Print {
		expression, err := session.Line("expression to print", text)
		if err != nil {
			return t, err
		}
		t.Print = append(t.Print, expression)
	}
	t.Location, t.ReturnValues, t.Caller = s.Sessions.Linespec(t.Location), request.ReturnValues, request.Caller
	return t, nil
}

// List lists every hit of a location in the session's process.
func List(ctx context.Context, s *analysis.Desk, request CallsRequest) (Calls, error) {
	t, err := callsTermsOf(s, request)
	if err != nil {
		return Calls{}, err
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, nil, func(ctx context.Context, p analysis.Standpoint) (Calls, error) {
		t.Pid, t.Start = p.Target.Process.Pid, p.Target.Process.Start
		page, err := answers.List(ctx, s.Answers, answers.Ask(p.Trace.ID, "calls", t),
			answers.PageTerms{Page: request.Page, Limit: request.Limit, NewestFirst: request.NewestFirst},
			func() answers.Lister[mark, Hit, heading] { return &lister{callsTerms: t, desk: s, target: p.Target} })
		if err != nil {
			return Calls{}, err
		}
		calls := Calls{Location: t.Location, Hits: page.Rows, Unreadable: page.Heading.Unreadable, Note: page.Heading.Note, Progress: page.Progress}
		if t.Condition != "" {
			calls.Location += " if " + t.Condition
		}
		return calls, answers.Keep(ctx, s.Answers, p.SessionID, "calls", calls.Location, request.Page, calls)
	})
}
