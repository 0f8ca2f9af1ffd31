package rr

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// This file works out what an instruction did to memory, for a search by traps.

const (
	// maxReaders bounds the condition that passes over instructions that only read.
	maxReaders         = 40
	longestInstruction = 15
	fsBase             = 58 // gdb's number for it
)

func littleEndian(raw []byte) uint64 {
	var word [8]byte
	copy(word[:], raw)
	return binary.LittleEndian.Uint64(word[:])
}

// state lets a program read the stopped thread, and keeps the first failure of rr's.
func (e *engine) state(here Position, failure *error) timeline.State {
	return timeline.State{
		Register: func(r rsp.Register) (uint64, bool) {
			if r <= rsp.RIP {
				return here.Regs[r], true
			}
			replies, err := e.client.On(here.Tid, fmt.Sprintf("p%x", int(r)))
			if *failure = cmp.Or(*failure, err); err != nil {
				return 0, false
			}
			raw, _ := hex.DecodeString(replies[0]) // none if rr lacks the register
			return littleEndian(raw), len(raw) > 0
		},
		Memory: func(address uint64, size int) (uint64, bool) {
			raw, known := here.OnStack(address, size)
			if !known {
				var err error
				raw, err = e.Read(address, size)
				*failure = cmp.Or(*failure, err)
			}
			return littleEndian(raw), len(raw) == size
		},
	}
}

func (s *trapSearch) sample() (uint64, error) {
	if len(s.q.Ranges) == 0 || s.q.Watch == timeline.Leaves {
		return 0, nil
	}
	first := s.q.Ranges[0]
	raw, err := s.Read(first.Start, int(min(first.End-first.Start, 8)))
	return littleEndian(raw), err
}

func (s *trapSearch) stepRecord(here Position) (_ timeline.Record, err error) {
	state := s.state(here, &err)
	flags, _ := state.Register(timeline.Flags)
	base, _ := state.Register(fsBase)
	return timeline.Record{Kind: timeline.Step, At: here.Moment, Values: append(slices.Clone(here.Regs[:rsp.RIP]), flags, base)}, err
}

func (e *engine) instructionAt(address uint64) (in x86.Instruction, err error) {
	raw, err := e.Read(address, longestInstruction)
	if err != nil {
		return in, err
	}
	described, err := e.channel.askBytes(decode, request{address}.bytes(raw))
	if err != nil {
		return in, err
	}
	code, err := x86.Decode(described)
	if len(code) > 0 {
		in = code[0]
	}
	return in, err
}

// lastAccesses returns those of the instruction that has just run.
func (s *trapSearch) lastAccesses(here Position) ([]timeline.Record, error) {
	after, err := s.sample()
	if err != nil {
		return nil, err
	}
	before, err := s.stepBackOnce()
	if err != nil {
		return nil, err
	}
	records, err := s.accesses(before, true, after)
	if err != nil {
		return nil, err
	}
	return records, s.stepOnTo(here)
}

func (s *trapSearch) stepBackOnce() (Position, error) {
	if _, err := s.Step(Backward, nil); err != nil {
		return Position{}, err
	}
	return s.Here()
}

func (s *trapSearch) stepOnTo(here Position) error {
	if _, err := s.Step(Forward, nil); err != nil {
		return err
	}
	return s.Seek(here.Moment)
}

// accessesBackwards is accesses, but a string instruction's elements in one range make one write. It returns the place of the first.
func (s *trapSearch) accessesBackwards(last Position, trapped bool, after uint64) (first Position, records []timeline.Record, err error) {
	first = last
	for trapped && s.q.Watch == timeline.Writes && first.repeated > 0 && s.holdsBoth(first.Cursor-1, last.Cursor) {
		before, err := s.stepBackOnce()
		if err != nil {
			return first, nil, err
		} else if before.PC == first.PC && before.Ticks == first.Ticks && before.Cursor < first.Cursor {
			first = before
			continue
		}
		if err := s.stepOnTo(first); err != nil {
			return first, nil, err
		}
		break
	}
	if records, err = s.accesses(first, trapped, after); len(records) == 1 && records[0].Range.Start == first.Cursor {
		records[0].Range.End += last.Cursor - first.Cursor
	}
	return first, records, err
}

func (s *trapSearch) holdsBoth(a, b uint64) bool {
	return slices.ContainsFunc(s.q.Ranges, func(r timeline.Range) bool { return r.Holds(a) && r.Holds(b) })
}

// accesses returns those of the instruction that is about to run.
func (s *trapSearch) accesses(at Position, trapped bool, after uint64) ([]timeline.Record, error) {
	before, err := s.sample()
	if err != nil {
		return nil, err
	}
	return s.accessesAt(at, trapped, before, after)
}

func (s *trapSearch) accessesAt(at Position, trapped bool, before, after uint64) (records []timeline.Record, err error) {
	in, err := s.instructionAt(at.PC)
	m := x86.Machine{Regs: at.Regs}
	if in.NeedsFSBase() {
		m.FSBase, _ = s.state(at, &err).Register(fsBase)
	}
	add := func(kind timeline.Kind, operands []x86.Operand) {
		for _, operand := range operands {
			l := operand.Resolve(m)
			touched := timeline.Bytes(l.Start, l.Size)
			wanted := s.q.Watch == timeline.Steps || slices.ContainsFunc(s.q.Ranges, touched.Overlaps)
			if late := trapped && in.Repeated && kind == timeline.Write && before != after; late && !wanted {
				touched, wanted = s.q.Ranges[0], true // the processor reports a watchpoint in a string instruction late
			}
			if l.Kind == x86.Memory && wanted {
				records = append(records, timeline.Record{Kind: kind, At: at.Moment, Range: touched, Before: before, After: after})
			}
		}
	}
	if add(timeline.Write, in.Outputs()); s.q.Watch == timeline.Accesses && len(records) == 0 {
		add(timeline.Read, in.Inputs())
	}
	if trapped && s.q.Watch == timeline.Writes && !in.WritesMemory() && in.Flow == x86.Onward && in.Length > 0 && s.readers < maxReaders {
		s.readers, s.notReaders = s.readers+1, s.notReaders.And(rsp.Equals(rsp.RIP, in.Next()).Not())
	}
	return records, err
}
