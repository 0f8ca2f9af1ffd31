package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// span is a time in which one process has the memory at one address.
type span struct {
	sharing.Window
	from, until moment.Moment // they are closer bounds than the window's events, if not zero
	foreign     bool          // it is another mapping of shared memory
}

// query returns the search of a span.
func (s span) query(r *analysis.Probe, watch timeline.Watch) (q timeline.Query, err error) {
	q = timeline.Query{Watch: watch, Ranges: []timeline.Range{s.Range}, From: s.from, Until: s.until}
	if q.Until.IsZero() && s.Until <= s.Target.LastEvent() {
		q.Until, err = r.ForkMoment(analysis.Leg{Target: s.Target, Until: s.Until})
	}
	if err == nil && q.From.IsZero() && s.From > s.Target.Program().Event {
		if _, err = r.SeekEvent(s.From); err == nil {
			q.From, err = r.Now()
		}
	}
	return q, err
}

// plan finds the memory, and the spans to search.
func (l *lister) plan(ctx context.Context) (err error) {
	var spans []span
	err = l.desk.DriveFrom(ctx, l.now, func(r *analysis.Probe) (err error) {
		if l.subject, err = locate(r, l.Expression); err == nil && l.Condition != "" {
			l.filter, err = newFilter(r, &l.subject, l.Expression, l.Condition)
		}
		return err
	})
	if err != nil {
		return err
	}
	memory, err := sharing.Of(ctx, l.now.Target, l.subject.bytes, l.now.At.Event)
	if err != nil {
		return err
	}
	for i, w := range slices.Concat(memory.Own, memory.Others) {
		spans = append(spans, span{Window: w, foreign: i >= len(memory.Own)})
	}
	if l.keepsToCall() {
		spans, err = l.spansOfCall(ctx, spans[:len(memory.Own)])
	}
	if err == nil {
		l.spans = spans
	}
	return err
}

func (l *lister) keepsToCall() bool { return l.subject.owner != nil && !l.WholeProcess }

// spansOfCall cuts the life of some memory down to the call whose stack holds it. That may have begun before a fork.
func (l *lister) spansOfCall(ctx context.Context, life []span) (spans []span, err error) {
	call, last := *l.subject.owner, len(life)-1
	if l.subject.goCall != nil {
		err = l.desk.Drive(ctx, l.now.Target, func(r *analysis.Probe) (err error) {
			spans, err = l.subject.goCall.spans(r, life[last], l.now.At)
			return err
		})
		return spans, err
	}
	slot := call.Base - 8
	entry := []timeline.Site{{Address: call.Entry, Program: timeline.Program{}.Require(rsp.Equals(rsp.RSP, slot))}}
	for i := last; i >= 0 && err == nil; i-- {
		err = l.desk.Drive(ctx, life[i].Target, func(r *analysis.Probe) (err error) {
			q, err := life[i].query(r, timeline.Nothing)
			if q.Sites, q.Ranges = entry, nil; i == last && err == nil {
				q.Until = l.now.At
				life[i].until, err = callEnd(r, slot, l.now.Selection.Tid, l.now.At)
			}
			if i == last && l.now.At.PC == call.Entry && call.Level == 0 {
				life[i].from = l.now.At
			} else if err == nil {
				life[i].from, err = momentOf(timeline.Last(r, q, nil))
			}
			return err
		})
		if !life[i].from.IsZero() {
			return life[i:], err
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, noStart(call.Function)
}

func noStart(function string) error {
	return fault.New(fault.NotFound, "The start of this call of %s could not be found.", function).Then("Pass whole_process to list all writes to that address.")
}

// callEnd returns when a thread gives up a stack slot, by whatever means, or zero if it never does.
func callEnd(t timeline.Timeline, slot uint64, tid int, from moment.Moment) (moment.Moment, error) {
	if from.End {
		return moment.Moment{}, nil
	}
	q := timeline.Query{Watch: timeline.Leaves, Ranges: []timeline.Range{{Start: slot, End: slot + analysis.StartupStack}}, From: from}
	return momentOf(timeline.First(t, q, func(r *timeline.Record) bool { return r.At.Tid == tid }))
}

func momentOf(r *timeline.Record, err error) (moment.Moment, error) {
	if r == nil {
		return moment.Moment{}, err
	}
	return r.At, err
}

// describeSpans says what was searched.
func (l *lister) describeSpans() string {
	text := "The whole life of the process."
	if l.keepsToCall() {
		text = fmt.Sprintf("This call of %s, whose stack holds it.", l.subject.owner.Place().Function)
	} else if slices.ContainsFunc(l.spans, func(s span) bool { return !s.foreign && s.Range != l.subject.bytes }) {
		text += " mremap moved this memory, and the writes to its earlier addresses are included."
	}
	if l.isShared() {
		text += " The memory is shared, and the writes through its other mappings, in any process, are included."
	}
	if l.subject.bits.Bits > 0 {
		text += " Writes that left its value as it was are not all listed."
	}
	return text
}

func (l *lister) isShared() bool { return len(l.spans) > 0 && l.spans[len(l.spans)-1].foreign }
