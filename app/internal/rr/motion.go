package rr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file serves a continue in either direction from the timeline. It stops where rr's
// breakpoints and watchpoints would, at no cost for a hit whose condition fails or for a stretch with none.

func isContinue(packet string) bool {
	return strings.HasPrefix(packet, "vCont;") && !strings.ContainsAny(strings.ReplaceAll(packet, "vCont", ""), "sSr")
}

// hunt is a motion's traps as a query.
type hunt struct {
	timeline.Query
	watchpoints []rsp.Trap
	tid         int // the only thread to stop in, or 0
	caught      *timeline.Record
	by          rsp.Trap // the watchpoint that caught it
}

func newHunt(motion rsp.Motion) *hunt {
	h := &hunt{Query: timeline.Query{Sites: timeline.SitesOf(motion.Traps)}}
	if motion.Threads != "" {
		h.tid = max(0, rsp.ParseThread(motion.Threads))
	}
	for _, trap := range slices.SortedFunc(maps.Keys(motion.Traps), func(a, b rsp.Trap) int { return cmp.Compare(a.Address, b.Address) }) {
		if trap.Kind == rsp.InProcessor(0).Kind {
			h.Sites = append(h.Sites, timeline.SitesOf(rsp.Traps{rsp.At(trap.Address): motion.Traps[trap]})...)
		} else if trap.Kind != rsp.Breakpoint {
			h.watchpoints, h.Ranges = append(h.watchpoints, trap), append(h.Ranges, timeline.Bytes(trap.Address, trap.Size))
			if h.Watch = max(h.Watch, timeline.Writes); trap.Kind != rsp.Change {
				h.Watch = timeline.Accesses
			}
		}
	}
	return h
}

func (h *hunt) visit(r *timeline.Record) error {
	if (h.tid != 0 && r.At.Tid != h.tid) || (r.At.Tid == 0 && r.Kind == timeline.Hit) {
		return nil
	}
	if r.Kind == timeline.Hit {
		h.caught = r.Clone()
		return timeline.Done
	}
	for i, trap := range h.watchpoints {
		// gdb passes a write that changed nothing, but slowly.
		same := i == 0 && r.Kind != timeline.Mapped && trap.Size <= 8 && (r.Before^r.After)<<(64-8*trap.Size) == 0
		if h.Ranges[i].Overlaps(r.Range) && (trap.Kind != rsp.Change || (r.IsWrite() && !same)) {
			h.caught, h.by = r.Clone(), trap
			return timeline.Done
		}
	}
	return nil
}

// searchOn is a continue forwards.
func (e *engine) searchOn(motion rsp.Motion) (rsp.Stop, error) {
	here, err := e.Here()
	if err != nil || e.interrupted() != nil {
		return rsp.Stop{}, err
	}
	h := newHunt(motion)
	h.Eager = h.Watch == timeline.Nothing
	s := e.newScan(h.Query, h.visit)
	s.passing, s.fence = motion.Passing, func(from int64) (int64, error) { return e.nextArrival(motion.Passing, from) }
	stopped, err := s.forward(h.Query, here.instant, never)
	switch {
	case h.caught != nil:
		return e.reportCatch(h, Forward)
	case err != nil:
		return e.reportHalt(err)
	case stopped:
		return e.stop, nil
	}
	if err := e.goTo(never); err != nil { // just before an exec, which is left to rr
		return e.reportHalt(err)
	}
	return e.runNatively(rsp.Motion{Packet: "vCont;c", Passing: motion.Passing})
}

// searchBack is a continue backwards. It leaves to rr only the last step back to a signal.
func (e *engine) searchBack(motion rsp.Motion) (rsp.Stop, error) {
	here, err := e.Here()
	if err != nil || e.interrupted() != nil {
		return rsp.Stop{}, err
	}
	signal, err := e.lastArrival(motion.Passing, here)
	if err == nil {
		err = e.cover(here.instant)
	}
	if err != nil {
		return e.reportHalt(err)
	}
	h, floor := newHunt(motion), e.lastingBefore(signal).instant
	if err := e.newScan(h.Query, h.visit).backward(h.Query, floor, here.instant); h.caught == nil && err != nil {
		return e.reportHalt(err)
	}
	if h.caught != nil {
		stop, err := e.reportCatch(h, Backward)
		if err != nil || stop.Halted || e.here.Event >= signal {
			return stop, err
		}
	}
	if signal == 0 {
		return e.reportStart()
	}
	return e.backToSignal(here, signal, motion)
}

func (e *engine) backToSignal(from Position, signal int64, motion rsp.Motion) (rsp.Stop, error) {
	start := from.Moment
	if i := slices.IndexFunc(e.log.borders, func(b border) bool { return b.event > signal }); i >= 0 && e.log.borders[i].before(from.instant) {
		start = e.bare(e.log.borders[i].instant)
	}
	if err := e.Seek(start); err != nil {
		return e.reportHalt(err)
	}
	e.backward, motion.Traps = true, nil
	return e.runNatively(motion)
}

// reportCatch goes to what a hunt caught. A watchpoint stops on the far side of the access.
func (e *engine) reportCatch(h *hunt, direction Direction) (rsp.Stop, error) {
	r, reason := h.caught, "swbreak:;"
	err := e.goTo(instant{r.At.Clock, r.At.PC})
	if r.Kind != timeline.Hit && err == nil {
		reason = fmt.Sprintf("watch:%x;", h.by.Address)
		switch byKernel := r.Kind == timeline.Kernel || r.Kind == timeline.Mapped; {
		case byKernel && direction == Backward:
			err = e.goTo(instant{r.Values[4], r.Values[5]})
		case !byKernel && direction == Forward:
			err = e.goTo(instant{r.At.Clock, r.At.PC + 1})
		}
	}
	if err != nil {
		return e.reportHalt(err)
	}
	return e.report(rsp.Stop{Breakpoint: r.Kind == timeline.Hit, Watch: r.Kind != timeline.Hit}, "05", reason, direction)
}

func (e *engine) reportStart() (rsp.Stop, error) {
	if err := e.Seek(e.start); err != nil {
		return e.reportHalt(err)
	}
	return e.report(rsp.Stop{Start: true}, "00", "replaylog:begin;", Backward)
}

// reportHalt turns an interrupt into a stop, wherever the search had come to.
func (e *engine) reportHalt(err error) (rsp.Stop, error) {
	if !errors.Is(err, context.Canceled) {
		return rsp.Stop{}, err
	}
	return e.report(rsp.Stop{Halted: true, Silent: true, End: e.stop.End}, "00", "", Direction(e.backward))
}

// report gives the place where the engine stands a reason, in the form that rr would.
func (e *engine) report(stop rsp.Stop, signal, reason string, direction Direction) (rsp.Stop, error) {
	stop.Tid = e.stop.Tid
	stop.Packet = "T" + signal + "thread:" + e.client.ThreadID(stop.Tid) + ";" + reason
	e.stop, e.backward = stop, bool(direction)
	_, err := e.Here()
	return stop, err
}
