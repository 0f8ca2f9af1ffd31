// Package history lists the writes to some memory.
package history

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
)

// HistoryRequest asks for the writes to some memory.
type HistoryRequest struct {
	analysis.ExpressionRequest
	Condition    string `json:"condition,omitempty" jsonschema:"List only the writes for which this is true. It has old, new and thread, as in new < 0 or new != old + 1 && thread == 2."`
	NewestFirst  bool   `json:"newest_first,omitempty" jsonschema:"Begin with the last write."`
	Reads        bool   `json:"reads,omitempty" jsonschema:"Also list the reads."`
	Limit        int    `json:"limit,omitempty" default:"50" min:"1" jsonschema:"The most writes in one reply."`
	WholeProcess bool   `json:"whole_process,omitempty" jsonschema:"For a variable on the stack, also list what other calls wrote to the same address."`
}

// terms is what decides the answer.
type terms struct {
	At                    string
	Selection             replay.Selection
	Expression, Condition string
	Reads, WholeProcess   bool
}

// List lists every write to the memory that an expression names.
func List(ctx context.Context, s *analysis.Desk, request HistoryRequest) (History, error) {
	expression, err := session.Line("expression", request.Expression)
	if err != nil {
		return History{}, err
	}
	condition, err := session.Condition(withoutDollars(request.Condition))
	if err != nil {
		return History{}, err
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (History, error) {
		t := terms{p.At.String(), p.Selection, expression, condition, request.Reads, request.WholeProcess}
		page, err := answers.List(ctx, s.Answers, answers.Ask(p.Trace.ID, "value_history", t),
			answers.PageTerms{Page: request.Page, Limit: request.Limit, NewestFirst: request.NewestFirst},
			func() answers.Lister[access, Write, heading] { return &lister{terms: t, desk: s, now: p} })
		if err != nil {
			return History{}, err
		}
		history := History{
			Expression: expression, Condition: condition, Address: page.Heading.Address, Span: page.Heading.Span, NewestFirst: request.NewestFirst,
			Writes: page.Rows, Unreadable: page.Heading.Unreadable, Progress: page.Progress,
		}
		return history, answers.Keep(ctx, s.Answers, p.SessionID, "value_history", history.subject(), request.Page, history)
	})
}
