package query

import (
	"encoding/binary"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// stepsBeforeLeap is how far a search for a register's writer steps before it sets breakpoints instead.
	stepsBeforeLeap = 24
	maxStepsBack    = 5000
)

// lastRegisterWrite steps backwards, which is quick over the few instructions that usually lie between.
func (r *probe) lastRegisterWrite(l x86.Location) (w write, err error) {
	tid := r.Stop().Tid
	for steps := 1; steps < maxStepsBack; steps++ {
		after, err := r.Registers()
		if err != nil {
			return w, err
		}
		if steps%stepsBeforeLeap == 0 {
			err = r.leap(l, after[rsp.RIP])
		} else {
			_, err = r.Step(replay.Backward, nil)
		}
		if stop := r.Stop(); err != nil || stop.Start || stop.Tid != tid {
			return write{outcome: unwritten}, err
		}
		if w.Instruction, w.machine, err = r.current(); err != nil {
			return w, err
		}
		if w.Mnemonic == "ret" && l.IsCalleeSaved() && steps%stepsBeforeLeap != 0 {
			if err := r.passCall(l, after); err != nil {
				return w, err
			}
			continue
		}
		// A step back over a signal stays at the instruction that faulted, which has not run.
		if w.part = w.Written(l, w.machine); w.part.Size > 0 && (w.machine.Regs != after || steps%stepsBeforeLeap == 0) {
			return w, nil
		}
		if l.Kind == x86.General && bytesOf(w.machine.Regs, l) != bytesOf(after, l) {
			w.part, w.outcome = l, undecodable
			if here, err := r.Here(); err != nil || here.AfterSyscall() {
				w.Instruction, w.outcome = x86.Parse(here.PC-2, 2, "syscall"), written
				return w, err
			}
			return w, nil
		}
	}
	return write{outcome: tooFar}, nil
}

// passCall goes back from a return to its call, if that gave the register back as it found it.
// A callee whose stack was smashed does not. after holds the registers once it has returned.
func (r *probe) passCall(l x86.Location, after rsp.Registers) error {
	from, err := r.Here()
	if err != nil {
		return err
	}
	if place, err := r.PlaceOf(r.ctx, from.PC); err != nil || strings.HasSuffix(place.File, ".go") { // Go saves none
		return err
	}
	code, err := r.InstructionsBefore(r.ctx, after[rsp.RIP])
	if err != nil || len(code) == 0 || code[len(code)-1].Mnemonic != "call" {
		return err
	}
	found, err := r.backTo(from.Tid, rsp.Traps{rsp.At(code[len(code)-1].Address): rsp.Equals(rsp.RSP, after[rsp.RSP]).String()})
	if err != nil {
		return err
	}
	if regs, err := r.Registers(); err != nil || (found && bytesOf(regs, l) == bytesOf(after, l)) {
		return err
	}
	return r.Seek(from.Moment)
}

// leaveCall goes back to the start of a call of code without symbols, which may loop for long, or else one step.
func (r *probe) leaveCall(l x86.Location) error {
	from, err := r.Here()
	if err != nil {
		return err
	}
	call, err := r.CallAt(r.ctx, 0, false)
	if returned := from.Regs; err == nil && call.Return != 0 {
		returned[rsp.RIP], returned[rsp.RSP] = call.Return, call.Base
		err = r.passCall(l, returned)
	}
	if err != nil {
		return err
	}
	if here, err := r.Here(); err != nil || here.Moment != from.Moment {
		return err
	}
	_, err = r.Step(replay.Backward, nil)
	return err
}

// leap runs back to the last instruction of this function that could have written a register:
// one that names it, the return from a call, or the function's entry.
func (r *probe) leap(l x86.Location, pc uint64) error {
	code, err := r.FunctionCode(r.ctx, pc)
	if err != nil {
		return err
	}
	if r.learn(code); len(code) == 0 && l.IsCalleeSaved() {
		return r.leaveCall(l)
	}
	traps, atEdge := rsp.Traps{}, len(code) == 0 || code[0].Address == pc
	for i, in := range code {
		if i == 0 || in.Written(l, x86.Machine{}).Size > 0 {
			traps[rsp.At(in.Address)] = ""
		}
		if in.Mnemonic == "call" && !l.IsCalleeSaved() {
			traps[rsp.At(in.Next())], atEdge = "", atEdge || in.Next() == pc
		}
	}
	if atEdge {
		_, err = r.Step(replay.Backward, nil)
	} else {
		_, err = r.backTo(r.Stop().Tid, traps)
	}
	return err
}

// bytesOf returns the part of a general register that a location names.
func bytesOf(regs rsp.Registers, l x86.Location) uint64 {
	return regs[l.Register] >> (8 * l.Start) & (1<<(8*l.Size) - 1)
}

// contents returns the bytes in memory, in a general register or at the start of a vector register.
func (r *probe) contents(l x86.Location, m x86.Machine) (raw []byte, err error) {
	var number uint64
	switch l.Kind {
	case x86.Memory:
		return r.Read(l.Start, l.Size)
	case x86.General:
		number = bytesOf(m.Regs, l)
	default:
		number, err = r.register("$" + l.Name())
	}
	return binary.LittleEndian.AppendUint64(nil, number)[:min(l.Size, 8)], err
}
