package traces

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/view"
)

const (
	outputTailSize = 3000 // six times this, if it all needs escaping, still fits in a reply
	testsBudget    = 1500
	testsNamed     = 3 // in the summary
)

// Recording is the outcome of Record. A crash is a successful recording.
type Recording struct {
	Trace        view.Text    `json:"trace" jsonschema:"The trace's name; null if until_failure saw no failure."`
	Summary      string       `json:"summary"`
	Failed       bool         `json:"failed" jsonschema:"A test failed, a process crashed, panicked, got a sanitizer's report or exited non-zero, or the timeout cut it off."`
	FailedTests  []string     `json:"failed_tests,omitempty" jsonschema:"The names of the first tests that failed."`
	ExitCode     *int         `json:"exit_code" jsonschema:"Of the first process. Death by signal N is -N."`
	Signal       view.Text    `json:"signal" jsonschema:"The signal that killed the first process."`
	FailedPid    view.Number  `json:"failed_pid"`
	TimedOut     bool         `json:"timed_out"`
	Interrupted  bool         `json:"interrupted,omitempty"`
	Attempts     int          `json:"attempts"`
	Processes    int          `json:"processes"`
	Events       int64        `json:"events"`
	DurationMS   int64        `json:"duration_ms"`
	Counter      host.Counter `json:"counter"`
	Environment  string       `json:"environment" jsonschema:"Whose programs and libraries it ran on: host, appliance, or the path of an image."`
	OtherTraces  []string     `json:"other_traces,omitempty" jsonschema:"The traces of further test programs of this command that failed."`
	PassingTrace string       `json:"passing_trace,omitempty" jsonschema:"A run that passed, which until_failure kept for compare and races."`
	Output       string       `json:"output" jsonschema:"The end of stdout and stderr."`
	OutputCut    bool         `json:"output_truncated" jsonschema:"The output tool has the rest."`
	Warnings     []string     `json:"warnings,omitempty"`
	Next         string       `json:"next"`
}

func (r *run) describe(ctx context.Context) (Recording, error) {
	warnings := r.index.Interference()
	v, err := r.verdict(ctx)
	if ctx.Err() != nil {
		return Recording{}, context.Cause(ctx)
	} else if err != nil { // the trace is still worth keeping
		v = verdict.NewJudge(r.trace.outline(r.index)).Verdict()
		warnings = append(warnings, "Its output could not be searched for failed tests and reports, so failed goes by the exit statuses alone. diagnose tries again.")
	}
	root, failed := r.index.Processes[0], r.index.failed(v)
	recording := Recording{
		TimedOut: r.trace.TimedOut && !r.interrupted, Interrupted: r.interrupted, Attempts: r.attempt,
		Processes: len(r.index.Processes), Events: r.index.LastEvent, DurationMS: r.index.Duration.Milliseconds(),
		Counter: r.trace.Counter, Summary: r.summary(root, failed) + findings(v), Warnings: warnings,
		Next: "Nothing failed. If the result is wrong, call output_origin with the wrong text. If a similar run is right, record that too and call compare.",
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
	for _, f := range v.Tests {
		if f.Kind != verdict.Hang || !r.interrupted {
			recording.FailedTests = append(recording.FailedTests, view.Shorten(f.Test.Name, 200))
		}
	}
	if recording.Failed = failed != nil || recording.TimedOut || recording.FailedTests != nil; recording.Failed || r.interrupted {
		recording.Next = "Call diagnose on the trace."
	}
	if len(recording.FailedTests) > 1 {
		recording.FailedTests = view.Fit(recording.FailedTests, testsBudget)
		recording.Next = "Call diagnose on the trace. Its test argument chooses among the failed tests."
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

// findings says what the exit statuses do not, in sentences that each start with a space.
func findings(v verdict.Verdict) (text string) {
	switch message := view.Shorten(strings.TrimSuffix(v.Report.Message, "."), 200); v.Kind {
	case verdict.Sanitizer:
		text = fmt.Sprintf(" A sanitizer reported: %s.", message)
	case verdict.Panic:
		text = fmt.Sprintf(" It panicked: %s.", message)
	}
	if v.Test != nil && v.Test.Manner == verdict.Overruled {
		text += fmt.Sprintf(" The test %s failed: %s.", v.Test.Title(), v.Test.Message)
	} else if v.Test != nil && v.Kind != verdict.FailedTest {
		text += fmt.Sprintf(" That was in the test %s.", v.Test.Title())
	}
	var names []string
	for _, f := range v.Tests {
		if f.Kind == verdict.FailedTest || f.Process != v.Process {
			names = append(names, f.Test.Title())
		}
	}
	switch count := len(names); {
	case count == 1:
		text += fmt.Sprintf(" The test %s failed.", names[0])
	case count > testsNamed:
		text += fmt.Sprintf(" %d tests failed: %s and %d more.", count, strings.Join(names[:testsNamed], ", "), count-testsNamed)
	case count > 0:
		text += fmt.Sprintf(" %d tests failed: %s.", count, strings.Join(names, ", "))
	}
	if slices.ContainsFunc(v.Tests, func(f verdict.Failure) bool { return f.Test.DeclaredAt > 0 }) {
		text += " Some were marked as allowed to fail: diagnose leaves those out."
	}
	return text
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
