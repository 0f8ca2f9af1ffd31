package track

import "github.com/rrscope/rrscope/app/x86"

// Deed is what a statement did with a value.
type Deed int

// The deeds, the slightest first.
const (
	Copied Deed = iota
	Converted
	LookedUp // in a literal or a constant table
	Computed
)

// Handover is how a register came from one call to another.
type Handover int

// The handovers.
const (
	Kept Handover = iota
	Returned
	Passed // as an argument
)

// Hop is one execution of a statement that a value passed through, with the library calls that it made.
type Hop struct {
	*Owner
	Step *Step  // its last write of the value
	To   Item   // what that wrote
	Via  string // the first library function that took part
	Deed Deed

	// From is where the chain went on, or ended. Variable is the last memory on the way there that has the same value.
	From, Variable Use
	Operands       []Operand // if it computed or looked up
	Incomplete     bool      // there are others, which cannot be followed
	Floating       bool      // From is a float or a double
	Table          uint64    // the address that it looked up
	Times          int       // how many more runs of it, just before, changed the same memory by the same amount

	Handover Handover // of From, if that is a register

	Doubts

	seen    map[uint64]*Step
	indexed *Use // the last load from an array, since the value was computed
	bitwise bool // it computed only by masks and shifts
}

// Doubts are the signs that a statement made a value other than was meant.
type Doubts struct {
	Overflow   x86.Overflow
	Overflowed *Step
	Narrowed   *Narrowing
	Overwrote  *Step // a write by another thread, between this statement's read and write of the same memory
}

// Narrowing is the loss of part of a number.
type Narrowing struct {
	Step  *Step // that made or moved the whole number
	Loser *Step // that took only part of it, if that is another
	// Wide is the whole number. If it is in memory, the loss is real only if that is one integer.
	Wide     Item
	Kept     int // bytes
	Floating bool
}

// HasDoubts reports whether there are any.
func (h *Hop) HasDoubts() bool { return h.Overflowed != nil || h.Narrowed != nil || h.Overwrote != nil }

func newHop(step *Step, owner *Owner, item Item) *Hop {
	return &Hop{Owner: owner, Step: step, To: item, Via: owner.Via, seen: map[uint64]*Step{step.At.PC: step}, bitwise: true}
}

// Mark returns a hop for a statement that only had the kernel read a value.
func Mark(use Use, owner *Owner) *Hop {
	hop := newHop(use.Reader, owner, Item{Value: use.Value})
	hop.From = use
	return hop
}

// take reports whether an earlier step is part of the same execution, and notes it if so.
// An instruction of the user's that comes again is another turn of a loop, or another call.
func (h *Hop) take(step *Step, owner *Owner) bool {
	if !h.same(owner.Statement) || step.At.Tid != h.Step.At.Tid {
		return false
	}
	if owner.InLibrary() {
		if h.Via == "" {
			h.Via = owner.Via
		}
		return true
	}
	if earlier := h.seen[step.At.PC]; earlier != nil && earlier != step && !earlier.At.Same(step.At) {
		return false
	}
	h.seen[step.At.PC] = step
	return true
}

// Passes reports whether the statement only handed the value on, in a register or a local.
func (h *Hop) Passes() bool { return h.Deed == Copied && !h.HasDoubts() && !h.Stores() }

// Stores reports whether the statement put the value in memory outside its stack.
func (h *Hop) Stores() bool { return h.To.Kind == x86.Memory && !IsOnStack(h.To.Start, h.Step) }

// Updates reports whether the statement computed the new value of some memory from its old one.
func (h *Hop) Updates() (old Operand, updates bool) {
	for _, o := range h.Operands {
		if h.To.Kind == x86.Memory && o.Overlap(h.To.Location).Size > 0 {
			return o, true
		}
	}
	return old, false
}
