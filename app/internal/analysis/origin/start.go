package origin

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// maxTracked is the most bytes of a value whose last write is searched for. Traps can watch so many at any alignment.
const maxTracked = 24

// expressionEntry starts a chain at an expression's value.
func expressionEntry(p analysis.Standpoint, expression string) *entry {
	return &entry{
		target: p.Target,
		arrive: func(r *analysis.Probe) error { return r.Seek(p.At) },
		locate: func(l *leg) (err error) {
			l.Expression = expression
			if l.way.Reader, err = l.t.Anchor(p.At); err != nil {
				return err
			}
			if _, err := l.r.Select(l.r.Ctx, p.Selection); err != nil {
				return err
			}
			return l.begin(p.Selection.Tid)
		},
	}
}

// begin finds where the expression's value is.
func (l *leg) begin(tid int) error {
	value, err := l.r.Locate(l.r.Ctx, l.Expression)
	if err != nil {
		return l.endIfBuiltOnOptimizedOut(err)
	}
	l.Value = view.Shorten(value.Value, 300)
	l.shown, _, _ = strings.Cut(l.Value, " <error: ")
	l.size = value.Size
	register, inRegister := x86.Register(value.Register)
	switch {
	case value.Address != 0 && !value.OptimizedOut:
		return l.beginInMemory(value)
	case value.OptimizedOut:
		l.endOptimizedOut(l.Expression, value)
	case inRegister && tid != l.r.Stop().Tid:
		return fault.New(fault.Invalid, "%s is in a register of a thread that is not the running one.", l.Expression).
			Then("Go to a moment of that thread first.")
	case inRegister:
		register.Size = min(value.Size, register.Size, 8)
		l.way.Item = track.Whole(register, binary.LittleEndian.AppendUint64(nil, value.Number)[:register.Size])
	case slices.ContainsFunc(analysis.Mentioned(l.Expression), func(m analysis.Mention) bool { return m.Expression == l.Expression }):
		l.endOptimizedOut(l.Expression, value) // though the debug info says how to work out its value
	default:
		return fault.New(fault.Invalid, "%s (%s) is not stored anywhere here: gdb computes it.", l.Expression, l.Value).
			Then("Ask about one of the variables or members that it is made from.")
	}
	return nil
}

func (c *Chain) endOptimizedOut(name string, value replay.Value) {
	c.Value = cmp.Or(c.Value, "<optimized out>")
	c.End = ChainEnd{Reason: "optimized-out", Description: fmt.Sprintf(
		"The compiler kept no copy of %s (of type %s) here. Ask about it in the caller's frame or earlier in the function, or about what it was computed from.",
		name, view.Shorten(value.Type, 200))}
}

// endIfBuiltOnOptimizedOut explains why gdb failed on p->x or v[0], if p or v is the reason.
func (l *leg) endIfBuiltOnOptimizedOut(failure error) error {
	parts := analysis.Mentioned(l.Expression)
	if len(parts) == 0 || l.r.Ctx.Err() != nil {
		return failure
	}
	value, err := l.r.Locate(l.r.Ctx, parts[0].Expression)
	if err != nil || !value.OptimizedOut {
		return failure
	}
	l.endOptimizedOut(parts[0].Expression, value)
	return nil
}

// beginInMemory picks the bytes to follow, and says so if they are not the whole value.
func (l *leg) beginInMemory(value replay.Value) error {
	part, err := l.r.TellingPart(l.r.Ctx, l.Expression)
	if err != nil {
		return err
	}
	item := track.Whole(x86.Location{Kind: x86.Memory, Start: value.Address, Size: value.Size}, nil)
	switch l.source = l.Expression; {
	case part.Bits > 0:
		item.Start, item.Size, item.Bits = part.Address, min(part.Size, 8), (1<<part.Bits-1)<<part.FirstBit
	case part.Size > 0:
		item.Start, item.Size, l.Followed = part.Address, min(part.Size, maxTracked), part.Label
		l.shown, l.size = "", item.Size
	case value.Size == 0:
		return fault.New(fault.Invalid, "%s has no size.", l.Expression).Then("Ask about one element of it.")
	case value.Size > maxTracked:
		item.Size, item.Partial, l.Followed = maxTracked, true, fmt.Sprintf("the last write to its first %d bytes", maxTracked)
	case !value.Scalar && value.Size > 8:
		l.Followed = "the part of it that was written last"
	}
	if item.Value, err = l.r.Read(item.Start, item.Size); err != nil {
		return err
	} else if len(item.Value) < item.Size {
		return fault.New(fault.Invalid, "%s is at %#x, where no memory is mapped.", l.Expression, item.Start).
			Then("Ask about the pointer that leads to it.")
	}
	l.way.Item = item
	return l.findPointer()
}

// findPointer notes the pointer through which the expression reaches the value, so that it is checked as one in the code would be.
func (l *leg) findPointer() error {
	var holders []string
	for _, m := range slices.Backward(analysis.Mentioned(l.Expression)) {
		if m.Expression != strings.TrimSpace(l.Expression) {
			holders = append(holders, m.Expression)
		}
	}
	if len(holders) == 0 || l.brief {
		return nil
	}
	values, err := l.r.LocateEach(l.r.Ctx, holders)
	for _, v := range values {
		if v == nil || !v.Pointer || l.way.Start-v.Number >= analysis.NullPage {
			continue
		}
		at, inRegister := x86.Register(v.Register)
		if v.Address != 0 {
			at = x86.Location{Kind: x86.Memory, Start: v.Address, Size: 8}
		} else if !inRegister || l.way.Reader.Regs[at.Register] != v.Number {
			continue
		}
		l.way.Pointer = &track.Use{Item: track.Whole(at, binary.LittleEndian.AppendUint64(nil, v.Number)), Reader: l.way.Reader}
		break
	}
	return err
}
