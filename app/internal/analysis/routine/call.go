package routine

import (
	"encoding/binary"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// Call is one call of a function. While it runs, no other has its return address in the same place.
// One with no Slot stands for any call.
type Call struct {
	*Function
	Slot uint64 // of its return address
	// Top is the end of a goroutine's stack, or an address that may be just above a thread's.
	// Go moves its stacks, so only the slot's distance from the top lasts.
	Top       uint64
	Goroutine uint64 // the address of its structure, or 0
}

// Operations of gdb's agent bytecode.
const (
	opAdd      = 0x02
	opSubtract = 0x03
	opMultiply = 0x04
	opEqual    = 0x13
	opLoad     = 0x1a
	opConstant = 0x25
)

// stackTop is where a goroutine's structure has the end of its stack.
const stackTop = 8

func constant(p timeline.Program, value uint64) timeline.Program {
	return binary.BigEndian.AppendUint64(append(slices.Clip(p), opConstant), value)
}

// Only returns the start of a program for a site at one of the function's instructions, which passes over other calls.
func (c Call) Only(address uint64) timeline.Program {
	if c.Slot == 0 {
		return nil
	}
	switch base, offset, known := c.ReturnSlot(address); {
	case c.Goroutine != 0:
		distance := append(timeline.Program{}.Word(analysis.GoroutineRegister, stackTop).Register(base), opSubtract)
		same := append(constant(distance, c.Top-c.Slot+uint64(offset)), opEqual)
		return timeline.Program{}.Require(rsp.Equals(analysis.GoroutineRegister, c.Goroutine)).Require(rsp.Condition(same))
	case known:
		return timeline.Program{}.Require(rsp.Equals(base, c.Slot-uint64(offset)))
	default: // as in code that realigns its stack through another register
		return timeline.Program{}.Require(rsp.Within(rsp.RSP, c.Slot-analysis.StackReach, analysis.StackReach+1))
	}
}

// Site returns a site for this call's runs of an instruction. That of a fork records what Way needs.
func (c Call) Site(address uint64) timeline.Site {
	site := timeline.Site{Address: address, Program: c.Only(address)}
	in := c.InstructionAt(address)
	if _, direct := in.Target(); in.Flow == x86.Branch || (in.Flow == x86.Jump && !direct) {
		site.Program, site.Values = Destination(site.Program, in), 1
	}
	return site
}

// Destination lengthens a program by one that pushes where a call or a jump leads, or for a branch the flags.
func Destination(p timeline.Program, in x86.Instruction) timeline.Program {
	switch to := in.Operands[0]; {
	case in.Flow == x86.Branch:
		return p.Register(timeline.Flags)
	case to.Kind == x86.General:
		return p.Register(rsp.Register(to.Register))
	case to.Kind == x86.Memory:
		return WordAt(p, to)
	default:
		return constant(p, to.Displacement)
	}
}

// Depth lengthens a program by one that pushes the stack pointer, in the terms that Inner takes.
func (c Call) Depth(p timeline.Program) timeline.Program {
	if c.Goroutine == 0 {
		return p.Register(rsp.RSP)
	}
	return append(p.Word(analysis.GoroutineRegister, stackTop).Register(rsp.RSP), opSubtract)
}

// DepthSite returns a site that records Depth, in any function that runs on this call's goroutine, or in any thread.
func (c Call) DepthSite(address uint64) timeline.Site {
	var only timeline.Program
	if c.Goroutine != 0 {
		only = only.Require(rsp.Equals(analysis.GoroutineRegister, c.Goroutine))
	}
	return timeline.Site{Address: address, Program: c.Depth(only), Values: 1}
}

// Inner returns a call on the same stack, with no function. Its return address is at a Depth, or is about to be pushed there.
func (c Call) Inner(depth uint64, beforePush bool) Call {
	inner := Call{Slot: depth, Top: c.Top, Goroutine: c.Goroutine}
	if c.Goroutine != 0 {
		inner.Slot = c.Top - depth
	}
	if beforePush {
		inner.Slot -= 8
	}
	return inner
}

// WordAt lengthens a program by one that pushes the word at a memory operand.
func WordAt(p timeline.Program, o x86.Operand) timeline.Program {
	return append(AddressOf(p, o), opLoad)
}

// AddressOf lengthens a program by one that pushes the address of a memory operand.
func AddressOf(p timeline.Program, o x86.Operand) timeline.Program {
	p = constant(p, o.Displacement)
	if o.Base >= 0 {
		p = append(p.Register(rsp.Register(o.Base)), opAdd)
	}
	if o.Index >= 0 {
		p = append(constant(p.Register(rsp.Register(o.Index)), o.Scale), opMultiply, opAdd)
	}
	return p
}

// Way returns where the branch or jump that ends a block led, given its site's record. It is nil if that left the function.
func (f *Function) Way(from *flow.Block, hit *timeline.Record) *flow.Block {
	last := from.Last()
	target, direct := last.Target()
	if last.Flow != x86.Jump && (last.Flow != x86.Branch || !last.Taken(hit.Values[0])) {
		target = last.Next()
	} else if !direct {
		target = hit.Values[0]
	}
	return f.BlockAt(target)
}

// Start returns the moment at which a running call reached its Body. It is zero if that was before the timeline began.
func (f Frame) Start(t timeline.Timeline, now moment.Moment) (start moment.Moment, err error) {
	if f.Address == f.Body {
		start = now
	}
	q := timeline.Query{Sites: []timeline.Site{f.Site(f.Body)}, Until: now}
	if block := f.BlockAt(f.Address); f.Goroutine != 0 && f.Body != f.Entry.Start() && (block.Order < f.BlockAt(f.Body).Order || slices.ContainsFunc(block.Code, f.restarts)) {
		hit, err := timeline.First(t, timeline.Query{Sites: q.Sites, From: now, Eager: true}, func(r *timeline.Record) bool { return !r.Unreadable })
		if hit == nil {
			return now, err
		}
		return hit.At, err
	}
	// In optimised code a loop may lead back to the first instruction. Such a hit comes straight after one of these.
	for _, block := range f.Entry.Previous {
		q.Sites = append(q.Sites, f.Site(block.Last().Address))
	}
	if len(q.Sites) == 1 && !start.IsZero() {
		return start, nil
	}
	err = t.Backward(q, func(r *timeline.Record) error {
		switch {
		case r.Unreadable:
		case r.Site > 0 && !start.IsZero() && f.Way(f.BlockAt(r.At.PC), r) == f.Entry:
			start = moment.Moment{}
		case !start.IsZero():
			return timeline.Done
		case r.Site == 0:
			if start = r.At; len(q.Sites) == 1 {
				return timeline.Done
			}
		}
		return nil
	})
	return start, err
}

// restarts reports whether an instruction is the jump with which a Go function starts again on a larger stack.
func (f *Function) restarts(in x86.Instruction) bool {
	target, direct := in.Target()
	return direct && in.Flow == x86.Jump && target == f.Entry.Start()
}
