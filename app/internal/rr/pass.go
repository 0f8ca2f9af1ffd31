package rr

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
)

// The pass replays a target once, a stretch at a time. It leaves a checkpoint at the
// start of each, and softticks keeps a summary of what was written and run in it.

const (
	shortestStretch = 40 * time.Millisecond
	// stretchPerPause keeps the pauses between stretches to a small part of the pass.
	stretchPerPause = 10
	maxLasting      = 160
	// flushTries bounds the events passed in search of one at which rr can fork.
	flushTries = 8
)

// border is where a stretch begins.
type border struct {
	instant
	event int64 // the last that is complete there
}

// logbook is what an engine with a timeline has learnt.
type logbook struct {
	borders  []border // the last is that of the stretch to come, unless the pass is complete
	complete bool
	end      instant // the last that can be reached, once known
	stretch  time.Duration
	budget   int             // the pages that checkpoints may hold
	exec     []timeline.Site // the call that ends the target, if rr would not survive it
	threads  map[int]int     // recorded ids by real ones
}

func (e *engine) beginLog(budget int64) error {
	e.log.end, e.log.stretch, e.log.budget, e.log.threads = never, shortestStretch, int(budget/4096), map[int]int{}
	here, err := e.Here()
	e.log.borders = []border{{here.instant, here.Event}}
	if _, execs := e.target.Next(); !execs || err != nil {
		return err
	}
	for frame, err := range e.target.Trace.Frames(context.Background(), e.target.LastEvent()+1) {
		if err == nil && frame.Kind == rrtrace.Syscall {
			e.log.exec, err = e.execSite(frame)
		}
		return err
	}
	return nil
}

// execSite finds the instruction that made a call of exec. rr dies there if that was not in the first thread.
func (e *engine) execSite(done rrtrace.Frame) (sites []timeline.Site, err error) {
	const search = 1000
	for frame, err := range e.target.Trace.Frames(context.Background(), max(e.start.Event, done.Event-search)) {
		if err != nil || frame.Event >= done.Event {
			return sites, err
		}
		isExec := frame.Kind == rrtrace.Syscall && (frame.Syscall == unix.SYS_EXECVE || frame.Syscall == unix.SYS_EXECVEAT)
		if isExec && frame.State != rrtrace.Exiting && frame.HasRegs && e.target.ThreadNumber(frame.Tid) != 0 {
			calling := timeline.Program{}.Require(rsp.Equals(rsp.RAX, uint64(frame.Syscall)))
			sites, e.execEvent = []timeline.Site{{Address: frame.Regs.PC - SyscallSize, Program: calling}}, frame
		}
	}
	return sites, nil
}

func (l *logbook) frontier() border { return l.borders[len(l.borders)-1] }

// stretchOf returns the index of the last border that is not after an instant.
func (l *logbook) stretchOf(at instant) int {
	i, exact := slices.BinarySearchFunc(l.borders, at, func(b border, at instant) int { return b.compare(at) })
	if exact {
		return i
	}
	return max(0, i-1)
}

// cover takes the pass as far as an instant.
func (e *engine) cover(at instant) error {
	return e.passWhile(func(b border) bool { return b.before(at) })
}

// coverEvent takes the pass to where an event is complete.
func (e *engine) coverEvent(event int64) error {
	return e.passWhile(func(b border) bool { return b.event < event })
}

func (e *engine) passWhile(short func(border) bool) error {
	for e.log != nil && !e.log.complete && short(e.log.frontier()) {
		if err := e.pause(); err != nil {
			return err
		}
		if e.log.complete || !short(e.log.frontier()) {
			break // another user of the engine has done it
		}
		if err := e.passStretch(); err != nil {
			return err
		}
	}
	return nil
}

// passStretch adds one stretch.
func (e *engine) passStretch() error {
	l := e.log
	if err := e.runTo(l.frontier().instant); err != nil {
		return err
	}
	if err := e.markStretch(); err != nil {
		return err
	}
	paused := time.Now()
	sealed, _, err := e.channel.ask(seal, request{uint64(len(l.borders) - 1)}, nil)
	if err != nil || l.complete {
		return err
	}
	added, err := e.remember()
	if err != nil {
		return err
	}
	added.lasting, added.inLongEvent, added.pages = true, added.at.Event == l.frontier().event, int(sealed[0])
	l.borders = append(l.borders, border{added.instant, added.at.Event})
	e.pauseCost = (3*e.pauseCost + time.Since(paused)) / 4
	return e.thin()
}

// markStretch runs for the length of a stretch, and on to where rr can make a checkpoint.
func (e *engine) markStretch() error {
	l := e.log
	o := orders{style: marking, until: never, patience: max(l.stretch, stretchPerPause*e.pauseCost), sites: l.exec, stopAtFirst: l.exec != nil}
	for tries := 0; ; {
		b, err := e.obey(o, passAll, nil)
		if err != nil {
			return err
		}
		here, err := e.Here()
		if err != nil {
			return err
		}
		if AtBoundary(e.stop) || (len(b.words) > 0 && here.Tid == e.execEvent.Tid && here.Ticks == e.execEvent.Ticks) {
			l.complete, l.end = true, here.instant
			return nil
		}
		if b.ring != late {
			o.after = b.at // a call of exec that failed, or a signal
			continue
		}
		if flushing, err := e.inFlush(here); err != nil || !flushing || tries == flushTries {
			return err
		}
		o.atEvent, o.patience, tries = true, 1, tries+1
	}
}

// inFlush reports whether rr is replaying buffered system calls, amid which it cannot fork.
func (e *engine) inFlush(here Position) (bool, error) {
	for frame, err := range e.target.Trace.Frames(context.Background(), here.Event+1) {
		return frame.Kind == rrtrace.SyscallbufFlush, err
	}
	return false, nil
}

// thin drops every other checkpoint when they are too many or too large, and makes the stretches to come twice as long.
func (e *engine) thin() error {
	lasting := slices.DeleteFunc(slices.Clone(e.checkpoints), func(c *checkpoint) bool { return !c.lasting })
	pages := 0
	for _, c := range lasting {
		pages += c.pages
	}
	if len(lasting) <= maxLasting && (pages <= e.log.budget || len(lasting) < 4) {
		return nil
	}
	slices.SortFunc(lasting, func(a, b *checkpoint) int { return a.instant.compare(b.instant) })
	e.log.stretch *= 2
	for i := 1; i < len(lasting)-1; i += 2 {
		// Neighbouring stretches mostly write the same pages.
		lasting[i+1].pages = max(lasting[i+1].pages, lasting[i].pages)
		if err := e.forget(lasting[i]); err != nil {
			return err
		}
	}
	return nil
}

// relevant returns, for each stretch that has a summary, whether a query may find anything in it.
func (e *engine) relevant(q timeline.Query) ([]byte, error) {
	var written, ran []timeline.Range
	for _, site := range q.Sites {
		ran = append(ran, timeline.Bytes(site.Address, 1))
	}
	switch q.Watch {
	case timeline.Writes:
		written = q.Ranges
	case timeline.Leaves:
		for _, r := range q.Ranges {
			written = append(written, timeline.Range{Start: r.Start + leavePlane, End: r.End + leavePlane})
		}
	case timeline.Returns:
		if q.Running == nil {
			return nil, nil
		}
	case timeline.Accesses, timeline.Steps, timeline.Touches, timeline.Shared:
		return nil, nil // summaries know nothing of these
	}
	return e.channel.askBytes(findStretches, request{}.ranges(written).ranges(ran))
}
