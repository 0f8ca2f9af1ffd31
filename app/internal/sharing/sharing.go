// Package sharing tells who else can have written some bytes, and where. A timeline sees one address in one
// process. The trace's own events say when the same memory had another address, or belonged to another process too.
package sharing

import (
	"context"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/traces"
)

// Open is the end of a window that lasts as long as its target.
const Open = math.MaxInt64

// Window is a span of events in which one process has the bytes at one address.
type Window struct {
	Target      rr.Target
	Range       timeline.Range
	From, Until int64 // it begins once From is complete, and ends before Until is
}

// Memory is every way to some bytes.
type Memory struct {
	// Own is their past, oldest first: at the addresses that mremap moved them from, in the
	// parents that they were forked from, and at last where they were asked about. These never overlap in time.
	Own []Window
	// Others are the other mappings of the same memory, if it is shared.
	Others []Window
}

// Of returns the ways to the bytes that a target has at an event.
func Of(ctx context.Context, target rr.Target, bytes timeline.Range, event int64) (memory Memory, err error) {
	a, err := newAtlas(ctx, target.Trace)
	if err != nil {
		return memory, err
	}
	memory.Own = a.past(Window{target, bytes, target.Program().Event, Open}, event, false)
	if home := a.homeOf(memory.Own, event); home != nil && home.Shared {
		memory.Others = without(a.views(*home, bytes), memory.Own)
	}
	return memory, a.err
}

// atlas is a trace's mappings. It keeps its first error.
type atlas struct {
	ctx      context.Context
	trace    *traces.Trace
	index    *traces.Index
	mappings []rrtrace.Mapping
	err      error
}

func newAtlas(ctx context.Context, trace *traces.Trace) (a *atlas, err error) {
	a = &atlas{ctx: ctx, trace: trace}
	for mapping, err := range rrtrace.Mappings(trace.Path) {
		if err != nil {
			return nil, err
		}
		mapping.Path, mapping.File = "", ""
		a.mappings = append(a.mappings, mapping)
	}
	a.index, err = trace.Index()
	return a, err
}

func (a *atlas) frame(event int64) (frame rrtrace.Frame) {
	if a.err == nil {
		frame, a.err = frameAt(a.ctx, a.trace, event)
	}
	return frame
}

func frameAt(ctx context.Context, trace *traces.Trace, event int64) (rrtrace.Frame, error) {
	for frame, err := range trace.Frames(ctx, event) {
		return frame, err
	}
	return rrtrace.Frame{}, nil
}

// covers reports whether a mapping was made within a window, over its first byte.
func (a *atlas) covers(m rrtrace.Mapping, w Window) bool {
	return m.Start <= w.Range.Start && w.Range.Start < m.End && w.From <= m.Event && m.Event < w.Until &&
		m.Event <= w.Target.LastEvent() && w.Target.ThreadNumber(a.frame(m.Event).Tid) != 0
}

// latest returns the last mapping of a window up to an event, or nil.
func (a *atlas) latest(w Window, event int64) *rrtrace.Mapping {
	for i, m := range slices.Backward(a.mappings) {
		if m.Event <= event && a.covers(m, w) {
			return &a.mappings[i]
		}
	}
	return nil
}

// homeOf returns the mapping that holds the bytes at an event.
func (a *atlas) homeOf(own []Window, event int64) *rrtrace.Mapping {
	for _, w := range slices.Backward(own) {
		if m := a.latest(w, event); m != nil {
			return m
		}
	}
	return nil
}

// past returns a window and those that led to it, as of an event. An address that the bytes
// have left matters only since it was mapped. The one that was asked about matters all along.
func (a *atlas) past(w Window, event int64, left bool) []Window {
	for m := a.latest(w, event); m != nil; m = a.latest(w, m.Event-1) {
		old, kept := MovedFrom(a.frame(m.Event), w.Range)
		if kept && old != w.Range {
			earlier := Window{w.Target, old, w.From, m.Event}
			w.From = m.Event
			return append(a.past(earlier, m.Event-1, true), w)
		} else if !kept && left {
			w.From = m.Event
			return []Window{w}
		} else if !kept {
			event = 0 // whatever was there before, these bytes did not come from it
			break
		}
	}
	if parent := a.parentOf(w.Target.Process); w.Target.Program().Forked && parent != nil {
		target := rr.TargetAt(a.trace, parent, w.From)
		return append(a.past(Window{target, w.Range, target.Program().Event, w.From}, event, left), w)
	}
	return []Window{w}
}

func (a *atlas) parentOf(child *traces.Process) *traces.Process {
	if parent := a.index.ProcessOfThread(child.Ppid, child.Start); parent != nil && parent.Start < child.Start {
		return parent
	}
	return nil
}

// MovedFrom returns where some bytes were before an event, if that was a call of mremap that kept them.
func MovedFrom(frame rrtrace.Frame, bytes timeline.Range) (old timeline.Range, kept bool) {
	const page = 4096
	from, size, to := frame.Regs.Args[0], (frame.Regs.Args[1]+page-1)&^(page-1), uint64(frame.Regs.Result)
	kept = frame.Kind == rrtrace.Syscall && frame.Syscall == unix.SYS_MREMAP && frame.State == rrtrace.Exiting && bytes.Start-to < size
	return timeline.Range{Start: bytes.Start - to + from, End: bytes.End - to + from}, kept
}

// views returns a window for each shared mapping of the part of a file that some bytes of one mapping are.
func (a *atlas) views(home rrtrace.Mapping, bytes timeline.Range) (views []Window) {
	offset := uint64(home.Offset) + bytes.Start - home.Start
	for _, m := range a.mappings {
		within := offset - uint64(m.Offset)
		if !m.Shared || m.Device != home.Device || m.Inode != home.Inode || within >= m.End-m.Start {
			continue
		}
		if process := a.index.ProcessOfThread(a.frame(m.Event).Tid, m.Event); process != nil {
			there := timeline.Bytes(m.Start+within, int(bytes.End-bytes.Start))
			views = append(views, a.withHeirs(Window{rr.TargetAt(a.trace, process, m.Event), there, m.Event, Open})...)
		}
	}
	return views
}

// withHeirs ends a window at the next mapping of its address, and adds those of the children that it was forked into.
func (a *atlas) withHeirs(w Window) []Window {
	if next := slices.IndexFunc(a.mappings, func(m rrtrace.Mapping) bool { return m.Event > w.From && a.covers(m, w) }); next >= 0 {
		w.Until = a.mappings[next].Event
	}
	all := []Window{w}
	for _, child := range a.index.Processes {
		inTime := w.From < child.Start && child.Start < w.Until && child.Start <= w.Target.LastEvent()
		if inTime && child.Ppid == w.Target.Process.Pid && child.Images[0].Forked && !a.isVforked(child) {
			all = append(all, a.withHeirs(Window{rr.Target{Trace: a.trace, Process: child}, w.Range, child.Start, Open})...)
		}
	}
	return all
}

func (a *atlas) isVforked(child *traces.Process) (is bool) {
	if a.err == nil {
		is, a.err = isVforked(a.trace, child)
	}
	return is
}

// without takes from some windows the time that others cover.
func without(windows, covered []Window) (rest []Window) {
	for _, w := range windows {
		for _, c := range covered {
			if c.Target.Same(w.Target) && c.Range == w.Range && c.From <= w.From {
				w.From = max(w.From, c.Until)
			}
		}
		if w.From < w.Until {
			rest = append(rest, w)
		}
	}
	return rest
}
