// Package heap tells the life of a heap block.
package heap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
		life, err := LifeOf(ctx, s, p, expression)
		if err != nil {
			return life, err
		}
		slices.Reverse(life.Events) // the first page is the latest
		if life.Events, life.More, err = analysis.PageBeside(life.Events, request.Page, life.Summary); err != nil {
			return life, err
		}
		slices.Reverse(life.Events)
		return life, answers.Keep(ctx, s.Answers, p.SessionID, "allocation", expression+" "+life.Pointer, request.Page, life)
	})
}

// pointerHops is how far a pointer is followed back, to learn which allocation it is from.
const pointerHops = 100

func LifeOf(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, expression string) (Allocation, error) {
	return answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "allocation", p.Terms(expression, 0)), func() (Allocation, error) {
		h := &heap{now: p.At}
		b := &biography{heap: h}
		err := s.DriveFrom(ctx, p, func(r *analysis.Probe) error { return b.begin(r, expression) })
		if err == nil && b.home == "" {
			err = followHeap(ctx, s, p.Target, h)
		}
		if err == nil && b.traceable && slices.ContainsFunc(h.events, func(e HeapEvent) bool { return e.Event == Reused }) {
			var c *origin.Chain
			c, err = origin.TraceBack(ctx, s, p, expression, pointerHops)
			b.since, b.fromAllocator, err = c.Reached, c.End.Reason == "allocated", cmp.Or(err, ctx.Err())
		}
		return b.result(expression), err
	})
}

// biography puts the life of some heap memory in words.
type biography struct {
	*heap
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
	return b.findAllocator(r)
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

func (b *biography) result(expression string) Allocation {
	life := Allocation{Expression: expression, Pointer: view.Hex(b.pointer), Events: append([]HeapEvent{}, b.events...), Total: b.total}
	if len(b.events) == 0 {
		life.State, life.Summary = "not-heap", life.Pointer+" "+b.describeStray()
		return life
	}
	life.Block = &Block{Address: view.Hex(b.start), Size: b.size, Offset: b.pointer - b.start}
	life.State, life.Summary = b.describeBlock()
	life.Dangling = b.firstFreeSince() >= 0 && life.State == "reused" || life.State == "freed" || life.State == "double-freed"
	life.Summary = fmt.Sprintf("%s is at offset %d of a %d-byte block%s", life.Pointer, life.Block.Offset, b.size, life.Summary)
	if b.overrun != nil {
		life.Summary += " It also " + b.describeStray()
	}
	return life
}

func (b *biography) describeStray() string {
	if e := b.overrun; e != nil {
		start, _ := strconv.ParseUint(e.Address, 0, 64) // it was made from one
		return fmt.Sprintf("is %d bytes past the end of a %d-byte block, allocated by %s.", b.pointer-start-e.Size, e.Size, e.Cite())
	}
	return "is in no block from malloc or new: " + cmp.Or(b.home, "none has contained it so far") + ". value_origin says where it came from."
}

// describeBlock returns the state, and the rest of a sentence that has named the block.
func (b *biography) describeBlock() (state, text string) {
	last := len(b.events) - 1
	latest, born := b.events[last], b.latest(last, allocated, Reused)
	switch stale := b.firstFreeSince(); {
	case stale >= 0 && stale < born:
		return "reused", fmt.Sprintf(", but the pointer dangles: it is from before that memory was freed by %s, and then reused by %s. The freed block was allocated by %s.",
			b.cite(stale), b.cite(born), b.cite(b.latest(stale, allocated, Reused)))
	case latest.Event == freedAgain:
		return "double-freed", fmt.Sprintf(" that was freed twice: first by %s, then again by %s. It was allocated by %s.", b.cite(b.latest(last, freed)), b.cite(last), b.cite(born))
	case latest.Event == freed && b.freeing:
		return "live", fmt.Sprintf(" that is being freed now, for the first time, by %s. It was allocated by %s.", b.cite(last), b.cite(born))
	case latest.Event == freed && born >= 0 && b.events[born].Event == Reused && !b.fromAllocator:
		return "freed", fmt.Sprintf(" that was allocated by %s and freed by %s, so the pointer dangles. Other blocks were there before, and it may be from one of those: see events.", b.cite(born), b.cite(last))
	case latest.Event == freed:
		return "freed", fmt.Sprintf(" that was freed by %s and has not been reused, so the pointer dangles. It was allocated by %s.", b.cite(last), b.cite(born))
	case born >= 0 && b.events[born].Event == Reused && !b.fromAllocator:
		return "reused", fmt.Sprintf(". That memory was freed by %s, then reused by %s. If the pointer is from the earlier allocation, by %s, it dangles.",
			b.cite(born-1), b.cite(born), b.cite(b.latest(born-1, allocated, Reused)))
	}
	return "live", fmt.Sprintf(" that was allocated by %s and has not been freed since.", b.cite(born))
}

// firstFreeSince returns the first free that the pointer is known to have outlived, or -1.
func (b *biography) firstFreeSince() int {
	return slices.IndexFunc(b.events, func(e HeapEvent) bool {
		at, _ := moment.Parse(e.Moment) // it was made from one
		return e.Event == freed && !b.since.IsZero() && b.since.Before(at)
	})
}

// latest returns the last event of one of the kinds, up to an index, or -1.
func (b *biography) latest(upTo int, kinds ...string) int {
	for upTo >= 0 && !slices.Contains(kinds, b.events[upTo].Event) {
		upTo--
	}
	return upTo
}

func (b *biography) cite(index int) string {
	if index < 0 {
		return "a call too early to be kept"
	}
	return b.events[index].Cite()
}

// Cite names the line and its callers, because the line is often in a destructor or a wrapper.
func (e HeapEvent) Cite() string {
	const callers = 2
	own := slices.DeleteFunc(slices.Clone(e.Stack), func(f analysis.StackFrame) bool { return !f.User })
	var places []string
	for _, frame := range own[min(1, len(own)):min(1+callers, len(own))] {
		places = append(places, frame.String())
	}
	if len(places) == 0 {
		return analysis.Quote(e.Site)
	}
	return fmt.Sprintf("%s (called from %s)", analysis.Quote(e.Site), strings.Join(places, ", from "))
}
