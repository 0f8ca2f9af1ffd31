package rr

import (
	"cmp"
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// A watchpoint misses what the kernel writes unless that changes the value, so a search by traps takes those from the trace.

// outsideWrite is one by the kernel, or a new mapping.
type outsideWrite struct {
	kind    timeline.Kind
	event   int64
	tid     int
	touched timeline.Range
}

// outsideWrites returns those that the search will pass, in its order.
func (s *trapSearch) outsideWrites(origin Position) (found []outsideWrite, err error) {
	if s.q.Watch != timeline.Writes && s.q.Watch != timeline.Accesses && s.q.Watch != timeline.Steps {
		return nil, nil
	}
	first, last := origin.Event+1, cmp.Or(s.bound.Event, s.target.LastEvent())
	if s.direction == Backward {
		first, last = max(s.bound.Event, s.start.Event)+1, origin.Event
	}
	add := func(w outsideWrite) {
		if s.target.ThreadNumber(w.tid) != 0 && (s.q.Watch == timeline.Steps || slices.ContainsFunc(s.q.Ranges, w.touched.Overlaps)) {
			found = append(found, w)
		}
	}
	mapped, err := s.mappingsBetween(first, last)
	if err != nil {
		return nil, err
	}
	for frame, err := range s.target.Trace.Frames(context.Background(), first) {
		if err = cmp.Or(err, s.interrupted()); err != nil {
			return nil, err
		} else if frame.Event > last {
			break
		} else if frame.Kind != rrtrace.SignalHandler && (frame.Kind != rrtrace.Syscall || frame.State != rrtrace.Exiting) {
			continue
		}
		for _, touched := range mapped[frame.Event] {
			add(outsideWrite{timeline.Mapped, frame.Event, frame.Tid, touched})
		}
		writes, err := s.target.Trace.WritesAt(context.Background(), frame.Event)
		if err != nil {
			return nil, err
		}
		for _, w := range writes {
			add(outsideWrite{timeline.Kernel, frame.Event, w.Tid, timeline.Range{Start: w.Address, End: w.Address + w.Size}})
		}
	}
	if s.direction == Backward {
		slices.Reverse(found)
	}
	return found, nil
}

func (s *trapSearch) mappingsBetween(first, last int64) (map[int64][]timeline.Range, error) {
	mapped := map[int64][]timeline.Range{}
	for m, err := range rrtrace.Mappings(s.target.Trace.Path) {
		if err != nil || m.Event > last {
			return mapped, err
		} else if m.Event >= first {
			mapped[m.Event] = append(mapped[m.Event], timeline.Range{Start: m.Start, End: m.End})
		}
	}
	return mapped, nil
}

// passOutside returns the records of those that the search has passed on its way here, and comes back.
func (s *trapSearch) passOutside(here Position) (records []timeline.Record, err error) {
	for ; len(s.outside) > 0 && (s.outside[0].event > here.Event) == bool(s.direction); s.outside = s.outside[1:] {
		record, err := s.recordOf(s.outside[0])
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, s.Seek(here.Moment)
}

// No instruction runs between the event that ends a system call or enters a handler, and the one before it.
func (s *trapSearch) recordOf(w outsideWrite) (r timeline.Record, err error) {
	r = timeline.Record{Kind: w.kind, Range: w.touched}
	for i, sample := range []*uint64{&r.Before, &r.After} {
		if _, err = s.restartAfter(w.event - 1 + int64(i)); err != nil {
			return r, err
		}
		if *sample, err = s.sample(); err != nil {
			return r, err
		}
	}
	if w.tid != s.stop.Tid {
		if _, err := s.Focus(w.tid); err != nil {
			return r, err
		}
	}
	here, err := s.Here()
	r.At = here.Moment
	return r, err
}
