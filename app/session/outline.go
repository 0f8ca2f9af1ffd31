package session

import (
	"slices"
	"strings"
	"syscall"

	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	maxOutlineProcesses = 16
	maxOutlineThreads   = 16
)

// Outline is the shape of a recording in time. A session stores it, so that its timeline outlives the trace.
type Outline struct {
	LastEvent int64            `json:"last_event"`
	Processes []OutlineProcess `json:"processes"`
	Omitted   int              `json:"omitted,omitempty"` // processes and threads left out
}

// OutlineProcess is one process of an Outline.
type OutlineProcess struct {
	Pid     int             `json:"pid"`
	Command string          `json:"command"`
	Ending  string          `json:"ending"`
	Failed  bool            `json:"failed,omitempty"`
	Threads []OutlineThread `json:"threads"` // in order of thread_id
}

// OutlineThread is the life of one thread, in events.
type OutlineThread struct {
	Tid   int   `json:"tid"`
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

func outlineOf(index *traces.Index, debugged *traces.Process) Outline {
	processes := index.Processes
	if len(processes) > maxOutlineProcesses {
		processes = slices.Clone(processes[:maxOutlineProcesses])
		if !slices.Contains(processes, debugged) {
			processes[maxOutlineProcesses-1] = debugged
		}
	}
	outline := Outline{LastEvent: index.LastEvent, Omitted: len(index.Processes) - len(processes)}
	for _, process := range processes {
		entry := OutlineProcess{
			Pid: process.Pid, Command: CommandOf(process), Ending: process.Ending(),
			Failed: process.Exit != nil && *process.Exit != (traces.Exit{}),
		}
		for _, thread := range process.Threads[:min(len(process.Threads), maxOutlineThreads)] {
			entry.Threads = append(entry.Threads, OutlineThread{thread.Tid, thread.Start, thread.End})
		}
		outline.Omitted += len(process.Threads) - len(entry.Threads)
		outline.Processes = append(outline.Processes, entry)
	}
	return outline
}

// CommandOf returns the command line that a process ran last.
func CommandOf(process *traces.Process) string {
	return view.Shorten(view.Printable(strings.Join(process.LastImage().Args, " ")), 200)
}

// SignalOf names a Linux signal.
func SignalOf(number int) Signal {
	return Signal{Name: traces.SignalName(number), Meaning: syscall.Signal(number).String()}
}
