package rr

import (
	"time"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file runs the program under softticks' orders.

const (
	// runPatience is the longest that a run goes without a look at whether it was interrupted.
	runPatience = 100 * time.Millisecond
	// approach is how many ticks of the clock before a distant goal a checkpoint is left. The next goal tends to be just before it.
	approach = 100_000
	// worthRestoring is how many ticks take as long to run as a checkpoint takes to restore.
	worthRestoring = 2_000_000
)

// batch is what one run under orders gave.
type batch struct {
	ring  ring
	at    instant // where it rang
	words []uint64
	tids  map[int]int // recorded ids by real ones, or nil if there is only one thread
}

// obey runs until softticks rings, or rr stops for a signal that is not passed or at the end.
// It cannot be halted, so orders have a patience.
func (e *engine) obey(o orders, passing string, room []uint64) (b batch, err error) {
	if e.stop.End {
		return b, nil
	}
	e.backward = false
	if err := e.channel.tell(follow, o.request()); err != nil {
		return b, err
	}
	stop, err := e.client.ResumeUnhalted(rsp.Motion{Packet: "vCont;c", Traps: doorbell, Passing: passing})
	if err != nil {
		return b, err
	}
	words, _, err := e.channel.ask(handIn, nil, room)
	if err != nil {
		return b, err
	}
	if b.words = words[4:]; stop.Breakpoint {
		b.ring, b.at = ring(words[0]), instant{words[1], words[2]}
		e.log.threads[int(words[3])] = stop.Tid
		stop = rsp.Stop{Tid: stop.Tid}
	}
	e.arrive(stop)
	e.scheduled, e.rang = b.ring != noRing, b.ring != noRing
	return b, nil
}

// goTo goes to the first instant that is not before a goal, or to the end of the target.
func (e *engine) goTo(goal instant) error {
	if here, err := e.Here(); err != nil || e.standsAt(here, goal) {
		return err
	}
	if err := e.cover(goal); err != nil {
		return err
	}
	if e.log.end.before(goal) {
		goal = e.log.end
		if e.log.exec == nil {
			goal = never
		}
	}
	from, err := e.prepareFor(goal)
	if err != nil {
		return err
	}
	if near := (instant{min(goal.clock, e.log.end.clock) - approach, 0}); min(goal.clock, e.log.end.clock) > from.clock+worthRestoring {
		if err := e.runTo(near); err != nil {
			return err
		}
		if _, err := e.remember(); err != nil {
			return err
		}
	}
	return e.runTo(goal)
}

func (e *engine) standsAt(here Position, goal instant) bool {
	return here.instant == goal && goal.pc != 0 && !e.midway(here) && e.scheduled
}

// prepareFor restores the best checkpoint to run to a goal from, unless here is about as good. It returns where that is.
func (e *engine) prepareFor(goal instant) (instant, error) {
	here, err := e.Here()
	if err != nil {
		return instant{}, err
	}
	best := e.latest(func(c *checkpoint) bool { return leadsTo(c.instant, c.midway, goal) || c.at.Same(e.start) })
	usable := !here.End && !e.atExec() && leadsTo(here.instant, e.midway(here), goal)
	if usable && here.instant.clock+worthRestoring/10 > best.instant.clock {
		return here.instant, nil
	}
	return best.instant, e.restore(best)
}

// runTo is goTo without the pass.
func (e *engine) runTo(goal instant) error {
	if here, err := e.Here(); err != nil || e.standsAt(here, goal) {
		return err
	}
	if _, err := e.prepareFor(goal); err != nil {
		return err
	}
	for {
		if here := e.here; here != nil && e.standsAt(*here, goal) {
			return nil
		}
		b, err := e.obey(orders{until: goal, patience: runPatience}, passAll, nil)
		if err != nil || b.ring == arrived || AtBoundary(e.stop) {
			return err
		}
		if err := e.interrupted(); err != nil {
			return err
		}
	}
}

// instantOf returns the instant of a moment, and may go there to learn it.
func (e *engine) instantOf(m moment.Moment, ifZero instant) (instant, error) {
	if m.IsZero() {
		return ifZero, nil
	}
	if m.IsBare() {
		return instant{m.Clock, m.PC}, nil
	}
	if err := e.Seek(m); err != nil {
		return instant{}, err
	}
	here, err := e.Here()
	return here.instant, err
}

// The layout of a record: see docker/softticks/record.h.
const (
	recordHead  = 3
	kindBits    = 3
	valuesShift = 4
	siteShift   = 12
	tidShift    = 32
)

func recordSize(words []uint64) int { return recordHead + int(uint8(words[2]>>valuesShift)) }

// reader turns the words of batches into records.
type reader struct {
	record  timeline.Record
	shift   int // of the watched bytes within a sample
	realTid int // of the last record, which spares most look-ups
}

func (e *engine) newReader(q timeline.Query) *reader {
	r := &reader{}
	r.record.At = moment.Moment{Trace: e.start.Trace, Tid: e.start.Tid}
	if len(q.Ranges) > 0 { // a sample keeps within the last page of the range
		first := q.Ranges[0]
		r.shift = 8 * int(first.Start-min(first.Start, (first.End-1)|4095-7))
	}
	return r
}

// read fills the reader's record from the start of words.
func (r *reader) read(words []uint64, tids map[int]int) *timeline.Record {
	record, tag, values := &r.record, words[2], words[recordHead:recordSize(words)]
	record.Kind, record.Unreadable = timeline.Kind(tag&(1<<kindBits-1)), tag>>kindBits&1 != 0
	record.At.Clock, record.At.PC, record.Values = words[0], words[1], values
	if real := int(tag >> tidShift); tids != nil && (real != r.realTid || record.At.Tid == 0) {
		record.At.Tid, r.realTid = tids[real], real
	}
	switch record.Kind {
	case timeline.Hit, timeline.Hits, timeline.Step:
		record.Site = int(uint32(tag) >> siteShift)
	case timeline.Leave:
		record.Range, record.After = timeline.Bytes(values[0], 8), values[1]
	default:
		record.Range = timeline.Range{Start: values[0], End: values[0] + values[1]}
		record.Before, record.After = values[2]>>r.shift, values[3]>>r.shift
		const locked, reads = 1 << siteShift, 2 << siteShift
		record.Goroutine, record.Locked, record.Reads = values[2], tag&locked != 0, tag&reads != 0
	}
	return record
}
