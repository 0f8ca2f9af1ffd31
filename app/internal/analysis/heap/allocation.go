// Package heap tells the life of a heap block.
package heap

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

// Tell tells the life of the heap memory that a pointer points into, up to the session's moment.
func Tell(ctx context.Context, s *analysis.Desk, request analysis.ExpressionRequest) (Allocation, error) {
	expression, err := session.Line("expression", request.Expression)
	if err != nil {
		return Allocation{}, err
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (Allocation, error) {
		skipped, err := request.Offset()
		if err != nil {
			return Allocation{}, err
		}
		life, err := pageOfLife(ctx, s, p, expression, skipped, 0)
		if err != nil {
			return life, err
		}
		return life, answers.Keep(ctx, s.Answers, p.SessionID, "allocation", expression+" "+life.Pointer, request.Page, life)
	})
}

// eventsPerPage is about as many as fit in a reply.
const eventsPerPage = 20

// pointerHops is how far a pointer is followed back, to learn which allocation it is from.
const pointerHops = 100

// trapBudget is how many calls and returns of the allocator a glance stops at, where there is no log. That takes a few seconds.
const trapBudget = 10_000

// ErrBusy says that a glance gave up.
var ErrBusy = errors.New("the heap is too busy to follow by traps")

// Glance returns the first page of what Tell does, unless that is slow.
func Glance(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, expression string) (Allocation, error) {
	return pageOfLife(ctx, s, p, expression, 0, trapBudget)
}

func pageOfLife(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, expression string, skipped, traps int) (Allocation, error) {
	return answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "allocation", p.Terms(expression, skipped)), func() (Allocation, error) {
		b := &biography{follower: follower{desk: s, now: p, traps: traps}}
		err := s.DriveFrom(ctx, p, func(r *analysis.Probe) error { return b.begin(r, expression) })
		if err == nil && b.home == "" {
			err = b.run(ctx)
		}
		if b.events = b.kept(); ctx.Err() != nil && b.total > 0 {
			return b.cutShort(expression), nil
		}
		if err == nil && b.traceable && slices.ContainsFunc(b.events, func(e event) bool { return e.kind == Reused }) {
			var c *origin.Chain
			c, err = origin.TraceBack(ctx, s, p, expression, pointerHops)
			b.since, b.fromAllocator, err = c.Reached, c.End.Reason == "allocated", cmp.Or(err, ctx.Err())
		}
		if err != nil {
			return Allocation{}, err
		}
		return b.result(ctx, expression, skipped)
	})
}

// biography puts the life of some heap memory in words.
type biography struct {
	follower
	home          string        // where the pointer points, if that is known not to be the heap
	traceable     bool          // the pointer is a variable, which can be followed back
	since         moment.Moment // it has existed at least since then
	fromAllocator bool          // which is when the allocator returned it
}

func (b *biography) begin(r *analysis.Probe, expression string) error {
	value, err := r.Locate(r.Ctx, expression)
	if err != nil {
		return err
	} else if value.OptimizedOut {
		return fault.New(fault.Invalid, "%s is optimised out here.", expression).Then("Give the address itself, or ask in another frame.")
	}
	if b.pointer, err = r.PointedTo(r.Ctx, expression); err != nil {
		return err
	}
	b.traceable = value.Size == 8 && value.Number == b.pointer && value.Address != 0
	if b.home, err = homeOf(r, b.pointer); err != nil || b.home != "" {
		return err
	}
	if err = b.findAllocators(r); err == nil && len(b.allocators) == 0 {
		return fault.New(fault.Invalid, "This program has no malloc at this moment, so it has no heap that can be followed.").
			Then("If it has only just started, go further in. For Go, whose memory is never freed in use, call value_origin.")
	}
	return err
}

// homeOf says what an address is, if it is plainly not in the heap.
func homeOf(r *analysis.Probe, address uint64) (string, error) {
	if address < analysis.NullPage {
		return "it is null, or a small offset from null", nil
	} else if !analysis.IsPlausible(address) {
		return "it is not a valid address at all", nil
	}
	if name, err := r.GlobalAt(r.Ctx, address); name != "" || err != nil {
		return "it points to the global " + view.Shorten(name, 200), err
	}
	level, err := r.OwnerOf(r.Ctx, address)
	if err != nil || level < 0 {
		return "", err
	}
	call, err := r.CallAt(r.Ctx, level, false)
	return "it points into the stack of " + call.Place().String(), err
}

// result describes a page of the events, counted from the latest, and those that the summary cites.
func (b *biography) result(ctx context.Context, expression string, skipped int) (Allocation, error) {
	fate := b.fate()
	end := max(0, len(b.events)-skipped)
	page := b.events[max(0, end-eventsPerPage):end]
	var visits []event
	for i, e := range b.events {
		if (end-len(page) <= i && i < end) || slices.Contains(fate.cited, i) {
			visits = append(visits, e)
		}
	}
	if b.overrun != nil {
		visits = append(visits, *b.overrun)
	}
	described, err := b.describe(ctx, visits)
	life := Allocation{Expression: expression, Pointer: view.Hex(b.pointer), State: fate.state, Dangling: fate.dangling, Total: b.total}
	if life.Summary = b.summary(fate, described); len(b.events) > 0 {
		life.Block = &Block{Address: view.Hex(b.start), Size: b.size, Offset: b.pointer - b.start}
	}
	for _, e := range slices.Backward(page) {
		life.Events = append(life.Events, described[e])
	}
	life.Events = view.Fit(life.Events, view.Budget-len(life.Summary))
	slices.Reverse(life.Events)
	life.More = view.MoreAfter(skipped+len(life.Events), len(life.Events) < end)
	return life, err
}
