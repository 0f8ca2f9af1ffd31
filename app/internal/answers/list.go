package answers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// MaxPage is more rows than fit in a reply.
	MaxPage = 250
	// grace is how long rows are still described after an interrupt.
	grace = 500 * time.Millisecond
)

// Lister makes a long answer in two steps. Finding is quick and covers the whole recording,
// and gives a mark for each row. Describing is slow, and is done only for the page that is asked for.
type Lister[Mark, Row, Heading any] interface {
	// Find adds marks, oldest first. If it was stopped, the next call goes on after the last that it added.
	Find(ctx context.Context, out *Tally[Mark]) error
	// Describe adds the rows of some marks in their order, the first of which has an index, until add refuses one.
	Describe(ctx context.Context, marks []Mark, index int, add func(Row) bool) error
	// Heading returns what else it has learnt.
	Heading() Heading
}

// PageTerms says which rows of an answer are wanted.
type PageTerms struct {
	view.Page
	Limit       int
	NewestFirst bool
}

// Listed is a page of a long answer.
type Listed[Row, Heading any] struct {
	Rows    []Row
	Heading Heading
	Progress
	whole bool // nothing cut it short, so it is the same whenever it is asked for
}

// List returns a page of the answer to a question. After an interrupt it returns what there is, if there is anything.
//
// Only the first page of a complete answer is stored. The marks near the latest page stay in memory.
func List[Mark, Row, Heading any](ctx context.Context, k *Keeper, q question, terms PageTerms, fresh func() Lister[Mark, Row, Heading]) (Listed[Row, Heading], error) {
	first, err := terms.Offset()
	if err != nil {
		return Listed[Row, Heading]{}, err
	}
	limit := min(max(terms.Limit, 1), MaxPage)
	ctx, end := k.begin(ctx, q.traceID)
	defer end()
	work := func() (Listed[Row, Heading], error) {
		return listingOf(k, q, fresh).page(ctx, first, limit, terms.NewestFirst)
	}
	if first > 0 {
		return work()
	}
	stored := question{q.traceID, fmt.Sprint(q.text, " ", limit, terms.NewestFirst)}
	return recall(ctx, k, stored, work, func(page Listed[Row, Heading]) bool { return page.whole })
}

// listing is a lister and what it has found.
type listing[Mark, Row, Heading any] struct {
	turn    chan struct{} // holds a token while a call has it
	fresh   func() Lister[Mark, Row, Heading]
	lister  Lister[Mark, Row, Heading]
	tally   *Tally[Mark]
	total   int     // -1 until it is final
	heading Heading // as of then
}

// anyListing lets the keeper hold listings of every type.
type anyListing interface{ startOver() }

func (l *listing[Mark, Row, Heading]) startOver() { l.lister, l.tally = l.fresh(), &Tally[Mark]{} }

func newListing[Mark, Row, Heading any](fresh func() Lister[Mark, Row, Heading]) *listing[Mark, Row, Heading] {
	l := &listing[Mark, Row, Heading]{turn: make(chan struct{}, 1), fresh: fresh, total: -1}
	l.startOver()
	return l
}

func listingOf[Mark, Row, Heading any](k *Keeper, q question, fresh func() Lister[Mark, Row, Heading]) *listing[Mark, Row, Heading] {
	k.mu.Lock()
	defer k.mu.Unlock()
	known, _ := k.listings.Get(q)
	l, ok := known.(*listing[Mark, Row, Heading])
	if !ok {
		l = newListing(fresh)
		k.listings.Add(q, l)
	}
	return l
}

func (l *listing[Mark, Row, Heading]) page(ctx context.Context, first, limit int, newestFirst bool) (page Listed[Row, Heading], err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return page, context.Cause(ctx)
	}
	from, to := first, first+limit
	if newestFirst {
		from, to, err = l.findFromEnd(ctx, first, limit)
	} else {
		err = l.find(ctx, goal{keep: from, from: from, to: to})
	}
	if err != nil && (ctx.Err() == nil || max(l.tally.count, l.total) <= 0) {
		return page, err
	}
	if page.Rows, err = l.describe(ctx, from, to, newestFirst); err != nil && ctx.Err() == nil {
		return page, err
	}
	if page.Heading = l.heading; l.total < 0 {
		page.Heading = l.lister.Heading()
	}
	next := first + len(page.Rows)
	page.Total, page.Complete = max(l.total, l.tally.count), l.total >= 0
	page.More, page.whole = view.MoreAfter(next, next < page.Total || !page.Complete), page.Complete && ctx.Err() == nil
	return page, nil
}

// findFromEnd returns the indexes of a page that is counted from the end. It is empty unless the end was reached.
func (l *listing[Mark, Row, Heading]) findFromEnd(ctx context.Context, first, limit int) (from, to int, err error) {
	if l.total < 0 {
		if err := l.find(ctx, goal{latest: true}); err != nil {
			return 0, 0, err
		}
	}
	from, to = max(0, l.total-first-limit), max(0, l.total-first)
	if err := l.find(ctx, goal{keep: max(0, to-keptMarks), from: from, to: to}); err != nil {
		return 0, 0, err
	}
	return from, to, nil
}

// find runs the lister until the tally has the goal's marks, and as much further as is worth while.
func (l *listing[Mark, Row, Heading]) find(ctx context.Context, g goal) error {
	if g.counted = l.total >= 0; g.counted {
		g.to = min(g.to, l.total)
	}
	if !g.latest && l.tally.holds(g.from, g.to) {
		return nil
	}
	if !l.tally.canReach(g) {
		l.startOver()
	}
	ended, err := l.tally.run(ctx, g, func(ctx context.Context) error { return l.lister.Find(ctx, l.tally) })
	if ended {
		l.total, l.heading = l.tally.count, l.lister.Heading()
	} else if err != nil && ctx.Err() == nil {
		l.startOver() // it may have failed halfway through a step
	}
	return err
}

// describe always goes forwards, which is the quick way. So a page from the end is made of as many pieces as fill it.
func (l *listing[Mark, Row, Heading]) describe(ctx context.Context, from, to int, newestFirst bool) (rows []Row, err error) {
	const piece = 50
	ctx, cancel := withGrace(ctx)
	defer cancel()
	if !newestFirst {
		return l.describeMarks(ctx, from, to, view.Budget)
	}
	for rows = []Row{}; from < to; to -= piece {
		older, err := l.describeMarks(ctx, max(from, to-piece), to, piece*view.Budget)
		if err != nil {
			return rows, err
		}
		slices.Reverse(older)
		if all := append(rows, older...); len(view.Fit(all, view.Budget)) < len(all) {
			return view.Fit(all, view.Budget), nil
		}
		rows = append(rows, older...)
	}
	return rows, nil
}

func (l *listing[Mark, Row, Heading]) describeMarks(ctx context.Context, from, to, budget int) (rows []Row, err error) {
	marks := l.tally.between(from, to)
	if rows = []Row{}; len(marks) == 0 {
		return rows, nil
	}
	err = l.lister.Describe(ctx, marks, from, func(row Row) bool {
		encoded, _ := view.Marshal(row) // one that cannot be encoded fails the whole reply later
		if budget -= len(encoded) + 1; budget >= 0 || len(rows) == 0 {
			rows = append(rows, row)
		}
		return budget > 0
	})
	return rows, err
}

// withGrace returns a context that ends a little after another.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, safely.Func(func() { time.AfterFunc(grace, safely.Func(cancel)) }))
	return ctx, func() {
		stop()
		cancel()
	}
}
