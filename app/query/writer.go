package query

import (
	"slices"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// maxReaders is how many different reading instructions a search passes before it looks for changes alone.
	maxReaders = 40
	// readPatience is how long it passes them for.
	readPatience = time.Second
)

// write is the instruction that last wrote a location. The replay stands just before it.
type write struct {
	x86.Instruction
	machine x86.Machine
	part    x86.Location // of the location, that it wrote
	outcome outcome
	owner   string // the function whose variable was neverSet
	// changesOnly is set if a later write of the same value may have been passed.
	changesOnly bool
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
	w, err := r.lastInstructionWriting(l, mask)
	if err != nil {
		return w, err
	}
	return r.creditKernel(w)
}

func (r *probe) lastInstructionWriting(l x86.Location, mask []byte) (write, error) {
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
// Memory that is read all the time would take hours so, and is searched for changes alone.
func (r *probe) lastMemoryWrite(l x86.Location) (write, error) {
	owner, err := r.localOwner(l.Start)
	if err != nil {
		return write{}, err
	}
	from, err := r.Here()
	if err != nil {
		return write{}, err
	}
	s := &memorySearch{memory: l, owner: owner, patience: readPatience}
	w, err := s.find(r)
	if err != nil || !s.changesOnly {
		return w, err
	}
	// The likeliest write to have been missed is an initialisation to zero, before the reads began.
	if err := r.passAccesses(l, from.Moment); err != nil {
		return w, err
	}
	w, err = (&memorySearch{memory: l, owner: owner, patience: time.Hour}).find(r)
	w.changesOnly = true
	return w, err
}

// passAccesses runs forwards past the first few accesses to some memory, but not past a moment.
func (r *probe) passAccesses(l x86.Location, limit moment.Moment) error {
	for range maxReaders - 1 {
		if _, err := r.Run(replay.Forward, rsp.Traps{{Kind: rsp.Access, Address: l.Start, Size: l.Size}: ""}); err != nil {
			return err
		}
		if here, err := r.Here(); err != nil {
			return err
		} else if !here.Before(limit) {
			return r.Seek(limit)
		}
	}
	return nil
}

// memorySearch is the state of lastMemoryWrite.
type memorySearch struct {
	memory      x86.Location
	owner       replay.Call
	notReaders  rsp.Condition
	readers     int
	patience    time.Duration // for passing reads, once there has been one
	deadline    time.Time
	changesOnly bool
}

func (s *memorySearch) find(r *probe) (write, error) {
	for {
		if w, done, err := s.step(r); err != nil || done {
			return w, err
		}
	}
}

func (s *memorySearch) run(r *probe) (rsp.Stop, error) {
	traps := rsp.Traps{}
	if s.owner.Entry != 0 {
		traps[rsp.At(s.owner.Entry)] = rsp.Equals(rsp.RSP, s.owner.Base-8).String()
	}
	watch := rsp.Trap{Kind: rsp.Access, Address: s.memory.Start, Size: s.memory.Size}
	if s.readers > 0 && s.readers < maxReaders && time.Now().Before(s.deadline) {
		traps[watch] = s.notReaders.String()
		return r.RunFor(r.ctx, time.Until(s.deadline), replay.Backward, traps)
	}
	if s.changesOnly = s.readers > 0; s.changesOnly {
		watch.Kind = rsp.Change
	}
	traps[watch] = ""
	return r.Run(replay.Backward, traps)
}

func (s *memorySearch) step(r *probe) (w write, done bool, err error) {
	after, err := r.Read(s.memory.Start, s.memory.Size)
	if err != nil {
		return w, true, err
	}
	stop, err := s.run(r)
	if err == nil && stop.Halted {
		return w, false, nil
	} else if err != nil || replay.AtBoundary(stop) {
		return write{outcome: unwritten}, true, err
	}
	if w, err = r.examine(s.memory, after); err != nil || w.part.Size > 0 {
		return w, true, err
	}
	if w.Address == s.owner.Entry && w.machine.Regs[rsp.RSP] == s.owner.Base-8 {
		return write{outcome: neverSet, owner: s.owner.Function}, true, nil
	}
	if s.readers++; s.readers == 1 {
		s.deadline = time.Now().Add(s.patience)
	}
	if stop.Watch && !w.WritesMemory() && w.Mnemonic != "jmp" && w.Mnemonic != "ret" {
		s.notReaders = s.notReaders.And(rsp.Equals(rsp.RIP, w.Next()).Not())
	}
	return w, false, nil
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
