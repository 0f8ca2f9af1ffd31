package track

import (
	"errors"
	"slices"

	"github.com/rrscope/rrscope/app/x86"
)

const (
	// maxInputs bounds the instructions of one statement, with its library calls, that are examined.
	maxInputs = 20_000
	// longestText bounds the neighbouring bytes that count as one operand.
	longestText = 64
)

// Use is an item as an instruction read it.
type Use struct {
	Item
	Reader *Step
}

// Operand is a value that a statement computed with, and did not make itself.
type Operand struct {
	Use
	// Variable is the memory that the user's code took it from. Its Reader is nil if there was none.
	Variable Use
	Floating bool

	writer  *Step // of a register
	indexed *Use  // the load of it from an array
}

// slice finds the operands of one execution of a statement, by following each input back until it leaves the statement.
type slice struct {
	*Tracker
	hop     *Hop
	visited map[visit]bool
	// addressing counts the lookups that the present input leads to. What is unknown of an address is of no interest.
	addressing int
}

type visit struct {
	x86.Location
	bits   uint64
	reader *Step
}

// Operands returns what the instruction at a step computes an item from, such as the flags for a branch.
func (t *Tracker) Operands(step *Step, item Item) (*Hop, error) {
	owner, err := t.OwnerOf(step)
	if err != nil {
		return nil, err
	}
	hop := newHop(step, owner, item)
	return hop, t.findOperands(hop, func(s *slice) error { return s.computed(step, item) })
}

// Addressing returns what the user's code worked out the address of a load from.
func (t *Tracker) Addressing(load Use) (*Hop, error) {
	owner, err := t.OwnerOf(load.Reader)
	if err != nil {
		return nil, err
	}
	hop := newHop(load.Reader, owner, Item{})
	return hop, t.findOperands(hop, func(s *slice) error { return s.lookedUp(load, owner) })
}

func (t *Tracker) findOperands(hop *Hop, start func(*slice) error) error {
	hop.Operands = nil
	err := start(&slice{Tracker: t, hop: hop, visited: map[visit]bool{}})
	if errors.Is(err, errTooFar) {
		hop.Incomplete, err = true, nil
	}
	return err
}

func (s *slice) computed(step *Step, item Item) error {
	in, err := s.Instruction(step.At)
	if err != nil {
		return err
	}
	inputs, complete := in.Dependencies(item.Location, item.Bits, step.Machine)
	s.unknown(!complete)
	s.hop.Incomplete = s.hop.Incomplete || in.IsX87() // even if a long double's digits only chose a place in a table
	if s.addressing == 0 {
		if err := s.noteArithmetic(s.hop, step, in); err != nil {
			return err
		}
	}
	for _, input := range inputs {
		use := Use{Item{Location: input.Location, Bits: input.Bits}, step}
		if err := s.resolve(Operand{Use: use, Floating: in.IsFloating()}); err != nil {
			return err
		}
	}
	return nil
}

func (s *slice) unknown(is bool) { s.hop.Incomplete = s.hop.Incomplete || (is && s.addressing == 0) }

// resolve follows one input.
func (s *slice) resolve(o Operand) error {
	key := visit{o.Location, o.Bits, o.Reader}
	if o.Bits&x86.MaskOf(o.Size) == 0 || o.Reader.IsStackBase(o.Location) || s.visited[key] {
		return nil
	} else if s.visited[key] = true; len(s.visited) > maxInputs {
		return errTooFar
	}
	if o.Item, _ = o.in(o.Reader.Machine); o.Kind == x86.Memory {
		return s.resolveMemory(o)
	}
	w, err := s.lastRegisterWrite(o.Item, o.Reader)
	if err != nil {
		return err
	} else if w != nil {
		o.writer = w.Step
	}
	return s.through(o, w)
}

func (s *slice) resolveMemory(o Operand) error {
	reader, err := s.OwnerOf(o.Reader)
	if err != nil {
		return err
	}
	switch kind, err := s.kindOfLoad(o.Use, reader); {
	case err != nil:
		return err
	case kind == lookup && o.indexed != nil:
		return s.lookedUp(*o.indexed, o.indexed.Reader.owner)
	case kind == lookup:
		return s.lookedUp(o.Use, reader)
	case kind == libraryState:
		s.unknown(true)
		return nil
	}
	if o.Variable.Reader == nil && !reader.InLibrary() {
		o.Variable = o.Use
	}
	if indexed, err := s.isIndexed(o.Use); err != nil {
		return err
	} else if load := o.Use; indexed {
		o.indexed = &load
	}
	w, err := s.nearWrite(o.Location, o.Reader, reader.InLibrary())
	if err != nil {
		return err
	}
	if inside, err := s.isInside(w); err != nil {
		return err
	} else if !inside && reader.InLibrary() {
		return s.resolveForLibrary(o, reader)
	}
	return s.through(o, w)
}

// resolveForLibrary lists what a library read of older memory, unless that is its own: one of its tables, or the stale part of its stack.
func (s *slice) resolveForLibrary(o Operand, reader *Owner) error {
	const redZone = 128
	if sp := o.Reader.sp(); o.Start >= sp-redZone && o.Start < reader.Stack && reader.Stack-sp < aboveStack {
		return nil
	}
	region, err := s.RegionOf(o.Start)
	if err == nil && region == Static {
		var w *Write
		if w, err = s.LastWrite(o.Item, o.Reader); w == nil && err == nil {
			return s.lookedUp(o.Use, reader)
		}
	}
	s.list(o)
	return err
}

// through goes on to what a write took an input from, or else lists the input.
func (s *slice) through(o Operand, w *Write) error {
	if inside, err := s.isInside(w); !inside || err != nil {
		// Statements hand over a float or a double in a vector register, whatever then reads its bits.
		o.Floating = o.Floating || (o.Kind == x86.Vector && o.Start == 0 && (o.Size == 4 || o.Size == 8))
		s.list(o)
		return err
	}
	in, err := s.Instruction(w.At)
	if err != nil {
		return err
	}
	for _, rest := range o.without(w.Part) {
		if err := s.resolve(Operand{Use: Use{rest, w.Step}, Variable: o.Variable}); err != nil {
			return err
		}
	}
	item := o.part(w.Part)
	switch source := sourceOf(in, item, w.Machine); source.How {
	case x86.Copied:
		return s.resolve(Operand{Use: Use{item.copiedFrom(source.From), w.Step}, Variable: o.Variable, Floating: o.Floating || in.IsFloating(), indexed: o.indexed})
	case x86.Constant:
		if o.indexed != nil {
			return s.lookedUp(*o.indexed, o.indexed.Reader.owner)
		}
	case x86.Converted:
		return s.resolve(Operand{Use: Use{Whole(source.From, nil), w.Step}, Floating: source.Floating})
	case x86.Computed:
		return s.computed(w.Step, item)
	case x86.FromKernel, x86.FromProcessor:
		s.list(o)
	}
	return nil
}

// isInside reports whether a write is part of the statement's execution, and makes it so.
func (s *slice) isInside(w *Write) (bool, error) {
	if w == nil || w.IsEvent() || w.unexplained || w.At.Tid != s.hop.Step.At.Tid {
		return false, nil
	}
	owner, err := s.OwnerOf(w.Step)
	if err != nil || (owner.Role != Ordinary && owner.Role != Switching) {
		return false, err
	}
	return owner.Role == Switching || s.hop.take(w.Step, owner), nil
}

// list adds an operand. The same value read twice is one, and so is a text that a library read byte by byte.
func (s *slice) list(o Operand) {
	at := slices.IndexFunc(s.hop.Operands, func(old Operand) bool {
		if o.Kind != x86.Memory {
			return old.Overlap(o.Location).Size > 0 && old.writer == o.writer
		}
		reach := x86.Location{Kind: x86.Memory, Start: o.Start - 1, Size: o.Size + 2}
		isText := o.Size == 1 && o.Variable.Reader == nil && old.Variable.Reader == nil && old.Size < longestText
		return old.Overlap(o.Location).Size > 0 || (isText && old.Overlap(reach).Size > 0)
	})
	if at < 0 {
		s.hop.Operands = append(s.hop.Operands, o)
		return
	}
	old := &s.hop.Operands[at]
	if old.Location == o.Location {
		old.Bits |= o.Bits
	} else if start, end := min(old.Start, o.Start), max(old.Range().End, o.Range().End); start == o.Start && int(end-start) == o.Size {
		*old = o
		old.Bits = x86.AllBits
	} else if old.Bits = x86.AllBits; int(end-start) > old.Size {
		old.Start, old.Size, old.Value = start, int(end-start), nil
	}
}

type loadKind int

const (
	ordinary loadKind = iota
	lookup            // in a literal or a table, where the address says all
	libraryState
)

func (t *Tracker) kindOfLoad(load Use, reader *Owner) (loadKind, error) {
	region, err := t.RegionOf(load.Start)
	if err != nil || region == ReadOnly || !reader.InLibrary() {
		return map[bool]loadKind{true: lookup}[region == ReadOnly], err
	}
	in, err := t.Instruction(load.Reader.At)
	switch operand, _ := in.Load(load.Location, load.Reader.Machine); {
	case region == Internal && operand.Size == 1 && operand.Index >= 0: // as iostreams find a locale's digits
		return lookup, err
	case region == Internal || operand.ThreadLocal:
		return libraryState, err
	}
	return ordinary, err
}

// isIndexed reports whether a load takes one byte of an array. If the same statement filled that with constants, it is a table.
func (t *Tracker) isIndexed(load Use) (bool, error) {
	if load.Size != 1 {
		return false, nil
	}
	in, err := t.Instruction(load.Reader.At)
	operand, found := in.Load(load.Location, load.Reader.Machine)
	return found && operand.Size == 1 && operand.Index >= 0, err
}

// lookedUp follows the registers that make up the address of a load.
func (s *slice) lookedUp(load Use, reader *Owner) error {
	in, err := s.Instruction(load.Reader.At)
	operand, found := in.Load(load.Location, load.Reader.Machine)
	if err != nil || !found {
		return err
	}
	if reader.InLibrary() && operand.Size >= 4 && operand.Scale == 1 {
		operand.Index = -1 // memcpy finds the last bytes by the length
	}
	s.addressing++
	defer func() { s.addressing-- }()
	for _, register := range []int{operand.Base, operand.Index} {
		if register >= 0 {
			address := Whole(x86.Location{Kind: x86.General, Register: register, Size: 8}, nil)
			if err := s.resolve(Operand{Use: Use{address, load.Reader}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// sourceOf is SourceOf, for which the stack pointer is an address and the flags are always computed.
func sourceOf(in x86.Instruction, item Item, m x86.Machine) x86.Source {
	if item.Kind == x86.Flags {
		return x86.Source{How: x86.Computed}
	}
	source := in.SourceOf(item.Location, m)
	if item.Bits&x86.MaskOf(item.Size) == 0 {
		return x86.Source{How: x86.Constant}
	} else if source.How == x86.Copied && in.Mnemonic != "push" && m.IsStackBase(source.From) {
		return x86.Source{How: x86.AddressOf}
	}
	return source
}
