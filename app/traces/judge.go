package traces

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// Verdict says what failed in a trace. It takes a replay only if the trace did not keep its output.
func (l *Library) Verdict(ctx context.Context, t *Trace) (verdict.Verdict, error) {
	x, err := t.Index()
	if err != nil {
		return verdict.Verdict{}, err
	}
	if known := x.verdict.Load(); known != nil {
		return *known, nil
	}
	v, err := t.judge(x, l.Writes(ctx, t))
	if err == nil {
		x.verdict.Store(&v)
	}
	return v, err
}

// FailedProcess returns the process to look at first, or nil if none failed. What the cut-off killed did not fail.
// It never replays, so of a trace that did not keep its output it may know only how the processes ended.
func (t *Trace) FailedProcess(x *Index) *Process {
	if x.verdict != nil && (x.verdict.Load() != nil || t.keptOutput()) {
		if v, err := t.library.Verdict(t.library.closed, t); err == nil {
			return x.failed(v)
		}
	}
	return x.failed(verdict.NewJudge(t.outline(x)).Verdict())
}

func (t *Trace) keptOutput() bool {
	file, err := rrtrace.OpenFile(t.Path, outputFile)
	return err == nil && file.Close() == nil
}

func (x *Index) failed(v verdict.Verdict) *Process {
	if v.Kind == verdict.None || v.Kind == verdict.Hang {
		return nil
	}
	return x.Processes[v.Process]
}

func (t *Trace) judge(x *Index, writes iter.Seq2[Write, error]) (verdict.Verdict, error) {
	judge := verdict.NewJudge(t.outline(x))
	for line, err := range linesOf(writes) {
		if err != nil {
			return verdict.Verdict{}, err
		}
		judge.Hear(line)
	}
	return judge.Verdict(), nil
}

// outline is what the judge needs to know of the processes.
func (t *Trace) outline(x *Index) verdict.Run {
	run := verdict.Run{CutOff: t.CutOffEvent, Runner: verdict.Ruling{Test: t.Facts.Test, Passed: t.Facts.Ruling == ruledPassed, Failed: t.Facts.Ruling == ruledFailed}}
	for _, p := range x.Processes {
		outline := verdict.Process{
			Pid: p.Pid, Ppid: p.Ppid, Start: p.Start, End: p.End, Struck: p.End,
			System: verdict.IsSystemFile(p.LastImage().Exe) && !isLoader(p.LastImage().Exe), MergedOutput: p.mergedOutput,
		}
		if p.Fatal != nil {
			outline.Struck = p.Fatal.Event
		}
		if p.Exit != nil {
			outline.Ended, outline.Code, outline.Signal = true, p.Exit.Code, p.Exit.Signal
		}
		run.Processes = append(run.Processes, outline)
	}
	return run
}

// isLoader spots a program of the user's that was started through the dynamic loader.
func isLoader(exe string) bool {
	return strings.Contains(exe, "/ld-linux") || strings.Contains(exe, "/ld-musl")
}

// verdict judges a run that is still a draft. It needs a replay only if the saved output is not what the trace's processes wrote.
func (r *run) verdict(ctx context.Context) (verdict.Verdict, error) {
	if !r.saved.overflowed {
		saved := bytes.NewReader(r.saved.data)
		v, err := r.trace.judge(r.index, func(yield func(Write, error) bool) {
			if err := r.trace.emitWrites(ctx, func(transfer) (io.Reader, error) { return saved, nil }, yield); err != nil && !errors.Is(err, errStopped) {
				yield(Write{}, err)
			}
		})
		if err == nil && saved.Len() == 0 {
			return v, nil
		}
	}
	return r.trace.judge(r.index, r.draft.library.Writes(ctx, r.trace))
}
