package rr

import (
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// gdb goes back over a line one instruction at a time, and rr replays from a checkpoint for each.
// So the engine logs the last instructions once, and only pretends to step back among them.
// rr follows when someone needs more than the general registers, or memory that was written since.

// trailTicks is how far back a trail reaches, on the clock.
const trailTicks = 300

// pastStep is an instruction that has run.
type pastStep struct {
	instant
	regs   rsp.Registers
	flags  uint64
	writes []timeline.Range
}

// trail is the instructions that one thread ran, with no event that wrote, just before a place.
type trail struct {
	steps []pastStep
	end   instant
	back  int  // how many of them the engine pretends not to have run
	whole bool // nothing but its length cut it short
}

// owed returns the step that the engine pretends to stand at, or nil.
func (t *trail) owed() *pastStep {
	if t.back == 0 {
		return nil
	}
	return &t.steps[len(t.steps)-t.back]
}

// hides reports whether rr has other bytes in a range than it would at the pretended place.
func (t *trail) hides(memory timeline.Range) bool {
	return slices.ContainsFunc(t.steps[len(t.steps)-t.back:], func(s pastStep) bool { return slices.ContainsFunc(s.writes, memory.Overlaps) })
}

// land takes rr to where the engine pretends to be. An interrupt must not stop that.
func (e *engine) land() error {
	step := e.trail.owed()
	if step == nil {
		return nil
	}
	stop, moves := e.stop, e.moves
	e.trail = trail{steps: e.trail.steps[:len(e.trail.steps)-e.trail.back], end: step.instant, whole: e.trail.whole}
	e.registers = ""
	err := e.unhalted(func() error { return e.runTo(step.instant) })
	e.stop, e.backward, e.moves = stop, true, moves
	return err
}

func (e *engine) landToRead(address uint64, size int) error {
	if e.trail.hides(timeline.Bytes(address, size)) {
		return e.land()
	}
	return nil
}

// landToAnswer prepares for one of gdb's packets.
func (e *engine) landToAnswer(packet string) error {
	if e.trail.back == 0 {
		return nil
	}
	var address uint64
	var size int
	if _, err := fmt.Sscanf(packet[1:], "%x,%x", &address, &size); err == nil && (packet[0] == 'm' || packet[0] == 'x') {
		return e.landToRead(address, size)
	}
	return e.land()
}

// stepBack is a reverse step.
func (e *engine) stepBack(motion rsp.Motion) (rsp.Stop, error) {
	if e.interrupted() != nil {
		return rsp.Stop{}, nil
	}
	step, err := e.previous(motion)
	if err != nil {
		return e.reportHalt(err)
	} else if step == nil || isWatched(motion.Traps, step) {
		return e.runNatively(motion)
	}
	packet, err := e.registerPacket()
	if err != nil {
		return rsp.Stop{}, err
	}
	stop := rsp.Stop{Tid: e.stop.Tid, Packet: "T05thread:" + e.client.ThreadID(e.stop.Tid) + ";"}
	back := e.trail.back + 1
	e.arrive(stop)
	e.trail.back, e.registers = back, rsp.WithRegisters(packet, step.regs, step.flags)
	return stop, nil
}

// isWatched reports whether rr must make a step itself, so that it reports a trap.
func isWatched(traps rsp.Traps, step *pastStep) bool {
	for trap := range traps {
		switch trap.Kind {
		case rsp.Breakpoint: // gdb looks for those itself after a step
		case rsp.Change:
			if slices.ContainsFunc(step.writes, timeline.Bytes(trap.Address, trap.Size).Overlaps) {
				return true
			}
		default:
			return true
		}
	}
	return false
}

// previous returns the instruction before this one, or nil if that is for rr to find.
func (e *engine) previous(motion rsp.Motion) (*pastStep, error) {
	t := &e.trail
	if t.back == 0 || (t.back == len(t.steps) && t.whole) {
		here, err := e.Here()
		other := motion.Threads != "" && rsp.ParseThread(motion.Threads) > 0 && rsp.ParseThread(motion.Threads) != here.Tid
		if err != nil || other || here.End || here.AfterSyscall() || here.instant.pc == 0 || e.midway(here) {
			return nil, err
		}
		if t.end != here.instant || (len(t.steps) == 0 && t.whole) {
			if err := e.layTrail(here); err != nil {
				return nil, err
			}
		}
	}
	if t.back == len(t.steps) {
		return nil, nil
	}
	return &t.steps[len(t.steps)-t.back-1], nil
}

// layTrail logs the instructions before here, and comes back.
func (e *engine) layTrail(here Position) error {
	stop := e.stop // before the pass moves the engine, perhaps to another thread
	if err := e.cover(here.instant); err != nil {
		return err
	}
	q, t := timeline.Query{Watch: timeline.Steps}, trail{end: here.instant, whole: true}
	from := instant{max(here.instant.clock, trailTicks) - trailTicks, 0}
	if start := e.log.borders[0].instant; from.before(start) {
		from, t.whole = start, false
	}
	s := e.newScan(q, func(r *timeline.Record) error {
		switch {
		case r.At.Tid != here.Tid || r.Kind == timeline.Kernel || r.Kind == timeline.Mapped:
			t.steps, t.whole = t.steps[:0], false
		case r.Kind == timeline.Step:
			regs, flags, _ := r.Registers()
			t.steps = append(t.steps, pastStep{instant: instant{r.At.Clock, r.At.PC}, regs: regs, flags: flags})
		case len(t.steps) > 0:
			t.steps[len(t.steps)-1].writes = append(t.steps[len(t.steps)-1].writes, r.Range)
		}
		return nil
	})
	err := e.unhalted(func() error {
		if err := e.goTo(from); err != nil {
			return err
		}
		if _, err := e.remember(); err != nil {
			return err
		}
		if _, err := s.forward(q, from, here.instant); err != nil {
			return err
		}
		if now, err := e.Here(); err != nil || (len(t.steps) > 0 && now.instant == here.instant && now.Regs == here.Regs) {
			return err
		}
		t.steps, t.whole = nil, false
		return e.Seek(here.Moment)
	})
	e.trail, e.stop, e.backward = t, stop, true
	return err
}
