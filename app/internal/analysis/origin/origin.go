// Package origin follows a value back to where it was made.
//
// Package track does the following within one process. This one starts it, takes it from
// process to process, and gives names and words to what it found.
package origin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// Unless the caller says, a chain has at most so many hops that do something to the value, and so many in all.
	usualDeeds, usualHops = 20, 200
	mostHops              = 2000
)

// OriginRequest asks where a value came from.
type OriginRequest struct {
	analysis.ExpressionRequest
	Depth int `json:"depth,omitempty" min:"0" jsonschema:"The most hops to follow, with none folded. Default: 20, not counting those that only pass the value along, which are folded."`
}

// finding is an answer before it has its summary and its next call.
type finding struct {
	Origin
	Resume *Question // where a chain that was cut short goes on

	comparison *view.Call // with a run that went right, which depends on what the library holds today
}

// Find follows a value back to where it was made.
func Find(ctx context.Context, s *analysis.Desk, request OriginRequest) (Origin, error) {
	expression, err := session.Line("expression", request.Expression)
	if err != nil {
		return Origin{}, err
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (Origin, error) {
		found, err := answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "value_origin", p.Terms(expression, request.Depth)), func() (finding, error) {
			c := newChain(s, request.Depth)
			err := c.pursue(ctx, expressionEntry(p, expression))
			return c.finding, err
		})
		if err != nil {
			return Origin{}, err
		}
		origin := found.word(p.SessionID, found.opening(), "last written")
		if err := origin.page(request.Page, 0); err != nil {
			return origin, err
		}
		return origin, answers.Keep(ctx, s.Answers, p.SessionID, "value_origin", expression+" "+p.At.String(), request.Page, origin)
	})
}

// page keeps the hops that fit beside the rest of a reply, which has so many bytes more.
func (o *Origin) page(page view.Page, more int) (err error) {
	hops := o.Hops
	o.Hops = nil
	rest, _ := view.Marshal(o) // only text and numbers
	o.Hops, o.More, err = analysis.PageBeside(hops, page, fmt.Sprintf("%s%*s", rest, more, ""))
	return err
}

// TraceBack follows a value for another analysis, which wants only where and why the chain ends.
func TraceBack(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, expression string, depth int) (*Chain, error) {
	c := newChain(s, depth)
	c.brief = true
	return c, c.pursue(ctx, expressionEntry(p, expression))
}

func newChain(s *analysis.Desk, depth int) *Chain {
	return &Chain{finding: finding{Origin: Origin{Hops: []Hop{}}}, desk: s, depth: min(cmp.Or(depth, usualHops), mostHops), folds: depth == 0}
}
