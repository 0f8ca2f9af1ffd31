package origin

import (
	"slices"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/internal/analysis"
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
	Machine x86.Machine
	Part    x86.Location // of the location, that it wrote
	Outcome outcome
	owner   string // the function whose variable was neverSet
	// changesOnly is set if a later write of the same value may have been passed.
	ChangesOnly bool
}

type outcome int

const (
	Written     outcome = iota
	unwritten           // since the target began
	neverSet            // since the start of the call whose stack holds it
	undecodable         // the instruction changed it, in a way that package x86 does not know
	tooFar
)

// LastWrite goes back to the last write to a location. With a mask, it passes the writes to neighbouring bit-fields.
func LastWrite(r *analysis.Probe, l x86.Location, mask []byte) (write, error) {
	w, err := lastInstructionWriting(r, l, mask)
	if err != nil {
		return w, err
	}
	return creditKernel(r, w)
}

func lastInstructionWriting(r *analysis.Probe, l x86.Location, mask []byte) (write, error) {
	if l.Kind != x86.Memory {
		return lastRegisterWrite(r, l)
	}
	for {
		after, err := r.Read(l.Start, l.Size)
		if err != nil {
			return write{}, err
		}
		w, err := LastMemoryWrite(r, l)
		if err != nil || mask == nil || w.Outcome != Written {
			return w, err
		}
		before, err := r.Read(l.Start, l.Size)
		if err != nil || !analysis.SameBits(before, after, mask) {
			return w, err
		}
		if merges, err := mergesBits(r, w.Instruction); err != nil || !merges {
			return w, err
		}
	}
}

// mergesBits reports whether a store is the end of the update of a bit-field.
func mergesBits(r *analysis.Probe, store x86.Instruction) (bool, error) {
	code, err := r.InstructionsBefore(r.Ctx, store.Address)
	return slices.ContainsFunc(append(code[max(0, len(code)-2):], store), func(in x86.Instruction) bool {
		return in.Mnemonic == "and" || in.Mnemonic == "or"
	}), err
}

// LastMemoryWrite watches for any access, because rr's write watchpoints miss a
// write of the value that is already there. That is common in a reused stack slot.
// Memory that is read all the time would take hours so, and is searched for changes alone.
func LastMemoryWrite(r *analysis.Probe, l x86.Location) (write, error) {
	owner, err := localOwner(r, l.Start)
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
	if err := passAccesses(r, l, from.Moment); err != nil {
		return w, err
	}
	w, err = (&memorySearch{memory: l, owner: owner, patience: time.Hour}).find(r)
	w.ChangesOnly = true
	return w, err
}

// passAccesses runs forwards past the first few accesses to some memory, but not past a moment.
func passAccesses(r *analysis.Probe, l x86.Location, limit moment.Moment) error {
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

func (s *memorySearch) find(r *analysis.Probe) (write, error) {
	for {
		if w, done, err := s.step(r); err != nil || done {
			return w, err
		}
	}
}

func (s *memorySearch) run(r *analysis.Probe) (rsp.Stop, error) {
	traps := rsp.Traps{}
	if s.owner.Entry != 0 {
		traps[rsp.At(s.owner.Entry)] = rsp.Equals(rsp.RSP, s.owner.Base-8).String()
	}
	watch := rsp.Trap{Kind: rsp.Access, Address: s.memory.Start, Size: s.memory.Size}
	if s.readers > 0 && s.readers < maxReaders && time.Now().Before(s.deadline) {
		traps[watch] = s.notReaders.String()
		return r.RunFor(r.Ctx, time.Until(s.deadline), replay.Backward, traps)
	}
	if s.changesOnly = s.readers > 0; s.changesOnly {
		watch.Kind = rsp.Change
	}
	traps[watch] = ""
	return r.Run(replay.Backward, traps)
}

func (s *memorySearch) step(r *analysis.Probe) (w write, done bool, err error) {
	after, err := r.Read(s.memory.Start, s.memory.Size)
	if err != nil {
		return w, true, err
	}
	stop, err := s.run(r)
	if err == nil && stop.Halted {
		return w, false, nil
	} else if err != nil || replay.AtBoundary(stop) {
		return write{Outcome: unwritten}, true, err
	}
	if w, err = examine(r, s.memory, after); err != nil || w.Part.Size > 0 {
		return w, true, err
	}
	if w.Address == s.owner.Entry && w.Machine.Regs[rsp.RSP] == s.owner.Base-8 {
		return write{Outcome: neverSet, owner: s.owner.Function}, true, nil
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
func localOwner(r *analysis.Probe, address uint64) (replay.Call, error) {
	regs, err := r.Registers()
	if err != nil || address-(regs[rsp.RSP]-analysis.StackReach) > analysis.StartupStack {
		return replay.Call{}, err
	}
	level, err := r.OwnerOf(r.Ctx, address)
	if err != nil || level < 0 {
		return replay.Call{}, err
	}
	call, err := r.CallAt(r.Ctx, level, false)
	atEntry := regs[rsp.RIP] == call.Entry && level == 0
	if !call.User || atEntry || address >= call.Base-8 || strings.HasSuffix(call.File, ".go") { // Go moves its stacks
		return replay.Call{}, err
	}
	return call, err
}

// examine says what the next instruction writes of some memory, which holds after once it has run.
func examine(r *analysis.Probe, l x86.Location, after []byte) (w write, err error) {
	if w.Instruction, w.Machine, err = r.Current(); err != nil {
		return w, err
	}
	now, err := r.Read(l.Start, l.Size)
	changed := string(now) != string(after)
	if w.Part = w.Written(l, w.Machine); w.Part.Size > 0 || !changed {
		return w, err
	}
	here, err := r.Here()
	if w.Part = l; here.AfterSyscall() {
		w.Instruction = x86.Syscall(here.PC - 2)
	} else if w.Mnemonic != "syscall" {
		w.Outcome = undecodable
	}
	return w, err
}

// creditKernel turns a write that rr's library made in the kernel's stead into the system call itself.
func creditKernel(r *analysis.Probe, w write) (write, error) {
	if w.Outcome != Written && w.Outcome != undecodable {
		return w, nil
	}
	call, err := r.BufferedCallAt(w.Machine.Regs[rsp.RIP])
	if call != nil {
		w.Instruction, w.Outcome = x86.Syscall(w.Address), Written
		w.Machine.Regs[rsp.RAX], w.Machine.Regs[rsp.RDI] = call.Number, call.FirstArgument
	}
	return w, err
}
