package history

import (
	"context"
	"sort"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/moment"
)

// maxShared bounds the accesses to shared memory, which are all held while they are put in order.
const maxShared = 250_000

// findShared searches each mapping by itself, and interleaves what they had.
func (l *lister) findShared(ctx context.Context, add func(*access) error) error {
	var lanes [][]access
	total := 0
	for i, s := range l.spans {
		if i == 0 || s.foreign {
			lanes = append(lanes, nil)
		}
		lane := &lanes[len(lanes)-1]
		if err := l.findIn(ctx, i, func(a *access) error {
			if *lane, total = append(*lane, *a), total+1; total > maxShared {
				return fault.New(fault.Limit, "This memory is shared, and was accessed more than %d times.", maxShared).Then("Give a condition.")
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return interleave(lanes, func(a *access) (at place, err error) {
		err = l.desk.Drive(ctx, l.spans[a.span].Target, func(r *analysis.Probe) (err error) {
			at, err = placeOf(r, l.spans[a.span], a)
			return err
		})
		return at, err
	}, add)
}

// place orders the accesses of different processes. Only one thread runs between two events.
type place struct {
	moment.Moment
	byKernel bool // it is the event itself
}

func (p place) before(other place) bool {
	if p.Event == other.Event && (p.byKernel || other.byKernel) {
		return !other.byKernel
	}
	return p.Before(other.Moment)
}

func placeOf(r *analysis.Probe, s span, a *access) (place, error) {
	if err := r.Seek(a.first); err != nil {
		return place{}, err
	}
	now, err := r.Now()
	if err != nil || !byKernel(a.kind) {
		return place{Moment: now}, err
	}
	cause, err := sharing.CauseOf(r.Ctx, s.Target, s.Range, now.Event)
	if cause != nil {
		now = cause.At()
	}
	return place{now, true}, err
}

// interleave merges lanes that are each in order. Locating an access costs a visit, so it gallops over the runs of one lane.
func interleave(lanes [][]access, locate func(*access) (place, error), add func(*access) error) error {
	known := map[*access]place{}
	var failure error
	at := func(a *access) place {
		if _, ok := known[a]; !ok && failure == nil {
			known[a], failure = locate(a)
		}
		return known[a]
	}
	for {
		first, second := earliest(lanes, at)
		if first < 0 {
			return failure
		}
		lane, run := lanes[first], len(lanes[first])
		if second >= 0 {
			rival := at(&lanes[second][0])
			run = gallop(run, func(i int) bool { return at(&lane[i]).before(rival) })
			if head := at(&lane[0]); head.byKernel && head == rival { // each mapping has a record of one system call
				lanes[second], run = lanes[second][1:], 0
			}
		}
		for i := 0; i < run && failure == nil; i++ {
			failure = add(&lane[i])
		}
		if lanes[first] = lane[run:]; failure != nil {
			return failure
		}
	}
}

// earliest returns the lanes with the first head and the next, or -1.
func earliest(lanes [][]access, at func(*access) place) (first, second int) {
	first, second = -1, -1
	for i, lane := range lanes {
		switch {
		case len(lane) == 0:
		case first < 0 || at(&lane[0]).before(at(&lanes[first][0])):
			first, second = i, first
		case second < 0 || at(&lane[0]).before(at(&lanes[second][0])):
			second = i
		}
	}
	return first, second
}

// gallop returns how many of the first n indexes pass a test, which the first is taken to.
func gallop(n int, passes func(int) bool) int {
	low, high := 1, 1
	for high < n && passes(high) {
		low, high = high+1, 2*high
	}
	return low + sort.Search(max(0, min(high, n)-low), func(i int) bool { return !passes(low + i) })
}
