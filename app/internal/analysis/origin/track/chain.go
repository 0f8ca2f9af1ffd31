package track

import (
	"errors"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/x86"
)

// Ending is why a chain stops.
type Ending int

// The endings. With the last four, the value goes on in another process or outside the recording.
const (
	Unfinished Ending = iota
	Constant
	Literal
	Address // of a variable or a function
	Several // operands, or some that cannot be followed
	Allocated
	Leftover // from the allocator's own use of the memory
	Freed
	Relocated // by the dynamic loader
	Uninitialized
	Dangling // it was read from a frame that had returned
	Bounded
	Lost
	FromProcessor
	FromBuffer // rr's, in place of a system call
	FromSyscall
	FromKernel // the last write is an event
	Unwritten  // since the timeline began
	Elsewhere  // a vfork child wrote it, or another process may have
)

// Chain is a value being followed backwards through one timeline.
type Chain struct {
	Use // where the value is at the oldest point reached
	// Next, if set, is taken for the next write. It serves to go on after Elsewhere.
	Next *timeline.Record
	// Pointer, if set, is the one through which the value was reached at the start.
	Pointer *Use

	MaxHops int
	// MaxDeeds, if set, also bounds the hops that do more than pass the value on.
	MaxDeeds int
	// Prefer chooses among several operands. It may be nil, and returns -1 for none.
	Prefer func(*Hop) (int, error)
	// Quick leaves out the checks for suspects.
	Quick bool
	// KeepFirst makes a hop of the first write even if it is Foreign.
	KeepFirst bool
	// Progress, if set, is told of each new hop.
	Progress func(*Hop)

	Hops   []*Hop
	Ending Ending
	Last   *Write // that the chain ended at, if any
	Frame  Frame  // whose variable is Uninitialized
	Chose  *Step  // the oldest conditional move since the last computation

	// Held is the oldest memory that the user's code read the value from. HeldSince is its last write, or zero.
	Held      Use
	HeldSince moment.Moment
	Supplied  bool // it ends FromKernel in memory that was new

	current *Hop // even if it is not among the hops
	inBulk  bool // the value was last stored together with its neighbours, so that nothing was cut off it

	Escape   *Escape  // if it is Dangling
	Release  *Release // of a block that the value was then read from
	pointers int      // loads that have been checked for those
	overflow *Hop     // the hop past MaxHops
}

// Beyond returns the statement that a Bounded chain would have reached next, or nil.
func (c *Chain) Beyond() *Hop { return c.overflow }

// Current returns the statement that the chain ended in, or nil.
func (c *Chain) Current() *Hop { return c.current }

// IsUnset reports whether the chain ends in memory that the user's code never gave a value.
func (c *Chain) IsUnset() bool {
	switch c.Ending {
	case Unwritten, Uninitialized, Leftover, Relocated:
		return c.Kind == x86.Memory
	case Constant:
		return c.current.Role == Filling
	}
	return c.Supplied
}

// Oldest returns the last hop, or nil.
func (c *Chain) Oldest() *Hop {
	if len(c.Hops) == 0 {
		return nil
	}
	return c.Hops[len(c.Hops)-1]
}

// Follow extends a chain until it ends. On an error, the hops so far stand.
func (t *Tracker) Follow(c *Chain) (err error) {
	for c.Ending = Unfinished; c.Ending == Unfinished && err == nil; {
		err = t.advance(c)
	}
	if errors.Is(err, errTooFar) {
		c.Ending, err = Bounded, nil
	}
	return err
}

// advance goes back by one write.
func (t *Tracker) advance(c *Chain) error {
	var held bool
	if c.Item, held = c.in(c.Reader.Machine); !held {
		c.Ending = Lost
		return nil
	}
	w, err := t.nextWrite(c)
	if c.Last = w; err != nil || c.Ending != Unfinished {
		return err
	}
	if w, err = t.firstByte(c, w); err != nil {
		return err
	}
	c.noteHolder(w)
	if err := t.checkUpdates(c); err != nil {
		return err
	}
	if err := t.checkLife(c, w); err != nil || c.Ending != Unfinished {
		return err
	}
	switch {
	case w == nil:
		c.Ending = Unwritten
	case w.unexplained:
		c.Ending = Lost
	case w.At.Tid == 0:
		c.Ending, c.Next = Elsewhere, w.record
	case c.part(w.Part).Bits == 0: // a neighbour of the bits that matter
		c.Use = Use{c.without(w.Part)[0], w.Step}
	case w.record != nil && !c.isWrittenBy(w):
		c.Ending = Lost
	case w.IsEvent():
		return t.passEvent(c, w)
	default:
		return t.passInstruction(c, w)
	}
	return nil
}

// firstByte takes, of a number that one library call copied piece by piece, its low end and not the piece that came last.
func (t *Tracker) firstByte(c *Chain, w *Write) (*Write, error) {
	if !w.IsInstruction() || c.Kind != x86.Memory || c.Size > 8 || w.Part.Start == c.Start || c.Bits != x86.AllBits {
		return w, nil
	}
	owner, err := t.OwnerOf(w.Step)
	if err != nil || !owner.InLibrary() {
		return w, err
	}
	first, err := t.nearWrite(c.First(1).Location, w.Step, false)
	if err != nil || !first.IsInstruction() || first.within != owner {
		return w, err
	}
	return first, nil
}

// noteHolder takes the last write, which may be nil.
func (c *Chain) noteHolder(w *Write) {
	if reader := c.Reader.owner; c.Kind == x86.Memory && (c.current == nil || (reader != nil && reader.Users && !reader.InLibrary())) {
		if c.Held, c.HeldSince = c.Use, (moment.Moment{}); w != nil {
			c.HeldSince = w.At
		}
	}
	if c.Value == nil && w != nil && w.record != nil && c.Size <= 8 {
		c.Value = bytesOf(w.record.After, c.Size)
	}
}

func (t *Tracker) nextWrite(c *Chain) (*Write, error) {
	if record := c.Next; record != nil {
		c.Next = nil
		return t.writeOf(record, c.Location)
	}
	if c.Kind == x86.Memory {
		switch region, err := t.RegionOf(c.Start); {
		case err != nil:
			return nil, err
		case region == ReadOnly:
			c.Ending = Literal
			return nil, nil
		case region == Shared:
			c.Ending = Elsewhere
			return nil, nil
		}
	}
	if w, err := t.interrupted(c.Item, c.Reader); w != nil || err != nil {
		return w, err
	}
	return t.LastWrite(c.Item, c.Reader)
}

// isWrittenBy checks a write against the value. A record has the first 8 bytes of what was searched for.
func (c *Chain) isWrittenBy(w *Write) bool {
	offset := w.Part.Start - c.Start
	if offset >= 8 {
		return true
	}
	seen := w.Part
	seen.Size = min(seen.Size, int(8-offset))
	return c.part(seen).agrees(w.record.After >> (8 * offset))
}

// passEvent follows memory that the kernel has only moved.
func (t *Tracker) passEvent(c *Chain, w *Write) error {
	c.Item, c.Ending = c.part(w.Part), FromKernel
	old, moved, err := t.MovedFrom(w.At, c.Range())
	if !moved || err != nil {
		return err
	}
	call, err := t.SyscallBefore(w.At)
	if call != nil {
		c.Location, c.Reader, c.Ending = memoryAt(old), call, Unfinished
	}
	return err
}

func (t *Tracker) passInstruction(c *Chain, w *Write) error {
	in, err := t.Instruction(w.At)
	if err != nil {
		return err
	}
	item := c.part(w.Part)
	source := sourceOf(in, item, w.Machine)
	if source.How == x86.Copied {
		if _, agrees := item.copiedFrom(source.From).in(w.Machine); !agrees {
			c.Ending = Lost
			return nil
		}
	}
	if in.Mnemonic == "push" && source.How == x86.Copied && source.From.IsCalleeSaved() { // a function only saves its caller's register
		c.Use = Use{item.copiedFrom(source.From), w.Step}
		return nil
	}
	owner, err := t.ownerOfWrite(w.Step, item)
	if err != nil {
		return err
	} else if owner.Role == Loading && item.Kind == x86.Memory {
		c.Ending = Relocated
		return nil
	}
	later := c.current
	hop := c.hopFor(w.Step, owner, item)
	if hop == nil {
		c.Ending = Bounded
		return nil
	} else if later != nil && later != hop && !item.IsCalleeSaved() {
		later.Handover = w.handover
	}
	if !c.Quick && !c.inBulk {
		hop.noteNarrowing(c.Use, w, in, source)
	}
	if source.How != x86.Copied || item.Kind == x86.Memory {
		c.inBulk = source.How == x86.Copied && writesMoreThan(in, item)
	}
	if c.Use = (Use{item, w.Step}); in.NeedsFlags() {
		c.Chose = w.Step
	}
	if c.Ending = endingIn(owner, item, w.Step); c.Ending != Unfinished {
		hop.From = Use{}
		return nil
	}
	return t.passSource(c, hop, source)
}

func writesMoreThan(in x86.Instruction, item Item) bool {
	return in.Repeated || slices.ContainsFunc(in.Outputs(), func(o x86.Operand) bool { return o.Kind == x86.Memory && o.Size > item.Size })
}

// ownerOfWrite reads the stack afresh where the C library returns a pointer, since its allocator may lie within any library call.
func (t *Tracker) ownerOfWrite(step *Step, item Item) (*Owner, error) {
	const leastPointer = 1 << 16
	if item.Kind == x86.General && item.Register == 0 && item.Size == 8 && item.Number() >= leastPointer && t.InRuntime(step.At.PC) {
		step.owner, step.within = nil, nil
	}
	return t.OwnerOf(step)
}

// hopFor returns the hop that a write belongs to, or nil if there is no room for another.
func (c *Chain) hopFor(step *Step, owner *Owner, item Item) *Hop {
	newest := c.Oldest()
	if newest != nil && newest.take(step, owner) {
		c.current = newest
		return newest
	}
	hop := newHop(step, owner, item)
	switch c.current = hop; {
	case owner.Role == Switching || (owner.Foreign && (newest != nil || !c.KeepFirst)):
	case c.isFull():
		c.overflow = hop
		return nil
	default:
		if c.Hops = append(c.Hops, hop); c.Progress != nil {
			c.Progress(hop)
		}
	}
	return hop
}

func (c *Chain) isFull() bool {
	deeds := 0
	for _, hop := range c.Hops {
		if !hop.Passes() {
			deeds++
		}
	}
	return len(c.Hops) >= c.MaxHops || (c.MaxDeeds > 0 && deeds >= c.MaxDeeds)
}

// endingIn stops at the library code whose own bookkeeping would explain nothing.
func endingIn(owner *Owner, item Item, step *Step) Ending {
	const stackReach = 1 << 16
	result := item.Kind == x86.General && item.Register == 0
	stored := item.Kind == x86.Memory && item.Start-step.sp()+stackReach > 2*stackReach
	switch role := owner.Role; {
	case role == Freeing && item.Kind == x86.Memory:
		return Freed
	case (role == Allocating || role == Filling) && result && item.Size == 8:
		return Allocated
	case role == Allocating && item.Kind == x86.Memory:
		return Leftover
	case role == Buffering && (result || stored):
		return FromBuffer
	}
	return Unfinished
}

var endings = map[x86.How]Ending{x86.Constant: Constant, x86.AddressOf: Address, x86.FromKernel: FromSyscall, x86.FromProcessor: FromProcessor}

// passSource moves the chain from what an instruction wrote to what it read.
func (t *Tracker) passSource(c *Chain, hop *Hop, source x86.Source) error {
	step, item := c.Reader, c.Item
	switch source.How {
	case x86.Copied:
		c.Item = item.copiedFrom(source.From)
	case x86.Converted:
		c.Item, hop.Deed, hop.Variable = Whole(source.From, nil), max(hop.Deed, Converted), Use{}
		hop.Floating = source.Floating
	case x86.Computed:
		return t.passComputation(c, hop, Computed, func(s *slice) error { return s.computed(step, item) })
	default:
		if load := hop.indexed; source.How == x86.Constant && load != nil {
			return t.passLookup(c, hop, *load)
		}
		c.Ending, hop.From = endings[source.How], Use{}
		return nil
	}
	if hop.From = c.Use; c.Kind != x86.Memory {
		return nil
	}
	if hop.Variable.Reader == nil || step.owner.InLibrary() {
		hop.Variable = c.Use
	}
	kind, err := t.kindOfLoad(c.Use, step.owner)
	if load := c.Use; kind != lookup && err == nil {
		var indexed bool
		if indexed, err = t.isIndexed(load); indexed {
			hop.indexed = &load
		}
	}
	if kind != lookup || err != nil {
		return err
	}
	indexed := hop.indexed
	if err := t.passLookup(c, hop, c.Use); err != nil || c.Ending != Literal || indexed == nil {
		return err
	}
	c.Ending = Unfinished
	return t.passLookup(c, hop, *indexed)
}

// passLookup goes on with what chose the place of a load.
func (t *Tracker) passLookup(c *Chain, hop *Hop, load Use) error {
	hop.Table, hop.indexed = load.Start, nil
	return t.passComputation(c, hop, LookedUp, func(s *slice) error { return s.lookedUp(load, load.Reader.owner) })
}

// passComputation lists a statement's operands, and goes on with the only one that is not a constant.
func (t *Tracker) passComputation(c *Chain, hop *Hop, deed Deed, start func(*slice) error) error {
	if err := t.findOperands(hop, start); err != nil {
		return err
	}
	old, updates := hop.Updates()
	if updates && len(hop.Operands) == 1 && hop.bitwise && hop.To.Bits != x86.AllBits && old.Bits == hop.To.Bits && old.Start == hop.To.Start {
		c.Hops = slices.DeleteFunc(c.Hops, func(h *Hop) bool { return h == hop }) // it set another field of the same bytes
		c.Use = Use{hop.To, old.Reader}
		return nil
	}
	if updates && t.Threaded && !c.Quick {
		if err := t.checkUpdate(hop, old.Use); err != nil {
			return err
		}
	}
	if hop.From = (Use{}); len(hop.Operands) == 0 && !hop.Incomplete {
		if c.Ending = map[Deed]Ending{Computed: Constant, LookedUp: Literal}[deed]; deed == Computed && !hop.bitwise {
			hop.Deed = deed
		}
		return nil
	}
	hop.Deed, c.Chose, c.Held = max(hop.Deed, deed), nil, Use{}
	chosen, err := c.choose(hop)
	if chosen < 0 || err != nil {
		c.Ending = Several
		return err
	}
	operand := hop.Operands[chosen]
	if operand.Value == nil && operand.Kind == x86.Memory {
		if operand.Value, err = t.readAt(operand.Use); err != nil {
			return err
		}
	}
	c.Use, hop.From, hop.Variable, hop.Floating = operand.Use, operand.Use, operand.Variable, operand.Floating
	return t.passRepeats(c, hop)
}

// readAt returns the value of some memory as an instruction read it, or nil.
func (t *Tracker) readAt(use Use) ([]byte, error) {
	if err := t.Seek(use.Reader.At); err != nil {
		return nil, err
	}
	raw, err := t.Read(use.Start, use.Size)
	if len(raw) < use.Size {
		return nil, err
	}
	return raw, err
}

func (c *Chain) choose(hop *Hop) (int, error) {
	if c.Prefer != nil {
		if chosen, err := c.Prefer(hop); chosen >= 0 || err != nil {
			return chosen, err
		}
	}
	if len(hop.Operands) == 1 && !hop.Incomplete {
		return 0, nil
	}
	// A library that copies a literal also reads its own state, for the room that is left.
	const longestLiteral = 1 << 12
	return slices.IndexFunc(hop.Operands, func(o Operand) bool {
		return hop.Deed == LookedUp && hop.Via != "" && o.Size == 8 && o.Value != nil && hop.Table-o.Number() < longestLiteral
	}), nil
}

// maxRepeats bounds the turns of a counter that are passed over.
const maxRepeats = 1 << 21

// passRepeats goes over the earlier turns of a counter, as long as each write adds the same amount to the one before.
func (t *Tracker) passRepeats(c *Chain, hop *Hop) error {
	if n := len(c.Hops); n < 2 || c.Hops[n-1] != hop || c.Location != hop.To.Location || c.Size > 8 || hop.To.Value == nil || hop.HasDoubts() {
		return nil
	}
	later := c.Hops[len(c.Hops)-2]
	if later.Step.At.PC != hop.Step.At.PC || later.To.Location != hop.To.Location || later.To.Value == nil || len(later.Operands) != 1 || later.HasDoubts() {
		return nil
	}
	mask := x86.MaskOf(c.Size)
	stride := (later.To.Number() - hop.To.Number()) & mask
	expected := (hop.To.Number() - stride) & mask
	times := 0
	var other *timeline.Record
	err := t.Backward(timeline.Query{Watch: timeline.Writes, Ranges: []timeline.Range{c.Range()}, Until: c.Reader.At}, func(r *timeline.Record) error {
		if r.Kind != timeline.Write || r.At.PC != hop.Step.At.PC || r.After&mask != expected || (r.After-r.Before)&mask != stride || times == maxRepeats {
			other = r.Clone()
			return timeline.Done
		}
		times, expected = times+1, r.Before&mask
		return nil
	})
	if err != nil || times == 0 {
		return err
	}
	c.Hops, later.Times = c.Hops[:len(c.Hops)-1], later.Times+1+times
	if c.Value, c.Next = bytesOf(expected, c.Size), other; times == maxRepeats {
		c.Ending = Bounded
	} else if other == nil {
		c.Ending = Unwritten
	}
	return nil
}
