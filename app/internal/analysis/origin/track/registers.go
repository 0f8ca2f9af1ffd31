package track

import (
	"cmp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// registerSearch goes back through one thread's steps to the writer of a register.
type registerSearch struct {
	*Tracker
	item     Item
	later    *Step // the oldest step of the thread that is known to have the value
	exit     *Step // the return of the outermost call that the search has gone into, or nil
	handover Handover
	saved    bool // it is between the saving and restoring of all the vector registers
}

func (t *Tracker) lastRegisterWrite(item Item, before *Step) (*Write, error) {
	s := &registerSearch{Tracker: t, item: item, later: before}
	for step, passed := before, 0; ; passed++ {
		leapt, err := false, error(nil)
		if passed >= t.reach.near && !s.saved && (step == s.later || passed == t.reach.near) {
			var landing *Step
			if landing, leapt, err = s.leap(); leapt {
				step, passed = landing, 0
			}
		}
		if !leapt && err == nil {
			step, err = t.previous(step)
		}
		if step == nil || err != nil {
			return nil, err
		} else if step.IsEvent() || step.At.Tid != before.At.Tid {
			continue
		}
		w, err := s.examine(step)
		if w != nil {
			w.handover = s.handover
		}
		if w != nil || err != nil {
			return w, err
		}
		step = s.later
	}
}

// examine returns the write that a step of the thread is, or else moves on to it or past it.
func (s *registerSearch) examine(step *Step) (*Write, error) {
	in, err := s.Instruction(step.At)
	if err != nil {
		return nil, err
	}
	if s.item.Kind == x86.Vector && (strings.Contains(in.Mnemonic, "xrstor") || strings.Contains(in.Mnemonic, "xsave")) {
		s.saved = strings.Contains(in.Mnemonic, "xrstor")
	}
	part := s.written(in, step.Machine)
	switch {
	case in.Mnemonic == "syscall" && step.Regs[rsp.RAX] == unix.SYS_RT_SIGRETURN:
		return s.passHandler(step)
	case part.Size > 0 && !s.saved:
		push, err := s.spillOf(in, step)
		if push == nil || err != nil {
			return &Write{Step: step, Part: part}, err
		}
		step = push
	case !s.holds(step):
		return &Write{Step: s.later, Part: s.item.Location, unexplained: true}, nil
	case in.Flow == x86.Return && s.exit == nil:
		s.exit, s.handover = step, cmp.Or(s.handover, Returned)
	case in.Flow == x86.Call && s.exit != nil && step.sp()-8 == s.exit.sp():
		if s.exit = nil; s.handover == Returned {
			s.handover = Kept
		}
	case in.Flow == x86.Call && s.exit == nil:
		s.handover = Passed
	}
	s.later = step
	return nil, nil
}

func (s *registerSearch) written(in x86.Instruction, m x86.Machine) x86.Location {
	if s.item.Kind == x86.Flags && in.Changes&s.item.Bits != 0 {
		return s.item.Location
	}
	return in.Written(s.item.Location, m)
}

// holds reports whether the register is the same at a step as it is later.
func (s *registerSearch) holds(step *Step) bool {
	later, _ := s.item.in(s.later.Machine)
	_, same := later.in(step.Machine)
	return same
}

// spillOf returns the push that saved a caller's register, if a step only restores it.
func (s *registerSearch) spillOf(in x86.Instruction, step *Step) (*Step, error) {
	if (in.Mnemonic != "pop" && in.Mnemonic != "leave") || !s.item.IsCalleeSaved() {
		return nil, nil
	}
	whole := x86.Location{Kind: x86.General, Register: s.item.Register, Size: 8}
	w, err := s.LastWrite(Whole(in.SourceOf(whole, step.Machine).From, nil), step)
	if w == nil || err != nil || w.IsEvent() || w.At.Tid != step.At.Tid || !s.holds(w.Step) {
		return nil, err
	}
	if push, err := s.Instruction(w.At); err != nil || push.Mnemonic != "push" || push.Operands[0].Location != whole {
		return nil, err
	}
	return w.Step, nil
}

// passHandler goes from the return of a signal's handler to the instruction before the signal, which had the same registers.
func (s *registerSearch) passHandler(exit *Step) (*Write, error) {
	frame := x86.Location{Kind: x86.Memory, Start: exit.sp(), Size: 8}
	entry, err := s.LastWrite(Whole(frame, nil), exit)
	if entry == nil || err != nil || !entry.IsEvent() {
		return &Write{Step: s.later, Part: s.item.Location, unexplained: true}, err
	}
	for step := entry.Step; ; {
		if step, err = s.previous(step); step == nil || err != nil {
			return &Write{Step: s.later, Part: s.item.Location, unexplained: true}, err
		} else if !step.IsEvent() && step.At.Tid == exit.At.Tid {
			return s.examine(step)
		}
	}
}

// leap passes over a long call, a long loop or other threads' turns, to the next step that could have written the register.
// That is nil if there is none.
func (s *registerSearch) leap() (landing *Step, leapt bool, err error) {
	if s.exit != nil && s.item.IsCalleeSaved() {
		slot := x86.Location{Kind: x86.Memory, Start: s.exit.sp(), Size: 8}
		call, err := s.LastWrite(Whole(slot, nil), s.exit)
		if s.exit = nil; err != nil {
			return nil, false, err
		} else if call != nil && !call.IsEvent() && call.At.Tid == s.later.At.Tid && s.holds(call.Step) {
			return call.Step, true, nil
		}
	}
	sites, err := s.possibleWriters()
	if len(sites) == 0 || err != nil {
		return nil, false, err
	}
	hit, err := s.lastHit(sites, s.later.At)
	if hit == nil || err != nil {
		return nil, true, err
	}
	landing, err = s.StepAt(hit.At)
	return landing, true, err
}

// possibleWriters returns the instructions of the running function that name the register, the returns from
// its calls and its entry. It returns none if the previous instruction is not among the function's.
func (s *registerSearch) possibleWriters() (sites []timeline.Site, err error) {
	pc := s.later.At.PC
	if s.later.Regs[rsp.RCX] == x86.AllBits { // rr sets it so after a system call
		call := s.later.At
		call.PC -= 2
		if in, err := s.Instruction(call); err != nil || in.Mnemonic == "syscall" {
			return []timeline.Site{{Address: call.PC}}, err
		}
	}
	code, err := s.Function(s.later.At)
	for i, in := range code {
		returns := in.Flow == x86.Call && !s.item.IsCalleeSaved()
		if (i == 0 && in.Address == pc) || (returns && in.Next() == pc) {
			return nil, err
		}
		if i == 0 || s.written(in, x86.Machine{}).Size > 0 {
			sites = append(sites, timeline.Site{Address: in.Address})
		}
		if returns {
			sites = append(sites, timeline.Site{Address: in.Next()})
		}
	}
	return sites, err
}
