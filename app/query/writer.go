package query

import (
	"encoding/binary"
	"slices"
	"strings"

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
	owner   string // the function whose variable was neverSet
}

type outcome int

const (
	written     outcome = iota
	unwritten           // since the target began
	neverSet            // since the start of the call whose stack holds it
	undecodable         // the instruction changed it, in a way that package x86 does not know
	tooFar
)

// lastWrite goes back to the last write to a location. With a mask, it passes the writes to neighbouring bit-fields.
func (r *probe) lastWrite(l x86.Location, mask []byte) (write, error) {
	if l.Kind != x86.Memory {
		return r.lastRegisterWrite(l)
	}
	for {
		after, err := r.Read(l.Start, l.Size)
		if err != nil {
			return write{}, err
		}
		w, err := r.lastMemoryWrite(l)
		if err != nil || mask == nil || w.outcome != written {
			return w, err
		}
		before, err := r.Read(l.Start, l.Size)
		if err != nil || !sameBits(before, after, mask) {
			return w, err
		}
		if merges, err := r.mergesBits(w.Instruction); err != nil || !merges {
			return w, err
		}
	}
}

// mergesBits reports whether a store is the end of the update of a bit-field.
func (r *probe) mergesBits(store x86.Instruction) (bool, error) {
	code, err := r.InstructionsBefore(r.ctx, store.Address)
	return slices.ContainsFunc(append(code[max(0, len(code)-2):], store), func(in x86.Instruction) bool {
		return in.Mnemonic == "and" || in.Mnemonic == "or"
	}), err
}

// lastMemoryWrite watches for any access, because rr's write watchpoints miss a
// write of the value that is already there. That is common in a reused stack slot.
func (r *probe) lastMemoryWrite(l x86.Location) (write, error) {
	owner, err := r.localOwner(l.Start)
	if err != nil {
		return write{}, err
	}
	var notReaders rsp.Condition
	for readers := 0; ; readers++ {
		watch := rsp.Trap{Kind: rsp.Access, Address: l.Start, Size: l.Size}
		if readers >= maxReaders {
			watch.Kind, notReaders = rsp.Change, nil
		}
		traps := rsp.Traps{watch: notReaders.String()}
		if owner.Entry != 0 {
			traps[rsp.At(owner.Entry)] = rsp.Equals(rsp.RSP, owner.Base-8).String()
		}
		after, err := r.Read(l.Start, l.Size)
		if err != nil {
			return write{}, err
		}
		stop, err := r.Run(replay.Backward, traps)
		if err != nil || replay.AtBoundary(stop) {
			return write{outcome: unwritten}, err
		}
		w, err := r.examine(l, after)
		if err != nil || w.part.Size > 0 {
			return w, err
		}
		if w.Address == owner.Entry && w.machine.Regs[rsp.RSP] == owner.Base-8 {
			return write{outcome: neverSet, owner: owner.Function}, nil
		}
		if stop.Watch && !w.WritesMemory() && w.Mnemonic != "jmp" && w.Mnemonic != "ret" {
			notReaders = notReaders.And(rsp.Equals(rsp.RIP, w.Next()).Not())
		}
	}
}

// localOwner returns the user's call that has an address among its own variables. Its Entry is 0 if there is none.
func (r *probe) localOwner(address uint64) (replay.Call, error) {
	regs, err := r.Registers()
	if err != nil || address-(regs[rsp.RSP]-stackReach) > startupStack {
		return replay.Call{}, err
	}
	level, err := r.OwnerOf(r.ctx, address)
	if err != nil || level < 0 {
		return replay.Call{}, err
	}
	call, err := r.CallAt(r.ctx, level, false)
	atEntry := regs[rsp.RIP] == call.Entry && level == 0
	if !call.User || atEntry || address >= call.Base-8 || strings.HasSuffix(call.File, ".go") { // Go moves its stacks
		return replay.Call{}, err
	}
	return call, err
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
