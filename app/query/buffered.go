package query

import (
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/x86"
)

// With rr's system call buffer, which hardware traces use, a call leaves no event, and
// what the kernel wrote is copied into place by rr's library. This file sees through that.

// callInProgress is where rr keeps, for the running thread, a pointer to the number and
// arguments of the call that its library is making. It is null between calls.
const callInProgress = 0x70001020

// bufferedCall is a system call that rr's library makes for the program.
type bufferedCall struct{ number, firstArgument uint64 }

// bufferedCallAt returns the call that the stopped thread's code at pc belongs to, or nil.
func (r *probe) bufferedCallAt(pc uint64) (*bufferedCall, error) {
	pointer, err := r.Read(callInProgress, 8)
	if err != nil || littleEndian(pointer) == 0 {
		return nil, err
	}
	// The pointer stays set while a signal handler interrupts the call.
	if place, err := r.PlaceOf(r.ctx, pc); err != nil || place.Library != traces.PreloadLibrary {
		return nil, err
	}
	words, err := r.Read(littleEndian(pointer), 16)
	if err != nil || len(words) < 16 {
		return nil, err
	}
	return &bufferedCall{littleEndian(words[:8]), littleEndian(words[8:])}, nil
}

// creditKernel turns a write that rr's library made in the kernel's stead into the system call itself.
func (r *probe) creditKernel(w write) (write, error) {
	if w.outcome != written && w.outcome != undecodable {
		return w, nil
	}
	call, err := r.bufferedCallAt(w.machine.Regs[rsp.RIP])
	if call != nil {
		w.Instruction, w.outcome = x86.Parse(w.Address, 2, "syscall"), written
		w.machine.Regs[rsp.RAX], w.machine.Regs[rsp.RDI] = call.number, call.firstArgument
	}
	return w, err
}
