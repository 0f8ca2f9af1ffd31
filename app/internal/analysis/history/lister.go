package history

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/view"
)

// lister lists the accesses to one piece of memory.
type lister struct {
	terms
	desk *analysis.Desk
	now  analysis.Standpoint

	subject subject
	spans   []span  // nil until they are planned
	filter  *filter // nil without a condition
	written bool    // something has been, in the spans so far
	born    *moment.Moment
}

func (l *lister) Heading() heading {
	h := heading{Address: view.Hex(l.subject.bytes.Start), Span: l.describeSpans()}
	if l.filter != nil {
		h.Unreadable = l.filter.unreadable
	}
	return h
}

// Find starts again each time, and passes over what it has added: that costs a few nanoseconds a write.
func (l *lister) Find(ctx context.Context, out *answers.Tally[access]) error {
	if l.spans == nil {
		if err := l.plan(ctx); err != nil {
			return err
		}
	}
	if l.written = false; l.filter != nil {
		l.filter.unreadable = 0
	}
	skip := out.Count()
	add := func(a *access) error {
		if skip--; skip >= 0 {
			return nil
		}
		return out.Add(*a)
	}
	if l.isShared() {
		return l.findShared(ctx, add)
	}
	for i := range l.spans {
		if err := l.findIn(ctx, i, add); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) findIn(ctx context.Context, index int, add func(*access) error) error {
	watch := timeline.Writes
	if l.Reads {
		watch = timeline.Accesses
	}
	return l.desk.Drive(ctx, l.spans[index].Target, func(r *analysis.Probe) error {
		q, err := l.spans[index].query(r, watch)
		if err != nil {
			return err
		}
		pass, flush := add, func() error { return nil }
		if l.filter != nil {
			pass, flush = l.filter.before(r, q.Ranges[0], add)
		}
		s := search{timeline: r, copiers: &libraryCopiers{probe: r, known: map[uint64]bool{}}, found: func(a *access) error {
			if a.span = index; !l.counts(a) {
				return nil
			}
			return pass(a)
		}}
		if err := s.run(q); err != nil {
			return err
		}
		return flush()
	})
}

// counts reports whether an access was one to the subject.
func (l *lister) counts(a *access) bool {
	if a.kind == timeline.Read {
		return true
	}
	changed := l.subject.number(a.before) != l.subject.number(a.after)
	if a.kind == timeline.Mapped && (!l.written || (l.isShared() && !changed)) {
		return false // the memory has just come to be, or only this view of it was dropped
	}
	l.written = true
	return changed || l.subject.bits.Bits == 0 // a bit-field's neighbours store its bits too
}
