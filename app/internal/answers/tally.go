package answers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/internal/safely"
)

const (
	// keptMarks is how many marks around a page stay in memory, for the pages that follow it.
	keptMarks = 5000
	// patience is how long a call with a full page goes on counting. Its reply then says
	// that the total is not final, and is not stored.
	patience = 15 * time.Second
	// reportEvery is how often a call says how far it has come.
	reportEvery = time.Second
)

// ErrEnough ends a search that has filled its page and would be slow to count the rest.
var ErrEnough = errors.New("the page is full")

// goal is the marks that a call needs.
type goal struct {
	keep     int  // the index from which marks are kept
	from, to int  // those of its page
	latest   bool // it needs the last ones, however many come before
	counted  bool // the total is known
}

// Tally counts marks, and keeps some of them.
type Tally[Mark any] struct {
	goal  goal
	count int
	base  int // the index of the first that is kept
	marks []Mark

	shown atomic.Int64 // count, for other goroutines
}

// Count returns the number of marks so far.
func (t *Tally[Mark]) Count() int { return t.count }

// PageIsFull reports whether the caller lacks only the total.
func (t *Tally[Mark]) PageIsFull() bool { return !t.goal.latest && t.count >= t.goal.to }

// Add takes the next mark. With ErrEnough it has still taken it.
func (t *Tally[Mark]) Add(mark Mark) error {
	if t.goal.latest && len(t.marks) == 2*keptMarks {
		t.dropBefore(t.base + keptMarks)
	}
	if t.count == t.base+len(t.marks) && (t.goal.latest || len(t.marks) < keptMarks) {
		t.marks = append(t.marks, mark)
	}
	t.count++
	if t.count <= t.goal.to || t.count%64 == 0 { // the store is dear beside the rest
		t.shown.Store(int64(t.count))
	}
	if t.goal.counted && len(t.marks) >= keptMarks {
		return ErrEnough
	}
	return nil
}

// OnlyCounts reports whether it will keep none of the marks that are still to come, so that Skip can stand for Add.
func (t *Tally[Mark]) OnlyCounts() bool { return !t.goal.latest && len(t.marks) >= keptMarks }

// Skip counts marks without taking them.
func (t *Tally[Mark]) Skip(count int) {
	t.count += count
	t.shown.Store(int64(t.count))
}

func (t *Tally[Mark]) dropBefore(index int) {
	t.marks = slices.Delete(t.marks, 0, min(max(0, index-t.base), len(t.marks)))
	t.base = max(t.base, index)
}

func (t *Tally[Mark]) holds(from, to int) bool {
	return from >= to || (t.base <= from && to <= t.base+len(t.marks))
}

// canReach reports whether going on from here gives a goal's marks.
func (t *Tally[Mark]) canReach(g goal) bool {
	unbroken := t.base+len(t.marks) == t.count
	if g.latest {
		return unbroken
	}
	return t.count <= g.from || (unbroken && t.base <= g.from)
}

func (t *Tally[Mark]) between(from, to int) []Mark {
	if from < t.base {
		return nil
	}
	return t.marks[min(from-t.base, len(t.marks)):min(to-t.base, len(t.marks))]
}

// run has find add marks, and reports whether it came to their end.
func (t *Tally[Mark]) run(ctx context.Context, g goal, find func(context.Context) error) (ended bool, err error) {
	if t.goal = g; !g.latest && t.base+len(t.marks) != t.count {
		t.base, t.marks = max(g.keep, t.count), t.marks[:0]
	} else if !g.latest {
		t.dropBefore(g.keep)
	}
	t.shown.Store(int64(t.count))
	searching, stop := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	safely.Go(func() {
		defer close(watched)
		t.watch(searching, g, stop)
	})
	err = safely.Do(func() error { return find(searching) })
	enough := errors.Is(err, ErrEnough) || errors.Is(context.Cause(searching), ErrEnough)
	stop(nil)
	<-watched
	if err != nil && enough {
		return false, nil
	}
	return err == nil, err
}

func (t *Tally[Mark]) watch(ctx context.Context, g goal, stop context.CancelCauseFunc) {
	began, ticker := time.Now(), time.NewTicker(reportEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		count := int(t.shown.Load())
		caller.Progress(ctx, fmt.Sprintf("%d found so far.", count))
		if !g.latest && count >= g.to && (g.counted || time.Since(began) >= patience) {
			stop(ErrEnough)
		}
	}
}
