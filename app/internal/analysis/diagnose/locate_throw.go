package diagnose

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file goes back from where a runtime gave up to where the program threw or panicked.

// The layout of a C++ exception, around its header for the unwinder.
const (
	unwindHeaderSize = 0x20 // the thrown object follows it
	primaryOffset    = 0x50 // before the header of a rethrown exception_ptr lies the address of its object
	dependentClass   = 1    // the low byte of such a header
)

// maxParks is how many of Go's own goroutines are passed in search of one of the user's.
const maxParks = 100

// goToThrow goes to where the exception that reached std::terminate was first thrown, in any thread.
func (e *examiner) goToThrow() error {
	failure, err := e.Here()
	if err != nil {
		return err
	}
	if found, err := e.BackToCall("__cxa_begin_catch"); err != nil || !found { // std::terminate catches it
		return err
	}
	object, err := caughtObject(e.Probe)
	if err != nil {
		return err
	}
	traps, err := e.Entries(rsp.Equals(rsp.RDI, object), "__cxa_throw", "__cxa_init_primary_exception")
	if err != nil {
		return err
	}
	if found, err := e.BackTo(analysis.AnyThread, traps); err != nil || found {
		return err
	}
	return e.Seek(failure.Moment)
}

func caughtObject(r *analysis.Probe) (uint64, error) {
	regs, err := r.Registers()
	if err != nil {
		return 0, err
	}
	header := regs[rsp.RDI]
	if class, err := r.Word(header); err != nil || byte(class) != dependentClass {
		return header + unwindHeaderSize, err
	}
	return r.Word(header - primaryOffset)
}

// goToParked goes to where the last of the user's goroutines went to sleep.
func (e *examiner) goToParked() error {
	traps, err := e.Entries(nil, "runtime.gopark")
	for parks := 0; parks < maxParks && err == nil; parks++ {
		var found bool
		var frames replay.Frames
		if found, err = e.BackTo(analysis.AnyThread, traps); err != nil || !found {
			break
		}
		if frames, err = e.ToUser(e.Ctx); err == nil && frames.User().User {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return e.goToOutput(e.failure.Report.At)
}
