package traces

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/view"
)

const outputTailSize = 3000 // six times this, if it all needs escaping, still fits in a reply

// Recording is the outcome of Record. A crash is a successful recording.
type Recording struct {
	Trace       view.Text    `json:"trace" jsonschema:"The trace's name; null if until_failure saw no failure."`
	Summary     string       `json:"summary"`
	Failed      bool         `json:"failed" jsonschema:"A process crashed, the program exited non-zero, or the timeout cut it off."`
	ExitCode    *int         `json:"exit_code" jsonschema:"Of the first process. Death by signal N is -N."`
	Signal      view.Text    `json:"signal" jsonschema:"The signal that killed the first process."`
	FailedPid   view.Number  `json:"failed_pid"`
	TimedOut    bool         `json:"timed_out"`
	Interrupted bool         `json:"interrupted,omitempty"`
	Attempts    int          `json:"attempts"`
	Processes   int          `json:"processes"`
	Events      int64        `json:"events"`
	DurationMS  int64        `json:"duration_ms"`
	Counter     host.Counter `json:"counter"`
	Environment string       `json:"environment" jsonschema:"Whose programs and libraries it ran on: host, appliance, or the path of an image."`
	OtherTraces []string     `json:"other_traces,omitempty" jsonschema:"The traces of further test programs of this command that failed."`
	Output      string       `json:"output" jsonschema:"The end of stdout and stderr."`
	OutputCut   bool         `json:"output_truncated" jsonschema:"The output tool has the rest."`
	Warnings    []string     `json:"warnings,omitempty"`
	Next        string       `json:"next"`
}

// FailedProcess returns the process to look at first, or nil if none failed: the
// first to crash, else the root if it ended badly. What the cut-off killed did not fail.
func (t *Trace) FailedProcess(x *Index) *Process {
	endedBadly := func(p *Process) bool {
		return p.Exit != nil && p.Exit.Status() != 0 && (!t.TimedOut || p.failedAt() < t.CutOffEvent)
	}
	crashed := slices.DeleteFunc(slices.Clone(x.Processes), func(p *Process) bool { return !endedBadly(p) || !p.crashed() })
	if len(crashed) > 0 {
		return slices.MinFunc(crashed, func(a, b *Process) int { return int(a.failedAt() - b.failedAt()) })
	}
	if root := x.Processes[0]; endedBadly(root) {
		return root
	}
	return nil
}

// crashed leaves out the signals with which programs routinely stop their helpers,
// and SIGPIPE, which ends the left side of many healthy pipelines.
func (p *Process) crashed() bool {
	routine := []syscall.Signal{0, syscall.SIGPIPE, syscall.SIGTERM, syscall.SIGKILL, syscall.SIGINT, syscall.SIGHUP}
	return p.Exit != nil && !slices.Contains(routine, syscall.Signal(p.Exit.Signal))
}

func (p *Process) failedAt() int64 {
	if p.Fatal != nil {
		return p.Fatal.Event
	}
	return p.End
}

func (r *run) describe(context.Context) (Recording, error) {
	root, failed := r.index.Processes[0], r.trace.FailedProcess(r.index)
	recording := Recording{
		TimedOut: r.trace.TimedOut && !r.interrupted, Interrupted: r.interrupted, Attempts: r.attempt,
		Processes: len(r.index.Processes), Events: r.index.LastEvent, DurationMS: r.index.Duration.Milliseconds(),
		Counter: r.trace.Counter, Summary: r.summary(root, failed),
		Next: "Nothing crashed. If the result is wrong, call session_create on the trace, or output to read what it printed.",
	}
	recording.Output, recording.OutputCut = tail(r.output.String()), r.output.Size() > outputTailSize
	if root.Exit != nil {
		recording.ExitCode = new(root.Exit.Status())
		if root.Exit.Signal != 0 {
			recording.Signal = view.Text(SignalName(root.Exit.Signal))
		}
	}
	if failed != nil {
		recording.FailedPid = view.Number(failed.Pid)
	}
	if recording.Failed = failed != nil || recording.TimedOut; recording.Failed || r.interrupted {
		recording.Next = "Call diagnose on the trace."
	}
	return recording, nil
}

func (r *run) summary(root, failed *Process) string {
	summary := fmt.Sprintf("%s %s.", programName(root), root.Ending())
	if r.interrupted {
		summary = fmt.Sprintf("The recording of %s was interrupted. The trace is usable up to there.", programName(root))
	} else if r.trace.TimedOut {
		summary = fmt.Sprintf("The recording of %s was cut off by the timeout of %v. The trace is usable up to there.", programName(root), r.timeout)
	}
	if failed != nil && (failed != root || r.trace.TimedOut) {
		summary += fmt.Sprintf(" Process %d (%s) %s.", failed.Pid, programName(failed), failed.Ending())
	}
	return summary
}

func programName(p *Process) string {
	return view.Shorten(view.Printable(filepath.Base(p.LastImage().Exe)), 200)
}

// tail returns the end of a program's output, from the start of a line if one is near.
func tail(output string) string {
	if len(output) > outputTailSize {
		output = output[len(output)-outputTailSize:]
		if newline := strings.IndexByte(output[:outputTailSize/4], '\n'); newline >= 0 {
			output = output[newline+1:]
		}
		for i := 0; i < utf8.UTFMax && !utf8.RuneStart(output[0]); i++ {
			output = output[1:]
		}
	}
	return view.Printable(output)
}
