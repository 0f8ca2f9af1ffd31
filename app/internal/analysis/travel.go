package analysis

import (
	"maps"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
)

// TrapsAt returns the traps for a location as gdb takes it, in the code that is loaded.
func (r *Probe) TrapsAt(location string) (traps rsp.Traps, err error) {
	err = r.WithBreakpoint(r.Ctx, location, "", func(number int) error {
		sites, err := r.Sites(r.Ctx, number)
		traps = sites.Hits
		return err
	})
	return traps, err
}

// ForwardTo runs to the first hit of a location that is accepted.
func (r *Probe) ForwardTo(location string, accept func() (bool, error)) (bool, error) {
	traps, err := r.TrapsAt(location)
	if err != nil {
		return false, err
	}
	return r.RunUntil(replay.Forward, traps, accept)
}

func AnyHit() (bool, error) { return true, nil }

// RunUntil runs from trap to trap until one is accepted. If none is, it ends at a boundary.
func (r *Probe) RunUntil(direction replay.Direction, traps rsp.Traps, accept func() (bool, error)) (bool, error) {
	for len(traps) > 0 {
		if stop, err := r.Run(direction, traps); err != nil || replay.AtBoundary(stop) {
			return false, err
		}
		if accepted, err := accept(); err != nil || accepted {
			return accepted, err
		}
	}
	return false, nil
}

// GoToSyscall goes to just before the system call that begins at an event, with pc after its instruction.
// The event before it will not do: the thread may have run for long since.
func (r *Probe) GoToSyscall(event int64, tid int, pc uint64) (found bool, err error) {
	const syscallSize = 2
	here, err := r.SeekEvent(event - 1)
	if err != nil || (here.Tid == tid && here.PC == pc-syscallSize) {
		return true, err
	}
	return r.RunUntil(replay.Forward, rsp.Traps{rsp.At(pc - syscallSize): ""}, func() (bool, error) { return r.Stop().Tid == tid, nil })
}

// GoToFork goes to the end of a leg: the last moment at which the parent's memory is also the child's.
func (r *Probe) GoToFork(l Leg) error {
	for frame, err := range l.Trace.Frames(r.Ctx, l.Until) {
		if err != nil {
			return err
		}
		if frame.Kind == rrtrace.Syscall && frame.State != rrtrace.Exiting && frame.HasRegs {
			if found, err := r.GoToSyscall(frame.Event, frame.Tid, frame.Regs.PC); err != nil || found {
				return err
			}
		}
		break
	}
	_, err := r.SeekEvent(l.Until - 1)
	return err
}

// ForkMoment is GoToFork, and returns that moment.
func (r *Probe) ForkMoment(l Leg) (moment.Moment, error) {
	if err := r.GoToFork(l); err != nil {
		return moment.Moment{}, err
	}
	return r.Now()
}

// GoroutineRegister is r14, where Go keeps the running goroutine.
const GoroutineRegister = rsp.R8 + 6

// sameTask returns a test of whether the replay is in the thread that it is in now. For Go code it
// goes by the goroutine, which moves between threads.
func (r *Probe) sameTask(file string) (func(rsp.Registers) bool, error) {
	tid := r.Stop().Tid
	now, err := r.Registers()
	if IsGo(file) {
		return func(regs rsp.Registers) bool { return regs[GoroutineRegister] == now[GoroutineRegister] }, err
	}
	return func(rsp.Registers) bool { return r.Stop().Tid == tid }, err
}

// BackWithin goes back to the last accepted trap since the call at a level began. If there is none, it stays.
func (r *Probe) BackWithin(level int, traps rsp.Traps, accept func() (bool, error)) (found bool, err error) {
	from, err := r.Here()
	if err != nil || len(traps) == 0 {
		return false, err
	}
	call, err := r.CallAt(r.Ctx, level, false)
	if err != nil || call.Entry == 0 {
		return false, err
	}
	ours, err := r.sameTask(call.File)
	if err != nil {
		return false, err
	}
	traps = maps.Clone(traps)
	traps[rsp.At(call.Entry)] = ""
	_, err = r.RunUntil(replay.Backward, traps, func() (bool, error) {
		regs, err := r.Registers()
		if err != nil || !ours(regs) {
			return false, err
		} else if regs[rsp.RIP] == call.Entry {
			return IsGo(call.File) || regs[rsp.RSP] == call.Base-8, nil // Go moves its stacks
		}
		found, err = accept()
		return found, err
	})
	if err == nil && !found {
		err = r.Seek(from.Moment)
	}
	return found, err
}
