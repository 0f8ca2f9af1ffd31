package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
)

// failure is one of the things that went wrong in a trace.
type failure struct {
	verdict.Failure
	trace   *traces.Trace
	index   *traces.Index
	verdict *verdict.Verdict
}

// failuresOf returns the failure to look at first, and one for each failed test.
func failuresOf(ctx context.Context, s *analysis.Desk, trace *traces.Trace) (first failure, tests []failure, err error) {
	index, err := trace.Index()
	if err != nil {
		return first, nil, err
	}
	v, err := answers.Recall(ctx, s.Answers, answers.Ask(trace.ID, "verdict", 0), func() (verdict.Verdict, error) {
		v, err := s.Traces.Verdict(ctx, trace)
		if err != nil {
			return v, err
		}
		return checkAgainstSource(ctx, s, failure{trace: trace, index: index}, v)
	})
	for _, f := range v.Tests {
		tests = append(tests, failure{f, trace, index, &v})
	}
	return failure{v.Failure, trace, index, &v}, tests, err
}

// Prepare starts the background pass over the program that Diagnose would open.
func Prepare(ctx context.Context, s *analysis.Desk, trace *traces.Trace) error {
	index, err := trace.Index()
	if err != nil {
		return err
	}
	v, err := s.Traces.Verdict(ctx, trace)
	if err == nil {
		s.Prepare(failure{v.Failure, trace, index, &v}.target())
	}
	return err
}

func (f failure) process() *traces.Process { return f.index.Processes[f.Process] }

// key tells a failure from the others in its trace.
func (f failure) key() string {
	if f.Test == nil {
		return fmt.Sprint(f.Process)
	}
	return fmt.Sprint(f.Process, " ", f.Kind, " ", f.Test.Name)
}

// target returns the program in which it happened.
func (f failure) target() replay.Target {
	event := cmp.Or(f.Report.At.Event, f.process().End)
	switch f.Kind {
	case verdict.Hang:
		event = f.trace.CutOffEvent
	case verdict.FailedTest:
		event = cmp.Or(f.Test.At.Event, event)
	}
	return replay.TargetAt(f.trace, f.process(), event)
}

func (f failure) others() (sentences []string) {
	blamed := f.verdict.Process
	for _, i := range append([]int{blamed}, f.verdict.Others...) {
		if p := f.index.Processes[i]; i != f.Process {
			sentences = append(sentences, fmt.Sprintf("Process %d (%s) %s.", p.Pid, session.CommandOf(p), p.Ending()))
		}
	}
	return sentences
}

// lastSignal returns the last fitting signal that the process got, if there is one.
func lastSignal(ctx context.Context, trace *traces.Trace, p *traces.Process, fits func(rrtrace.SignalInfo) bool) (last *traces.Signal, err error) {
	for frame, err := range trace.Frames(ctx, p.LastImage().Event) {
		if err != nil || frame.Event > p.End {
			return last, err
		}
		if info := frame.Signal; frame.Kind == rrtrace.Signal && fits(info) &&
			slices.ContainsFunc(p.Threads, func(t traces.Thread) bool { return t.Tid == frame.Tid }) {
			last = &traces.Signal{Event: frame.Event, Tid: frame.Tid, Number: info.Number, Code: info.Code, Address: info.Address}
		}
	}
	return last, nil
}
