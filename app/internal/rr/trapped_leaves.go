package rr

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// A search by traps knows of a return by a breakpoint where it leads. It learns of an exception or
// a longjmp only at a later stop, at which the thread is outside the call, and that is the record's moment.

// expectedCall is one that has not ended yet.
type expectedCall struct {
	tid            int
	slot, returnTo uint64
}

func (s *trapSearch) expectLeaves(here Position) (err error) {
	for _, r := range s.q.Ranges {
		returnTo, _ := s.state(here, &err).Memory(r.Start, 8)
		s.expected = append(s.expected, expectedCall{here.Tid, r.Start, returnTo})
	}
	return err
}

// expectReturn notes the call that is being entered. It returns the end of any that had the same slot.
func (s *trapSearch) expectReturn(here Position, state timeline.State) (records []timeline.Record) {
	slot := here.Regs[rsp.RSP]
	if ended := s.endCalls(here.Tid, slot+8); len(ended) > 0 {
		records = append(records, ended[0].abandoned(here))
	}
	returnTo, _ := state.Memory(slot, 8)
	s.expected = append(s.expected, expectedCall{here.Tid, slot, returnTo})
	return records
}

// endCalls removes and returns a thread's calls whose slots lie below an address.
func (s *trapSearch) endCalls(tid int, below uint64) (ended []expectedCall) {
	s.expected = slices.DeleteFunc(s.expected, func(call expectedCall) bool {
		over := call.tid == tid && call.slot < below
		if over {
			ended = append(ended, call)
		}
		return over
	})
	return ended
}

// abandoned is a jump to just above the call's slot.
func (c expectedCall) abandoned(here Position) timeline.Record {
	return timeline.Record{Kind: timeline.Leave, At: here.Moment, Range: timeline.Bytes(c.slot+8, 8)}
}

// leaves returns the end of the calls that the stopped thread has left.
func (s *trapSearch) leaves(here Position, slotTouched bool) ([]timeline.Record, error) {
	sp := here.Regs[rsp.RSP]
	below := sp
	if slotTouched {
		below++ // by a new call, if the stack pointer is at it
	}
	ended := s.endCalls(here.Tid, below)
	if len(ended) == 0 {
		return nil, nil
	} else if ended[0].slot+8 != sp || ended[0].returnTo != here.PC {
		return []timeline.Record{ended[0].abandoned(here)}, nil
	}
	before, err := s.stepBackOnce()
	if err != nil {
		return nil, err
	}
	return []timeline.Record{{Kind: timeline.Leave, At: before.Moment, Range: timeline.Bytes(sp-8, 8), After: here.Regs[rsp.RAX]}}, s.stepOnTo(here)
}
