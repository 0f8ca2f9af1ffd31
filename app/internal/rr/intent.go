package rr

import (
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// Intent is what a command of gdb's is for. Knowing it spares the stops that gdb would only resume from.
type Intent struct {
	// OverCalls is set for a next, in code whose stack does not move.
	OverCalls bool
	// The breakpoint at Goal ends a finish, and matters only with the stack pointer at Floor or above.
	Goal, Floor uint64
	// Ignored breakpoints are left out.
	Ignored []uint64

	first rsp.Traps // those of the command's first motion, which are not gdb's own for getting out of a call
}

// Intend applies to every motion until the next call.
func (c *Cursor) Intend(intent Intent) { c.intent = intent }

// narrowed returns the traps of a motion that the intent needs.
func (e *engine) narrowed(intent *Intent, motion rsp.Motion, origin *Position) (rsp.Traps, error) {
	goal, floor := intent.Goal, intent.Floor
	if intent.OverCalls && intent.first == nil {
		intent.first = rsp.Traps{}
		maps.Copy(intent.first, motion.Traps)
	} else if intent.OverCalls && isContinue(motion.Packet) && origin != nil && origin.Tid == e.stop.Tid {
		// gdb has stepped into a call, and set a breakpoint where it returns to. Calls within it may return there too.
		sp, returnTo, err := e.topOfStack()
		if err != nil {
			return nil, err
		}
		if _, theirs := intent.first[rsp.At(returnTo)]; !theirs && returnTo != origin.PC {
			goal, floor = returnTo, sp+8
		}
	}
	if goal == 0 && len(intent.Ignored) == 0 {
		return motion.Traps, nil
	}
	traps := maps.Clone(motion.Traps)
	maps.DeleteFunc(traps, func(trap rsp.Trap, _ string) bool {
		return trap.Kind == rsp.Breakpoint && slices.Contains(intent.Ignored, trap.Address)
	})
	if conditions, set := traps[rsp.At(goal)]; set && conditions == "" {
		traps[rsp.At(goal)] = rsp.Within(rsp.RSP, floor, math.MaxInt64).String()
	}
	return traps, nil
}

func (e *engine) topOfStack() (sp, word uint64, err error) {
	regs, err := e.Registers()
	if err != nil {
		return 0, 0, err
	}
	raw, err := e.Read(regs[rsp.RSP], 8)
	if len(raw) == 8 {
		word = binary.LittleEndian.Uint64(raw)
	}
	return regs[rsp.RSP], word, err
}

const longestCall = 8

// skipCall runs after a reverse step from some registers. If that undid a return, it goes on to the
// call, unless gdb must stop on the way. gdb would step through any part of it that has no symbols.
func (e *engine) skipCall(step rsp.Motion, from rsp.Registers) (skipped bool, err error) {
	regs, err := e.Registers()
	if err != nil || Eventful(e.stop) || regs[rsp.RSP]+8 != from[rsp.RSP] {
		return false, err
	}
	slot, returnTo, err := e.topOfStack()
	if err != nil || returnTo != from[rsp.RIP] {
		return false, err
	}
	here, err := e.Here()
	if err != nil {
		return false, err
	}
	stop := e.stop
	skipped, err = e.backToCall(step, here, slot, returnTo)
	if err != nil || !skipped {
		if errors.Is(err, rsp.ErrLost) {
			return false, err
		}
		err = e.unhalted(func() error { return e.Seek(here.Moment) })
	}
	e.stop, e.backward = stop, true
	return skipped, err
}

func (e *engine) backToCall(step rsp.Motion, here Position, slot, returnTo uint64) (bool, error) {
	q := newHunt(step).Query
	q.Watch, q.Ranges = max(q.Watch, timeline.Writes), append(q.Ranges, timeline.Bytes(slot, 8))
	var last *timeline.Record
	err := e.newScan(q, func(r *timeline.Record) error {
		last = r.Clone()
		return timeline.Done
	}).backward(q, e.log.borders[0].instant, here.instant)
	if last == nil || last.Kind != timeline.Write || last.Range.Start != slot || last.At.Tid != here.Tid || returnTo-last.At.PC > longestCall {
		return false, ignoreDone(err)
	}
	signal, err := e.lastArrival(step.Passing, here)
	if err == nil {
		err = e.goTo(instant{last.At.Clock, last.At.PC})
	}
	if err != nil {
		return false, err
	}
	call, err := e.Here()
	return call.Event >= signal, err
}
