package query

import (
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// maxReaders is how many different reading instructions a search passes before it looks for changes alone.
	maxReaders = 40
	// stepsBeforeLeap is how far a search for a register's writer steps before it sets breakpoints instead.
	stepsBeforeLeap = 24
	maxStepsBack    = 5000
)

// write is the instruction that last wrote a location. The replay stands just before it.
type write struct {
	x86.Instruction
	machine x86.Machine
	part    x86.Location // of the location, that it wrote
	outcome outcome
}

type outcome int

const (
	written     outcome = iota
	unwritten           // since the target began
	undecodable         // the instruction changed it, in a way that package x86 does not know
	tooFar
)

func (r *probe) lastWrite(l x86.Location) (write, error) {
	if l.Kind == x86.Memory {
		return r.lastMemoryWrite(l)
	}
	return r.lastRegisterWrite(l)
}

// lastMemoryWrite watches for any access, because rr's write watchpoints miss a
// write of the value that is already there. That is common in a reused stack slot.
func (r *probe) lastMemoryWrite(l x86.Location) (write, error) {
	var notReaders rsp.Condition
	for readers := 0; ; readers++ {
		watch := rsp.Trap{Kind: rsp.Access, Address: l.Start, Size: l.Size}
		if readers >= maxReaders {
			watch.Kind, notReaders = rsp.Change, nil
		}
		before, err := r.Read(l.Start, l.Size)
		if err != nil {
			return write{}, err
		}
		if stop, err := r.Run(replay.Backward, rsp.Traps{watch: notReaders.String()}); err != nil || replay.AtBoundary(stop) {
			return write{outcome: unwritten}, err
		}
		w, err := r.examine(l, before)
		if err != nil || w.part.Size > 0 {
			return w, err
		}
		if !w.WritesMemory() && w.Mnemonic != "jmp" && w.Mnemonic != "ret" {
			notReaders = notReaders.And(rsp.Equals(rsp.RIP, w.Next()).Not())
		}
	}
}

// examine says what the next instruction writes of some memory, which holds after once it has run.
func (r *probe) examine(l x86.Location, after []byte) (w write, err error) {
	if w.Instruction, w.machine, err = r.current(); err != nil {
		return w, err
	}
	now, err := r.Read(l.Start, l.Size)
	changed := string(now) != string(after)
	if w.part = w.Written(l, w.machine); w.part.Size > 0 || !changed {
		return w, err
	}
	here, err := r.Here()
	if w.part = l; here.AfterSyscall() {
		w.Instruction = x86.Parse(here.PC-2, 2, "syscall")
	} else if w.Mnemonic != "syscall" {
		w.outcome = undecodable
	}
	return w, err
}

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

// leap runs back to the last instruction of this function that could have written a register:
// one that names it, the return from a call, or the function's entry.
func (r *probe) leap(l x86.Location, pc uint64) error {
	code, err := r.FunctionCode(r.ctx, pc)
	if err != nil {
		return err
	}
	r.learn(code)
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
