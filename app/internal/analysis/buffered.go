package analysis

import (
	"github.com/rrscope/rrscope/app/traces"
)

// With rr's system call buffer, which hardware traces use, a call leaves no event, and
// what the kernel wrote is copied into place by rr's library. This file sees through that.

// callInProgress is where rr keeps, for the running thread, a pointer to the number and
// arguments of the call that its library is making. It is null between calls.
const callInProgress = 0x70001020

// BufferedCall is a system call that rr's library makes for the program.
type BufferedCall struct{ Number, FirstArgument uint64 }

// BufferedCallAt returns the call that the stopped thread's code at pc belongs to, or nil.
func (r *Probe) BufferedCallAt(pc uint64) (*BufferedCall, error) {
	pointer, err := r.Read(callInProgress, 8)
	if err != nil || LittleEndian(pointer) == 0 {
		return nil, err
	}
	// The pointer stays set while a signal handler interrupts the call.
	if place, err := r.PlaceOf(r.Ctx, pc); err != nil || place.Library != traces.PreloadLibrary {
		return nil, err
	}
	words, err := r.Read(LittleEndian(pointer), 16)
	if err != nil || len(words) < 16 {
		return nil, err
	}
	return &BufferedCall{LittleEndian(words[:8]), LittleEndian(words[8:])}, nil
}
