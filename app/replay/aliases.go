package replay

import (
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/traces"
)

type (
	// Target is what one replay can debug: one process between two execs.
	Target = rr.Target
	// Position is the stopped thread's moment and registers.
	Position = rr.Position
	// Direction is which way in time to go.
	Direction = rr.Direction
)

// The two directions.
const (
	Forward  = rr.Forward
	Backward = rr.Backward
)

// TargetAt returns the target that a process is at an event.
func TargetAt(trace *traces.Trace, process *traces.Process, event int64) Target {
	return rr.TargetAt(trace, process, event)
}

// TargetOf returns the target that holds a moment.
func TargetOf(trace *traces.Trace, m moment.Moment) (Target, error) { return rr.TargetOf(trace, m) }

// AtBoundary reports whether a stop is one that the target cannot go past: its start, its exec or its end.
func AtBoundary(stop rsp.Stop) bool { return rr.AtBoundary(stop) }

// What gdb tells of the program.
type (
	Part      = gdb.Part
	Call      = gdb.Call
	Shortcut  = gdb.Shortcut
	Frame     = gdb.Frame
	Frames    = gdb.Frames
	Thread    = gdb.Thread
	Selection = gdb.Selection
	Value     = gdb.Value
	Opened    = gdb.Opened
	Goroutine = gdb.Goroutine
	Census    = gdb.Census
	GoStack   = gdb.GoStack
	PointSpec = gdb.PointSpec
)

// ConditionStandIn starts the condition that gdb reports for one that the scripts test in its place.
const ConditionStandIn = gdb.ConditionStandIn
