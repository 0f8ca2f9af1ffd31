package rr

import (
	"context"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/rrtrace"
)

// This file reads what a trace says of rr's system call buffer.

const (
	// SyscallSize is the length of the instruction that makes a system call.
	SyscallSize = 2
	// Page holds the instructions through which rr and its system call buffer make calls.
	Page = 0x70000000
)

// SyscallInstruction is its code.
var SyscallInstruction = []byte{0x0f, 0x05}

// SyscallHook returns the entrance to the system call buffer, or 0 if the target has none.
func (t Target) SyscallHook() (uint64, error) {
	index, err := t.Trace.Index()
	if err != nil {
		return 0, err
	}
	for range index.Processes { // a forked process has its parent's
		if parent := index.ProcessOfThread(t.Process.Ppid, t.Program().Event); t.Program().Forked && parent != nil {
			t = TargetAt(t.Trace, parent, t.Program().Event)
		}
	}
	hooks, err := t.Trace.SyscallHooks()
	if err != nil || len(hooks) == 0 {
		return 0, err
	}
	for frame, err := range t.Trace.Frames(context.Background(), t.Program().Event) {
		if err != nil || frame.Event > t.LastEvent() {
			return 0, err
		}
		if hook := hooks[frame.Event]; hook != 0 && t.ThreadNumber(frame.Tid) != 0 {
			return hook, nil
		}
	}
	return 0, nil
}

// bufferedExit returns the event at which the buffer began the exit that is under way at an event, or 0.
func (t Target) bufferedExit(event int64) (exit int64, err error) {
	for frame, err := range t.Trace.Frames(context.Background(), max(1, event-1)) {
		if err != nil || frame.Event > event {
			return exit, err
		}
		exits := frame.Kind == rrtrace.Syscall && (frame.Syscall == unix.SYS_EXIT_GROUP || frame.Syscall == unix.SYS_EXIT)
		if exits && frame.Regs.PC == Page+SyscallSize && t.ThreadNumber(frame.Tid) != 0 {
			exit = frame.Event
		} else if !frame.Kind.IsBookkeeping() {
			exit = 0
		}
	}
	return exit, nil
}
