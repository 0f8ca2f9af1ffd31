package diagnose

import (
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// nearStatements is how far back from the bad value memory with several writers is looked for.
	nearStatements = 8
	// mostWrites bounds the search for a second writer. A time slice has fewer.
	mostWrites = 1 << 20
)

// BadValue is an expression at a failure whose origin is worth asking for.
type BadValue struct {
	analysis.Standpoint
	Expression string
}

// BadValues returns those that Diagnose would suggest for a trace's first failure. They all lie in one process.
func BadValues(ctx context.Context, s *analysis.Desk, trace *traces.Trace) ([]BadValue, error) {
	f, _, err := failuresOf(ctx, s, trace)
	if err != nil || f.Kind == verdict.None || f.Kind == verdict.Hang {
		return nil, err
	}
	found, err := answers.Recall(ctx, s.Answers, answers.Ask(trace.ID, "diagnose", f.key()), func() (finding, error) { return investigate(ctx, s, f) })
	if err != nil {
		return nil, err
	}
	p, err := standpointOf(f.target(), found.State)
	return found.Diagnosis.badValues(p), err
}

func (d *Diagnosis) badValues(p analysis.Standpoint) (values []BadValue) {
	for _, call := range append([]view.Call{d.Next}, d.Alternatives...) {
		if call.Tool != "value_origin" {
			continue
		}
		value := BadValue{p, call.Arguments.Expression}
		if at, err := moment.Parse(call.Arguments.Moment); err == nil { // that of a branch which led to the failure
			value.At, value.Selection = at, replay.Selection{Tid: at.Tid}
		}
		if call.Arguments.FrameNum != nil {
			value.Selection.Level = *call.Arguments.FrameNum
		}
		values = append(values, value)
	}
	return values
}

// writers is how many threads or goroutines have written some memory.
type writers int

const (
	oneWriter  writers = iota
	handedOver         // the one that failed and another, in one turn each, as when it only set the memory up
	contended
)

// lookAtWriters suggests races if several threads wrote memory that the bad value was made from. A failure to find out only leaves it unsaid.
func lookAtWriters(ctx context.Context, s *analysis.Desk, f failure, found *finding) {
	d := &found.Diagnosis
	p, err := standpointOf(f.target(), found.State)
	values := d.badValues(p)
	if err != nil || len(values) == 0 || len(f.process().Threads) < 2 {
		return
	}
	hasLog := false
	if err := s.Drive(ctx, p.Target, func(r *analysis.Probe) error { hasLog = r.HasLog(); return nil }); err != nil || !hasLog {
		return
	}
	ingredients, _ := origin.Ingredients(ctx, s, values[0].Standpoint, values[0].Expression, nearStatements)
	most := oneWriter
	if shared := mayBeShared(ingredients, values[0].Selection.Tid); len(shared) > 0 {
		_ = s.Drive(ctx, p.Target, func(r *analysis.Probe) (err error) {
			most, err = countWriters(r, values[0].Standpoint, shared, analysis.IsGo(string(d.File)))
			return err
		})
	}
	call := view.Call{Tool: "races", Why: "Several threads wrote the memory that " + values[0].Expression + " came from. To see whether they race, and whether an update was lost."}
	switch {
	case most == contended && d.Heap == "" && d.Next.Tool == "value_origin":
		d.Next, d.Alternatives = call, slices.Insert(d.Alternatives, 0, d.Next)
	case most != oneWriter:
		d.Alternatives = append(d.Alternatives, call)
	}
}

// mayBeShared returns the memory that another thread or goroutine wrote last, or that was written again and again.
func mayBeShared(ingredients []origin.Ingredient, tid int) (shared []timeline.Range) {
	for i, in := range ingredients {
		differs := func(later origin.Ingredient) bool { return later.Goroutine != 0 && later.Goroutine != in.Goroutine }
		rewrites := func(later origin.Ingredient) bool { return later.Writes && later.Memory == in.Memory }
		isCandidate := in.Tid != tid || slices.ContainsFunc(ingredients[:i], differs) || slices.ContainsFunc(ingredients[:i], rewrites)
		if in.Writes && !in.OnStack && isCandidate && !slices.Contains(shared, in.Memory) {
			shared = append(shared, in.Memory)
		}
	}
	return shared
}

// countWriters goes back from the failure over the writes to each range.
func countWriters(r *analysis.Probe, p analysis.Standpoint, shared []timeline.Range, isGo bool) (most writers, err error) {
	q, failed := timeline.Query{Watch: timeline.Writes, Ranges: shared, Until: p.At}, uint64(p.Selection.Tid)
	if isGo {
		if err := r.Seek(p.At); err != nil {
			return most, err
		}
		regs, err := r.Registers()
		if err != nil {
			return most, err
		}
		q.Watch, q.Goroutines, failed = timeline.Shared, true, regs[analysis.GoroutineRegister]
	}
	turns, seen := make([][]uint64, len(shared)), 0
	err = r.Backward(q, func(record *timeline.Record) error {
		writer := uint64(record.At.Tid)
		if isGo {
			writer = record.Goroutine
		}
		for i, memory := range shared {
			if record.Kind != timeline.Write || !memory.Overlaps(record.Range) {
				continue
			}
			if turns[i] = slices.Compact(append(turns[i], writer)); len(turns[i]) > 2 || (len(turns[i]) == 2 && !slices.Contains(turns[i], failed)) {
				most = contended
			} else if len(turns[i]) == 2 {
				most = max(most, handedOver)
			}
		}
		if seen++; most == contended || seen == mostWrites {
			return timeline.Done
		}
		return nil
	})
	return most, err
}
