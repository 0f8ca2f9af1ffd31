package track

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// checkedPointers is how many of a chain's loads through pointers are checked. Each costs a search or a chain of its own.
	checkedPointers = 3
	pointerHops     = 30
	// A stack is taken to reach so far below and above its pointer.
	belowStack, aboveStack = 1 << 16, 1 << 20
	// ownWrites is how many writes to the start of a block are searched for the allocator's.
	ownWrites = 16
)

// Escape is a pointer to a variable that outlived its call.
type Escape struct {
	Pointer Use
	Frame   Frame
	Taken   *Hop // the statement that took the address
	Stored  *Hop // the one that put the pointer where it would last, or else the last to pass it on
}

// Release is the freeing of a block between the write and the read of a value in it.
type Release struct {
	Pointer Use
	Step    *Step
}

// IsOnStack reports whether an address is in the stack of a step's thread.
func IsOnStack(address uint64, step *Step) bool {
	return address-step.sp()+belowStack < belowStack+aboveStack
}

// noteNarrowing looks at whether an instruction of the user's made a wider number than the chain has kept of it.
func (h *Hop) noteNarrowing(kept Use, w *Write, in x86.Instruction, source x86.Source) {
	if owner := w.owner; !owner.Users || owner.InLibrary() || h.Narrowed != nil || kept.Partial || kept.Bits != x86.AllBits || len(in.Operands) == 0 {
		return
	}
	wide, state := Whole(in.Operands[0].Resolve(w.Machine), nil), kept.Reader.Machine
	if source.How == x86.Converted {
		// The processor gives the least integer for a float that does not fit.
		if source.Floating && wide.Kind == x86.General && kept.Size == wide.Size && kept.Number() == 1<<(8*kept.Size-1) {
			h.Narrowed = &Narrowing{Step: w.Step, Wide: Whole(source.From, nil), Kept: kept.Size, Floating: true}
		}
		return
	}
	if wide.Start != kept.Start || wide.Size <= kept.Size || wide.Size > 8 {
		return
	}
	register := wide
	switch stores, loads := wide.Kind == x86.Memory && source.From.Kind == x86.General, source.From.Kind == x86.Memory; {
	case stores:
		register.Location, state = source.From, w.Machine
		register.Size = wide.Size
	case loads && in.Operands[1].Size > kept.Size:
		wide.Location = in.Operands[1].Resolve(w.Machine)
		register.Size = wide.Size
	case source.How != x86.Computed || !slices.Contains([]string{"add", "sub", "imul", "lea", "shl"}, in.Mnemonic):
		return
	}
	if register, _ = register.in(state); register.Kind != x86.General || register.Start != 0 {
		return
	}
	whole, low := x86.MaskOf(register.Size), x86.MaskOf(kept.Size)
	if high := register.Number() &^ (low >> 1); register.Number()&^low != 0 && high != whole&^(low>>1) {
		wide.Value = register.Value
		h.Narrowed = &Narrowing{Step: w.Step, Loser: kept.Reader, Wide: wide, Kept: kept.Size}
	}
}

// noteArithmetic looks at whether an instruction of the user's overflowed.
func (t *Tracker) noteArithmetic(h *Hop, step *Step, in x86.Instruction) error {
	h.bitwise = h.bitwise && slices.Contains([]string{"and", "or", "shl", "shr", "sar", "lea", "add"}, in.Mnemonic)
	if step.owner == nil || !step.owner.Users || step.owner.InLibrary() || h.Overflowed != nil || !in.CanOverflow() {
		return nil
	}
	if step.after == nil && in.Changes != 0 {
		if err := t.complete(step); err != nil || step.after == nil {
			return err
		}
	}
	if overflow := in.Overflowed(step.Machine, cmp.Or(step.after, &step.Machine).Flags); overflow.Signed || overflow.Unsigned {
		h.Overflow, h.Overflowed = overflow, step
	}
	return nil
}

// checkUpdates looks at the hop, if any, that stored the value back into the memory which the chain has just come to.
func (t *Tracker) checkUpdates(c *Chain) error {
	if !t.Threaded || c.Quick || c.Kind != x86.Memory {
		return nil
	}
	for _, hop := range slices.Backward(c.Hops) {
		if hop != c.current && hop.To.Overlap(c.Location).Size > 0 && hop.Step.At.Tid == c.Reader.At.Tid && hop.Stores() {
			return t.checkUpdate(hop, c.Use)
		}
	}
	return nil
}

// checkUpdate looks for another thread's write between the read of some memory and a statement's write of it.
func (t *Tracker) checkUpdate(hop *Hop, old Use) error {
	w, err := t.LastWrite(hop.To, hop.Step)
	if w.IsInstruction() && w.At.Tid != hop.Step.At.Tid && old.Reader.At.Before(w.At) {
		hop.Overwrote = w.Step
	}
	return err
}

// checkLife looks at whether the memory that holds the value was still what it had been at the write, which may be nil.
func (t *Tracker) checkLife(c *Chain, w *Write) error {
	hop := c.Oldest()
	if c.Quick || c.Kind != x86.Memory || (hop != nil && hop.IsGo()) {
		return nil
	}
	if pointer := c.Pointer; pointer != nil {
		c.Pointer = nil
		if err := t.checkPointer(c, *pointer, w); err != nil || c.Ending != Unfinished {
			return err
		}
	} else if reader := c.Reader.owner; hop != nil && reader != nil && reader.Users && !reader.InLibrary() && c.pointers < checkedPointers {
		in, err := t.Instruction(c.Reader.At)
		operand, found := in.Load(c.Location, c.Reader.Machine)
		base := x86.Location{Kind: x86.General, Register: operand.Base, Size: 8}
		if err == nil && found && operand.Base >= 0 && !operand.ThreadLocal && !c.Reader.IsStackBase(base) {
			pointer, _ := Whole(base, nil).in(c.Reader.Machine)
			err = t.checkPointer(c, Use{pointer, c.Reader}, w)
		}
		if err != nil || c.Ending != Unfinished {
			return err
		}
	}
	return t.checkInitialized(c, w)
}

// checkPointer looks at whether the pointer through which a chain's value was read led to a returned frame or a freed block.
func (t *Tracker) checkPointer(c *Chain, pointer Use, w *Write) (err error) {
	if !t.HasLog() {
		return nil
	} else if c.pointers++; IsOnStack(c.Start, c.Reader) {
		if c.Escape, err = t.escapeOf(pointer, c.Start); c.Escape != nil {
			c.Ending = Dangling
		}
	} else if c.Release == nil && w != nil {
		c.Release, err = t.releaseOf(pointer, w)
	}
	return err
}

func (t *Tracker) escapeOf(pointer Use, address uint64) (*Escape, error) {
	way := &Chain{Use: pointer, MaxHops: pointerHops, Quick: true, Prefer: func(hop *Hop) (int, error) {
		return slices.IndexFunc(hop.Operands, func(o Operand) bool { return o.Size == 8 && o.Value != nil && address-o.Number() < belowStack }), nil
	}}
	if err := t.Follow(way); err != nil || way.Oldest() == nil || (way.Ending != Address && way.Ending != Constant) || !IsOnStack(address, way.Reader) {
		return nil, err
	}
	exit, err := t.exitAbove(address, way.Reader, pointer.Reader)
	if exit == nil || err != nil {
		return nil, err
	}
	frame, err := t.FrameAt(way.Reader.At, address)
	if err != nil || frame.Slot == 0 {
		return nil, err
	}
	if in, err := t.Instruction(exit.At); err != nil || exit.Range.Start < frame.Slot || (in.Flow == x86.Return && exit.Range.Start != frame.Slot) {
		return nil, err // another stack's, close by
	}
	escape := &Escape{Pointer: pointer, Frame: frame, Taken: way.Oldest(), Stored: way.Hops[0]}
	for _, hop := range way.Hops {
		if hop.To.Kind == x86.Memory && (!IsOnStack(hop.To.Start, hop.Step) || hop.To.Start > frame.Slot) {
			escape.Stored = hop
		}
	}
	return escape, nil
}

// exitAbove returns the first time between two steps that the first one's thread gave up a stack slot above an address.
func (t *Tracker) exitAbove(address uint64, from, until *Step) (*timeline.Record, error) {
	q := timeline.Query{Watch: timeline.Leaves, Ranges: []timeline.Range{timeline.Bytes(address, aboveStack)}, From: from.At, Until: until.At}
	return timeline.First(t, q, func(r *timeline.Record) bool { return r.At.Tid == from.At.Tid && r.Range.Start >= from.sp() })
}

// releaseOf goes by the list pointer that free leaves at the start of a block.
func (t *Tracker) releaseOf(pointer Use, w *Write) (*Release, error) {
	var others []*timeline.Record
	seen := 0
	q := timeline.Query{Watch: timeline.Writes, Ranges: []timeline.Range{timeline.Bytes(pointer.Number(), 8)}, From: w.At, Until: pointer.Reader.At}
	err := t.Backward(q, func(r *timeline.Record) error {
		if r.Kind == timeline.Write && r.At.Tid != 0 && !slices.ContainsFunc(others, func(o *timeline.Record) bool { return o.At.PC == r.At.PC }) {
			others = append(others, r.Clone())
		}
		if seen++; seen == ownWrites {
			return timeline.Done
		}
		return nil
	})
	for _, r := range others {
		if _, users, err := t.StatementAt(r.At); err != nil {
			return nil, err
		} else if users {
			continue
		}
		step, err := t.Anchor(r.At)
		if err != nil {
			return nil, err
		}
		if owner, err := t.OwnerOf(step); err != nil || owner.Role == Freeing {
			return &Release{pointer, step}, err
		}
	}
	return nil, err
}

// checkInitialized ends a chain at a local variable whose last write, which may be nil, is older than its call.
func (t *Tracker) checkInitialized(c *Chain, w *Write) error {
	const redZone = 128
	if c.Start-(c.Reader.Regs[rsp.RSP]-redZone) > aboveStack {
		return nil
	}
	switch {
	case w == nil || w.Kind == timeline.Mapped:
	case w.At.Tid != c.Reader.At.Tid || w.IsEvent() || (w.record == nil && !w.returned):
		return nil
	case w.record != nil && t.HasLog():
		if exit, err := t.exitAbove(c.Start, w.Step, c.Reader); exit == nil || err != nil {
			return err
		}
	}
	frame, err := t.FrameAt(c.Reader.At, c.Start)
	if err != nil || frame.Slot == 0 {
		return err
	}
	call, err := timeline.LastWrite(t, timeline.Bytes(frame.Slot, 8), c.Reader.At)
	if call == nil || call.Kind != timeline.Write || err != nil {
		return err
	}
	older := w == nil || w.At.Before(call.At)
	if !older && !call.At.Before(w.At) { // with no clock, the moments within a tick have no order
		var earlier *timeline.Record
		earlier, err = timeline.LastWrite(t, c.Range(), call.At)
		older = earlier != nil && earlier.At.Same(w.At)
	}
	if older {
		c.Ending, c.Frame = Uninitialized, frame
	}
	return err
}
