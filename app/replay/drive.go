package replay

import (
	"context"
	"maps"

	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
)

// Direction is which way in time to go.
type Direction bool

// The two directions.
const (
	Forward  Direction = false
	Backward Direction = true
)

// Drive runs work that moves rr directly, with Run, Step and the seeks. When ctx
// ends they return its error.
func (r *Replay) Drive(ctx context.Context, work func() error) error {
	defer r.guard(ctx)()
	defer r.besideRR()()
	return r.failure(ctx, work())
}

// Stop returns why the replay last stopped.
func (r *Replay) Stop() rsp.Stop { return r.stop }

// AtBoundary reports whether a stop is one that the target cannot go past: its start, its exec or its end.
func AtBoundary(stop rsp.Stop) bool { return stop.Start || stop.End || stop.Silent }

// WentBackward reports which way rr last ran.
func (r *Replay) WentBackward() bool { return r.backward }

// AtExec reports whether running forwards has brought the process to its exec. The replay may have died there.
func (r *Replay) AtExec() bool {
	if _, execs := r.Target.Next(); !execs {
		return false
	}
	return r.diedAtExec || (r.stop.Silent && !r.stop.Halted && !r.backward && r.here != nil && r.here.Event >= r.Target.lastEvent())
}

// eventful reports whether a step ended for a reason beside being done.
func eventful(stop rsp.Stop) bool {
	return AtBoundary(stop) || stop.Watch || stop.Breakpoint || stop.Signal != 0
}

// arrive records a stop.
func (r *Replay) arrive(stop rsp.Stop) {
	r.stop, r.here, r.registers, r.scheduled = stop, nil, "", false
	r.seen.current, r.seen.adopted = false, false
}

// resume is the one place that moves rr by running it. Going backwards, it passes
// the signal that the origin has just received, which rr would report again.
func (r *Replay) resume(motion rsp.Motion, origin *Position) error {
	backward := motion.Packet[0] == 'b'
	if r.backward = backward; r.stop.End && !backward {
		return nil // rr would drop the process, and then abort
	}
	if err := r.leaveDiversion(); err != nil {
		return err
	}
	for {
		stop, err := r.rr.Resume(motion)
		if err != nil {
			return err
		}
		if stop.Tid == 0 {
			r.stop = rsp.Stop{Tid: r.stop.Tid, End: r.stop.End, Halted: true, Silent: true}
			return nil
		}
		r.arrive(stop)
		r.scheduled = stop.Breakpoint || stop.Silent
		if !backward || stop.Signal == 0 {
			return nil
		}
		here, err := r.standBeforeSignal()
		if err != nil || origin == nil || origin.End || here.Tid != origin.Tid || here.Ticks != origin.Ticks || here.PC != origin.PC {
			return err
		}
	}
}

// standBeforeSignal corrects a backward stop for a signal. rr goes on to the
// thread's previous instruction, and if that blocked in a system call, it passes
// everything that other threads did meanwhile, breakpoints included.
func (r *Replay) standBeforeSignal() (Position, error) {
	stop := r.stop
	here, err := r.Here()
	if err != nil {
		return here, err
	}
	interleaved := false
	for frame, err := range r.Target.Trace.Frames(context.Background(), here.Event+1) {
		if interleaved = interleaved || frame.Tid != here.Tid; err != nil || frame.Event > r.Target.lastEvent() {
			return here, err
		}
		if frame.Tid != here.Tid || frame.Kind != rrtrace.Signal {
			continue
		}
		if !interleaved || frame.Signal.Deterministic {
			break
		}
		if here, err = r.SeekEvent(frame.Event - 1); err == nil && here.Tid == stop.Tid {
			r.stop = stop
		}
		return here, err
	}
	return here, nil
}

func (r *Replay) leaveDiversion() error {
	if !r.diverted {
		return nil
	}
	r.diverted, r.proxy.inCalls = false, 0
	_, err := r.rr.Exchange(rsp.CommandPacket("when", r.stop.Tid))
	return err
}

// move is resume for the driving methods, to which a halt is an error.
func (r *Replay) move(motion rsp.Motion) (rsp.Stop, error) {
	if err := r.resume(motion, nil); err != nil {
		return r.stop, err
	}
	if r.stop.Halted {
		return r.stop, context.Canceled
	}
	return r.stop, nil
}

// Step runs one instruction of the stopped thread. Other threads run as they did meanwhile.
func (r *Replay) Step(direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	if direction == Backward {
		return r.move(rsp.Motion{Packet: "bs", Traps: traps})
	}
	return r.stepThread(r.stop.Tid, traps)
}

func (r *Replay) stepThread(tid int, traps rsp.Traps) (rsp.Stop, error) {
	return r.move(rsp.Motion{Packet: "vCont;s:" + r.rr.ThreadID(tid), Traps: traps})
}

// Run goes to the next trap in any thread, or to a boundary. Signals do not stop it.
func (r *Replay) Run(direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	for {
		stop, err := r.runOnce(direction, traps)
		if err != nil || stop.Signal == 0 {
			return stop, err
		}
	}
}

func (r *Replay) runOnce(direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	if direction == Backward {
		return r.move(rsp.Motion{Packet: "bc", Threads: r.rr.ThreadID(-1), Traps: r.withLoaderTraps(traps)})
	}
	regs, err := r.Registers()
	if err != nil {
		return r.stop, err
	}
	under := rsp.At(regs[rsp.RIP])
	if _, ok := traps[under]; ok {
		others := maps.Clone(traps)
		delete(others, under)
		// Every thread steps, so that none runs far while the breakpoint is out.
		if stop, err := r.stepThread(-1, others); err != nil || eventful(stop) {
			return stop, err
		}
	}
	return r.move(rsp.Motion{Packet: "vCont;c", Traps: traps})
}

// withLoaderTraps adds gdb's breakpoints in the dynamic loader, with a condition
// that never holds. rr searches backwards by replaying from a checkpoint, and if that
// is from before a library was loaded, it sets the library's breakpoints only after passing another.
func (r *Replay) withLoaderTraps(traps rsp.Traps) rsp.Traps {
	all := rsp.Traps{}
	for trap := range r.loaderTraps {
		all[trap] = rsp.Never.String()
	}
	maps.Copy(all, traps)
	return all
}

// Fits reports whether the processor has room for the watchpoints.
func (r *Replay) Fits(watchpoints rsp.Traps) (bool, error) {
	for trap, conditions := range watchpoints {
		if fits, err := r.rr.Install(trap, conditions, watchpoints); !fits {
			return false, err
		}
	}
	return true, nil
}
