package rr

import (
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/traces"
)

// Target is what one replay can debug: one process between two execs. rr shows
// gdb a single process and does not let it cross an exec.
type Target struct {
	Trace   *traces.Trace
	Process *traces.Process
	Image   int // an index into Process.Images
}

// TargetAt returns the target that a process is at an event.
func TargetAt(trace *traces.Trace, process *traces.Process, event int64) Target {
	return Target{Trace: trace, Process: process, Image: process.ImageIndexAt(event)}
}

// TargetOf returns the target that holds a moment.
func TargetOf(trace *traces.Trace, m moment.Moment) (Target, error) {
	index, err := trace.Index()
	if err != nil {
		return Target{}, err
	}
	process := index.ProcessOfThread(m.Tid, m.Event)
	if m.Trace != moment.Tag(trace.ID) || process == nil || m.Event > index.LastEvent {
		return Target{}, fault.New(fault.Invalid, "That moment belongs to another recording, not to %s.", trace.Name).
			Then("Use it in a session of the trace that it came from.")
	}
	return TargetAt(trace, process, m.Event), nil
}

// Program returns the executable and arguments that the process has in this target.
func (t Target) Program() traces.Image { return t.Process.Images[t.Image] }

// Next returns the target after this one's exec, if there is one.
func (t Target) Next() (Target, bool) {
	t.Image++
	return t, t.Image < len(t.Process.Images)
}

// LastEvent is the last event that can be complete within the target.
func (t Target) LastEvent() int64 {
	if next, ok := t.Next(); ok {
		return next.Program().Event - 1
	}
	return t.Process.End
}

// Same reports whether one replay serves both targets.
func (t Target) Same(other Target) bool {
	return t.Trace.ID == other.Trace.ID && t.Trace.Path == other.Trace.Path &&
		t.Process.Pid == other.Process.Pid && t.Process.Start == other.Process.Start && t.Image == other.Image
}

// ThreadNumber counts a process's threads in order of creation, from 1. gdb's own
// numbers depend on the path that a replay took, so they would not survive a restart.
func (t Target) ThreadNumber(tid int) int {
	for i, thread := range t.Process.Threads {
		if thread.Tid == tid {
			return i + 1
		}
	}
	return 0
}
