package origin

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// begin finds where the expression's value is.
func (c *Chain) begin(r *analysis.Probe, tid int) error {
	value, err := r.Locate(r.Ctx, c.Expression)
	if err != nil {
		return c.endIfBuiltOnOptimizedOut(r, err)
	}
	c.Value = view.Shorten(value.Value, 300)
	c.shown, c.size = c.Value, value.Size
	register, inRegister := x86.Register(value.Register)
	switch {
	case value.Address != 0 && !value.OptimizedOut:
		return c.beginInMemory(r, value)
	case value.OptimizedOut:
		c.endOptimizedOut(c.Expression, value)
	case inRegister && tid != r.Stop().Tid:
		return fault.New(fault.Invalid, "%s is in a register of a thread that is not the running one.", c.Expression).
			Then("Go to a moment of that thread first.")
	case inRegister:
		c.at = register
		c.at.Size = min(value.Size, register.Size, 8)
		c.bytes = binary.LittleEndian.AppendUint64(nil, value.Number)[:c.at.Size]
	case slices.ContainsFunc(analysis.Mentioned(c.Expression), func(m analysis.Mention) bool { return m.Expression == c.Expression }):
		c.endOptimizedOut(c.Expression, value) // though the debug info says how to work out its value
	default:
		return fault.New(fault.Invalid, "%s (%s) is not stored anywhere here: gdb computes it.", c.Expression, c.Value).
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
func (c *Chain) endIfBuiltOnOptimizedOut(r *analysis.Probe, failure error) error {
	parts := analysis.Mentioned(c.Expression)
	if len(parts) == 0 || r.Ctx.Err() != nil {
		return failure
	}
	value, err := r.Locate(r.Ctx, parts[0].Expression)
	if err != nil || !value.OptimizedOut {
		return failure
	}
	c.endOptimizedOut(parts[0].Expression, value)
	return nil
}

// beginInMemory picks the bytes to follow, and says so if they are not the whole value.
func (c *Chain) beginInMemory(r *analysis.Probe, value replay.Value) error {
	part, err := r.TellingPart(r.Ctx, c.Expression)
	if err != nil {
		return err
	}
	c.at, c.source = x86.Location{Kind: x86.Memory, Start: value.Address, Size: value.Size}, c.Expression
	switch {
	case part.Bits > 0:
		c.at.Start, c.at.Size, c.size, c.mask = part.Address, part.Size, part.Size, analysis.MaskOf(part)
	case part.Size > 0:
		c.at.Start, c.at.Size, c.size, c.Followed = part.Address, part.Size, 0, part.Label
	case value.Size == 0:
		return fault.New(fault.Invalid, "%s has no size.", c.Expression).Then("Ask about one element of it.")
	case value.Size > maxTracked:
		c.at.Size, c.Followed = maxTracked, fmt.Sprintf("the last write to its first %d bytes", maxTracked)
	case !value.Scalar && value.Size > 8:
		c.Followed = "the part of it that was written last"
	}
	if c.bytes, err = r.Read(c.at.Start, c.at.Size); err == nil && len(c.bytes) < c.at.Size {
		return fault.New(fault.Invalid, "%s is at %#x, where no memory is mapped.", c.Expression, c.at.Start).
			Then("Ask about the pointer that leads to it.")
	}
	return err
}
