package rr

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

// AtBoundary reports whether a stop is one that the target cannot go past: its start, its exec or its end.
func AtBoundary(stop rsp.Stop) bool { return stop.Start || stop.End || stop.Silent }

// arrive records a stop.
func (e *engine) arrive(stop rsp.Stop) {
	e.stop, e.here, e.registers, e.scheduled, e.rang = stop, nil, "", false, false
	e.trail.back = 0
	e.moves++
}

// resume is the one place that moves rr by running it. Going backwards, it passes
// the signal that the origin has just received, which rr would report again.
func (e *engine) resume(motion rsp.Motion, origin *Position) error {
	backward := motion.Packet[0] == 'b'
	if e.backward = backward; e.stop.End && !backward {
		return nil // rr would drop the process, and then abort
	}
	if err := e.leaveDiversion(); err != nil {
		return err
	}
	for {
		stop, err := e.carryOut(motion)
		if err != nil {
			return err
		}
		if stop.Tid == 0 {
			e.stop = rsp.Stop{Tid: e.stop.Tid, End: e.stop.End, Halted: true, Silent: true}
			return nil
		}
		if !backward || stop.Signal == 0 {
			return nil
		}
		here, err := e.standBeforeSignal()
		if err != nil || origin == nil || origin.End || here.Tid != origin.Tid || here.Ticks != origin.Ticks || here.PC != origin.PC {
			return err
		}
	}
}

// carryOut makes one motion, by the timeline if that is quicker.
func (e *engine) carryOut(motion rsp.Motion) (rsp.Stop, error) {
	switch {
	case e.log != nil && motion.Packet == "bc":
		return e.searchBack(motion)
	case e.log != nil && motion.Packet == "bs":
		return e.stepBack(motion)
	case e.log != nil && isContinue(motion.Packet):
		return e.searchOn(motion)
	}
	return e.runNatively(motion)
}

// runNatively leaves a motion to rr. If it was halted before it began, the stop's Tid is 0.
func (e *engine) runNatively(motion rsp.Motion) (rsp.Stop, error) {
	if err := e.land(); err != nil {
		return rsp.Stop{}, err
	}
	if e.log != nil { // these motions are short, and such a breakpoint would stay in rr's checkpoints: see doorbell
		motion.Traps = maps.Clone(motion.Traps)
		maps.DeleteFunc(motion.Traps, func(trap rsp.Trap, _ string) bool {
			return trap.Kind == rsp.Breakpoint && e.client.Unpatchable(trap.Address)
		})
	}
	stop, err := e.client.Resume(motion)
	if err == nil && stop.Tid != 0 {
		e.arrive(stop)
		e.scheduled = stop.Breakpoint || stop.Silent
	}
	return stop, err
}

// standBeforeSignal corrects a backward stop for a signal. rr goes on to the
// thread's previous instruction, and if that blocked in a system call, it passes
// everything that other threads did meanwhile, breakpoints included.
func (e *engine) standBeforeSignal() (Position, error) {
	stop := e.stop
	here, err := e.Here()
	if err != nil {
		return here, err
	}
	interleaved := false
	for frame, err := range e.target.Trace.Frames(context.Background(), here.Event+1) {
		if interleaved = interleaved || frame.Tid != here.Tid; err != nil || frame.Event > e.target.LastEvent() {
			return here, err
		}
		if frame.Tid != here.Tid || frame.Kind != rrtrace.Signal {
			continue
		}
		if !interleaved || frame.Signal.Deterministic {
			break
		}
		if here, err = e.SeekEvent(frame.Event - 1); err == nil && here.Tid == stop.Tid {
			e.stop = stop
		}
		return here, err
	}
	return here, nil
}

func (e *engine) leaveDiversion() error {
	if !e.diverted {
		return nil
	}
	e.diverted = false
	_, err := e.client.Exchange(rsp.CommandPacket("when", e.stop.Tid))
	return err
}

// move is resume for the driving methods, to which a halt is an error.
func (e *engine) move(motion rsp.Motion) (rsp.Stop, error) {
	if err := e.resume(motion, nil); err != nil {
		return e.stop, err
	}
	if e.stop.Halted {
		return e.stop, context.Canceled
	}
	return e.stop, nil
}

func (e *engine) Step(direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	if direction == Backward {
		return e.move(rsp.Motion{Packet: "bs", Traps: traps})
	}
	return e.stepThread(e.stop.Tid, traps)
}

func (e *engine) stepThread(tid int, traps rsp.Traps) (rsp.Stop, error) {
	return e.move(rsp.Motion{Packet: "vCont;s:" + e.client.ThreadID(tid), Traps: traps})
}

func (e *engine) Run(direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	for {
		stop, err := e.runOnce(direction, traps)
		if err != nil || stop.Signal == 0 {
			return stop, err
		}
	}
}

func (e *engine) runOnce(direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	if direction == Backward {
		return e.move(rsp.Motion{Packet: "bc", Threads: e.client.ThreadID(-1), Traps: e.withLoaderTraps(traps), Passing: e.passable()})
	}
	regs, err := e.Registers()
	if err != nil {
		return e.stop, err
	}
	under := rsp.At(regs[rsp.RIP])
	if _, ok := traps[under]; ok {
		others := maps.Clone(traps)
		delete(others, under)
		// Every thread steps, so that none runs far while the breakpoint is out.
		if stop, err := e.stepThread(-1, others); err != nil || Eventful(stop) {
			return stop, err
		}
	}
	return e.move(rsp.Motion{Packet: "vCont;c", Traps: traps, Passing: e.passable()})
}

// withLoaderTraps adds gdb's breakpoints in the dynamic loader, with a condition
// that never holds. rr searches backwards by replaying from a checkpoint, and if that
// is from before a library was loaded, it sets the library's breakpoints only after passing another.
func (e *engine) withLoaderTraps(traps rsp.Traps) rsp.Traps {
	if e.log != nil {
		return traps
	}
	all := rsp.Traps{}
	for trap := range e.loaderTraps {
		all[trap] = rsp.Never.String()
	}
	maps.Copy(all, traps)
	return all
}
