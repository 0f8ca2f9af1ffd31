package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

// Allocation tells the life of the heap memory that a pointer points into, up to the session's moment.
func (s *Service) Allocation(ctx context.Context, request ExpressionRequest) (Allocation, error) {
	expression, err := session.Line("expression", request.Expression)
	if err != nil {
		return Allocation{}, err
	}
	return fromSession(ctx, s, request.Ref, request.FrameNum, func(ctx context.Context, p standpoint) (Allocation, error) {
		life, err := s.allocation(ctx, p, expression)
		if err != nil {
			return life, err
		}
		slices.Reverse(life.Events) // the first page is the latest
		if life.Events, life.More, err = view.PageOf(life.Events, request.Page); err != nil {
			return life, err
		}
		slices.Reverse(life.Events)
		return life, keep(ctx, s, p.sessionID, "allocation", expression+" "+life.Pointer, request.Page, life)
	})
}

func (s *Service) allocation(ctx context.Context, p standpoint, expression string) (Allocation, error) {
	return recall(ctx, s, ask(p.trace.ID, "allocation", p.terms(expression, 0)), func() (Allocation, error) {
		h := &heap{now: p.at}
		if err := s.driveFrom(ctx, p, func(r *probe) error { return h.begin(r, expression) }); err != nil {
			return Allocation{}, err
		}
		err := s.followHeap(ctx, p.target, h)
		return h.result(expression), err
	})
}

func (h *heap) begin(r *probe, expression string) error {
	value, err := r.Locate(r.ctx, expression)
	switch {
	case err != nil:
		return err
	case value.OptimizedOut:
		return fault.New(fault.Invalid, "%s is optimised out here.", expression).Then("Give the address itself, or ask in another frame.")
	case value.Scalar || isSmartPointer(value):
		h.pointer = value.Number
	case value.Address != 0:
		h.pointer = value.Address // an object, or a reference to one
	default:
		return fault.New(fault.Invalid, "%s is not a pointer.", expression)
	}
	return h.findAllocator(r)
}

func isSmartPointer(value replay.Value) bool {
	return value.Size <= 16 && (strings.Contains(value.Type, "_ptr<") || strings.Contains(value.Type, "Box<"))
}

func (h *heap) result(expression string) Allocation {
	life := Allocation{Expression: expression, Pointer: view.Hex(h.pointer), Events: append([]HeapEvent{}, h.events...), Total: h.total}
	n := len(h.events)
	if n == 0 {
		life.State = "not-heap"
		life.Summary = fmt.Sprintf("No block from malloc or new has contained %s. It is null, points to the stack or a global, "+
			"lies past the end of its block, or is garbage: value_origin says where it came from.", life.Pointer)
		return life
	}
	life.Block = &Block{Address: view.Hex(h.start), Size: h.size, Offset: h.pointer - h.start}
	at := func(back int) string {
		event := h.events[max(0, n-back)]
		if event.Source == "" {
			return event.Place.String()
		}
		return fmt.Sprintf("%s (`%s`)", event.Place, view.Shorten(event.Source, 120))
	}
	block := fmt.Sprintf("%s is at offset %d of a %d-byte block", life.Pointer, life.Block.Offset, h.size)
	switch h.events[n-1].Event {
	case freedAgain:
		life.State, life.Summary = "double-freed", fmt.Sprintf("%s that was freed twice: first by %s, then again by %s. It was allocated by %s.", block, at(2), at(1), at(3))
	case freed:
		life.State, life.Summary = "freed", fmt.Sprintf("%s that was freed by %s and has not been reused, so the pointer dangles. It was allocated by %s.", block, at(1), at(2))
	case reused:
		life.State, life.Summary = "reused", fmt.Sprintf("%s. That memory was freed by %s, then reused by %s. "+
			"If the pointer is from the earlier allocation, by %s, it dangles.", block, at(2), at(1), at(3))
	default:
		life.State, life.Summary = "live", fmt.Sprintf("%s that was allocated by %s and has never been freed.", block, at(1))
	}
	return life
}
