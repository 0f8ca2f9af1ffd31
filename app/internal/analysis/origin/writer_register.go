package origin

import (
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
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
func lastRegisterWrite(r *analysis.Probe, l x86.Location) (w write, err error) {
	tid := r.Stop().Tid
	for steps := 1; steps < maxStepsBack; steps++ {
		after, err := r.Registers()
		if err != nil {
			return w, err
		}
		if steps%stepsBeforeLeap == 0 {
			err = leap(r, l, after[rsp.RIP])
		} else {
			_, err = r.Step(replay.Backward, nil)
		}
		if stop := r.Stop(); err != nil || stop.Start || stop.Tid != tid {
			return write{Outcome: unwritten}, err
		}
		if w.Instruction, w.Machine, err = r.Current(); err != nil {
			return w, err
		}
		if w.Mnemonic == "ret" && l.IsCalleeSaved() && steps%stepsBeforeLeap != 0 {
			if err := passCall(r, l, after); err != nil {
				return w, err
			}
			continue
		}
		// A step back over a signal stays at the instruction that faulted, which has not run.
		if w.Part = w.Written(l, w.Machine); w.Part.Size > 0 && (w.Machine.Regs != after || steps%stepsBeforeLeap == 0) {
			return w, nil
		}
		if l.Kind == x86.General && analysis.BytesOf(w.Machine.Regs, l) != analysis.BytesOf(after, l) {
			w.Part, w.Outcome = l, undecodable
			if here, err := r.Here(); err != nil || here.AfterSyscall() {
				w.Instruction, w.Outcome = x86.Syscall(here.PC-2), Written
				return w, err
			}
			return w, nil
		}
	}
	return write{Outcome: tooFar}, nil
}

// passCall goes back from a return to its call, if that gave the register back as it found it.
// A callee whose stack was smashed does not. after holds the registers once it has returned.
func passCall(r *analysis.Probe, l x86.Location, after rsp.Registers) error {
	from, err := r.Here()
	if err != nil {
		return err
	}
	if place, err := r.PlaceOf(r.Ctx, from.PC); err != nil || strings.HasSuffix(place.File, ".go") { // Go saves none
		return err
	}
	code, err := r.InstructionsBefore(r.Ctx, after[rsp.RIP])
	if err != nil || len(code) == 0 || code[len(code)-1].Mnemonic != "call" {
		return err
	}
	found, err := r.BackTo(from.Tid, rsp.Traps{rsp.At(code[len(code)-1].Address): rsp.Equals(rsp.RSP, after[rsp.RSP]).String()})
	if err != nil {
		return err
	}
	if regs, err := r.Registers(); err != nil || (found && analysis.BytesOf(regs, l) == analysis.BytesOf(after, l)) {
		return err
	}
	return r.Seek(from.Moment)
}

// leaveCall goes back to the start of a call of code without symbols, which may loop for long, or else one step.
func leaveCall(r *analysis.Probe, l x86.Location) error {
	from, err := r.Here()
	if err != nil {
		return err
	}
	call, err := r.CallAt(r.Ctx, 0, false)
	if returned := from.Regs; err == nil && call.Return != 0 {
		returned[rsp.RIP], returned[rsp.RSP] = call.Return, call.Base
		err = passCall(r, l, returned)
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
func leap(r *analysis.Probe, l x86.Location, pc uint64) error {
	code, err := r.FunctionCode(r.Ctx, pc)
	if err != nil {
		return err
	}
	if r.Learn(code); len(code) == 0 && l.IsCalleeSaved() {
		return leaveCall(r, l)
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
		_, err = r.BackTo(r.Stop().Tid, traps)
	}
	return err
}
