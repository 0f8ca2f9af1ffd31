package compare

import (
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// tape holds a span's instructions and the addresses that they used, compactly enough for millions.
//
// A step is the address of each memory operand, the count of a repeated instruction, and last a head.
// A write by the kernel is its start and end, and a head with no instruction.
type tape struct {
	words        []uint64
	instructions []*instruction // by the number in a head; the first is nil
	numbering    map[uint64]uint32
	threads      ids
	tasks        ids
	decode       func(address uint64) (x86.Instruction, error)
	goroutines   bool // tasks are those, and not threads
	coverage     *coverage
	numbers      *numbers
	lastTid      int
	since        moment.Moment // where it begins, if it has dropped what came before
}

// instruction is what a slice needs to know of one.
type instruction struct {
	x86.Instruction
	memory  int  // how many of its operands are there
	copies  bool // each byte of its one output is that of its one input
	clears  bool // its result does not depend on its inputs
	partial bool // it may leave its output as it was

	piece   *piece // nil outside the user's code
	narrows narrowing
	reach   int
	width   int // of the number that it narrowed

	// The slicer fills in the rest.
	tallies  [2]tally // by strictness
	line     uint32   // a number for the piece's
	deciders []uint64
	decided  bool
}

// The parts of a head, above the instruction's number.
const (
	deedsShift   = 22
	framePointer = 1 << 27 // rbp points into the stack
	threadShift  = 28
	taskShift    = 44
)

// maxWords bounds a tape's memory.
const maxWords = 1 << 24

// ids numbers things as they come.
type ids struct {
	numbers      map[uint64]uint64
	last, lastID uint64
}

func (d *ids) of(thing uint64) uint64 {
	if d.numbers == nil {
		d.numbers = map[uint64]uint64{0: 0}
	}
	if thing != d.last {
		if _, known := d.numbers[thing]; !known {
			d.numbers[thing] = uint64(len(d.numbers))
		}
		d.last, d.lastID = thing, d.numbers[thing]
	}
	return d.lastID
}

func newTape(decode func(uint64) (x86.Instruction, error), c *coverage, goroutines bool) *tape {
	return &tape{instructions: []*instruction{nil}, numbering: map[uint64]uint32{}, numbers: &numbers{}, decode: decode, coverage: c, goroutines: goroutines}
}

func (t *tape) record(line timeline.Timeline, s span) error {
	return line.Forward(timeline.Query{Watch: timeline.Steps, From: s.from, Until: s.until}, func(r *timeline.Record) error {
		switch r.Kind {
		case timeline.Step:
			if len(t.words) > maxWords {
				t.words, t.since = t.words[:0], r.At
			}
			var m x86.Machine
			m.Regs, m.Flags, m.FSBase = r.Registers()
			return t.add(r.At.Tid, &m)
		case timeline.Kernel, timeline.Mapped:
			t.words = append(t.words, r.Range.Start, r.Range.End, 0)
			t.numbers.forget(r.Range.Start, r.Range.End-r.Range.Start)
		}
		return nil
	})
}

// add appends the instruction that is about to run in a state.
func (t *tape) add(tid int, m *x86.Machine) error {
	const goroutine, frameSize = rsp.R8 + 6, 1 << 20
	number, err := t.numberOf(m.Regs[rsp.RIP])
	if err != nil {
		return err
	}
	in, start := t.instructions[number], len(t.words)
	if in.memory > 0 {
		t.addAddresses(in.Inputs(), m)
		t.addAddresses(in.Outputs(), m)
		if in.Repeated {
			t.words = append(t.words, m.Regs[rsp.RCX])
		}
	}
	task := uint64(tid)
	if t.goroutines {
		task = m.Regs[goroutine]
	}
	head := t.tasks.of(task)<<taskShift | uint64(uint16(t.threads.of(uint64(tid))))<<threadShift | uint64(number)
	if tid != t.lastTid {
		t.numbers.widths, t.lastTid = [16]uint8{}, tid
	}
	addresses := t.words[start : start+in.memory]
	if in.piece != nil {
		head |= uint64(t.numbers.deedsOf(in, m, addresses)) << deedsShift
	}
	t.numbers.observe(in, m, addresses)
	if m.Regs[rsp.RBP]-m.Regs[rsp.RSP] < frameSize {
		head |= framePointer
	}
	t.words = append(t.words, head)
	return nil
}

func (t *tape) addAddresses(operands []x86.Operand, m *x86.Machine) {
	for i := range operands {
		if operands[i].Kind == x86.Memory {
			t.words = append(t.words, operands[i].Resolve(*m).Start)
		}
	}
}

func (t *tape) numberOf(address uint64) (uint32, error) {
	if number, ok := t.numbering[address]; ok {
		return number, nil
	}
	decoded, err := t.decode(address)
	t.numbering[address] = uint32(len(t.instructions))
	in := classify(decoded)
	in.piece, in.narrows, in.reach = t.coverage.at(address), narrowingOf(decoded), reachOf(decoded)
	t.instructions = append(t.instructions, in)
	return t.numbering[address], err
}

func classify(decoded x86.Instruction) *instruction {
	in := &instruction{Instruction: decoded, partial: decoded.Masked || decoded.NeedsFlags()}
	for _, operand := range slices.Concat(in.Inputs(), in.Outputs()) {
		if operand.Kind == x86.Memory {
			in.memory++
		}
	}
	name, inputs, outputs := strings.TrimPrefix(in.Mnemonic, "v"), in.Inputs(), in.Outputs()
	moves := name == "push" || name == "pop" || (strings.HasPrefix(name, "mov") && !strings.HasPrefix(name, "movh") && !strings.HasPrefix(name, "movmsk"))
	in.copies = moves && len(inputs) > 0 && len(outputs) > 0 && inputs[0].Size == outputs[0].Size && (name == "movs" || len(inputs)+len(outputs) == 2)
	in.clears = len(inputs) == 2 && inputs[0] == inputs[1] && (name == "sub" || strings.Contains(name, "xor"))
	return in
}

// step is one instruction on the tape, or a write by the kernel.
type step struct {
	*instruction
	thread    uint16
	task      uint32
	framed    bool
	deeds     deeds
	addresses []uint64 // of its memory operands, inputs first; for the kernel, a start and an end
	turns     uint64
}

// pop takes the last step off the tape.
func (t *tape) pop() step {
	end := len(t.words) - 1
	head := t.words[end]
	s := step{instruction: t.instructions[head%(1<<deedsShift)], deeds: deeds(head % framePointer >> deedsShift), thread: uint16(head >> threadShift), task: uint32(head >> taskShift), framed: head&framePointer != 0, turns: 1}
	count := 2
	if s.instruction != nil {
		if count = s.memory; s.Repeated && count > 0 {
			end--
			s.turns = t.words[end]
		}
	}
	s.addresses, t.words = t.words[end-count:end], t.words[:end-count]
	return s
}
