package traces

import (
	"context"
	"fmt"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/view"
)

// Record runs a command under rr and adds the packed trace to the library. If ctx
// ends, the run is cut off as by its timeout, and Record still returns the trace.
func (l *Library) Record(ctx context.Context, request RecordRequest) (Recording, error) {
	p, err := l.plan(request)
	if err != nil {
		return Recording{}, err
	}
	work, end, err := l.begin(context.WithoutCancel(ctx))
	if err != nil {
		return Recording{}, err
	}
	defer end()
	d, err := l.newDraft(p.Name, stemOf(p.Command[0]), BeingRecorded)
	if err != nil {
		return Recording{}, err
	}
	defer d.discard()
	for attempt := 1; ; attempt++ {
		if p.UntilFailure > 0 {
			caller.Progress(ctx, fmt.Sprintf("Attempt %d of %d", attempt, p.UntilFailure))
		}
		r := &run{plan: p, box: l.box, draft: d, attempt: attempt}
		if err := r.record(work, ctx.Done()); err != nil {
			return Recording{}, err
		}
		recording, err := r.describe(work)
		if err != nil {
			return Recording{}, err
		}
		if p.UntilFailure == 0 || recording.Failed {
			return r.keep(work, recording)
		}
		if attempt == p.UntilFailure || ctx.Err() != nil {
			return noFailure(recording, p, ctx.Err() != nil), nil
		}
	}
}

// keep packs the run's trace and moves it into the library.
func (r *run) keep(ctx context.Context, recording Recording) (Recording, error) {
	if err := r.pack(ctx); err != nil {
		return Recording{}, err
	}
	t, err := r.draft.publish()
	if err != nil {
		return Recording{}, err
	}
	recording.Trace, recording.Warnings = view.Text(t.Name), t.Facts.Warnings
	return recording, nil
}

func noFailure(last Recording, p plan, interrupted bool) Recording {
	last.Summary = fmt.Sprintf("None of %d runs failed, so no trace was kept.", last.Attempts)
	last.Next = "Raise until_failure, or leave it out to keep a passing run."
	if last.Interrupted = interrupted; interrupted {
		last.Summary = fmt.Sprintf("Interrupted in run %d, before any had failed, so no trace was kept.", last.Attempts)
	} else if !p.Chaos {
		last.Next = "Try again with chaos set to true, which brings out races."
	}
	return last
}
