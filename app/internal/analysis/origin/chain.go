package origin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
)

// maxLegs bounds the crossings between processes, which need not add a hop.
const maxLegs = 200

// Chain is a value being followed backwards, through any number of processes.
type Chain struct {
	finding
	Reached moment.Moment // of the earliest write so far

	desk  *analysis.Desk
	depth int
	folds bool
	brief bool // only the end's reason and Reached are wanted

	deeds  []deed // what each hop did
	shown  string // the whole value as text, or "" if the bytes only stand for it
	size   int    // of the whole value
	source string // the name of the memory that it was last seen in

	printing *printing // if it starts from text in the output
}

// entry is how a chain comes into a process.
type entry struct {
	target replay.Target
	// arrive goes to where the value is.
	arrive func(*analysis.Probe) error
	// locate says where that is.
	locate func(*leg) error
}

// onward finds the next entry, or nil. It runs when no replay is held, since it may need several.
type onward func(context.Context) (*entry, error)

// leg is the part of a chain in one process.
type leg struct {
	*Chain
	r   *analysis.Probe
	t   *track.Tracker
	way *track.Chain

	first     *track.Step // where it began, which need not be a read of the value
	described map[*track.Hop]description
}

// pursue follows a value from its first entry to its end. After an interrupt, what was found stands.
func (c *Chain) pursue(ctx context.Context, e *entry) (err error) {
	for legs := 0; e != nil && err == nil && legs < maxLegs; legs++ {
		var next onward
		err = c.desk.Drive(ctx, e.target, func(r *analysis.Probe) (err error) {
			next, err = c.run(r, e)
			return err
		})
		if e = nil; next != nil && err == nil {
			e, err = next(ctx)
		}
	}
	if err != nil && ctx.Err() != nil && c.Value != "" {
		c.End, err = ChainEnd{Reason: "interrupted", Description: "The search was interrupted. The chain goes further back."}, nil
	}
	c.finishHops()
	return err
}

func (c *Chain) run(r *analysis.Probe, e *entry) (next onward, err error) {
	if err := e.arrive(r); err != nil {
		return nil, err
	}
	l := &leg{Chain: c, r: r, way: &track.Chain{MaxHops: c.depth - len(c.Hops), Quick: c.brief, KeepFirst: len(c.Hops) == 0}}
	if c.folds {
		l.way.MaxDeeds = max(1, usualDeeds-c.countDeeds())
	}
	if l.t, err = newTracker(r); err != nil {
		return nil, err
	}
	defer l.t.Close()
	c.End = ChainEnd{}
	if err := e.locate(l); err != nil || c.End.Reason != "" {
		return nil, err
	}
	l.first = l.way.Reader
	l.way.Progress = func(hop *track.Hop) {
		caller.Progress(r.Ctx, fmt.Sprintf("%d hops back, in %s.", len(c.Hops)+len(l.way.Hops), placeOf(hop.Statement)))
	}
	if l.way.Ending == track.Unfinished {
		l.described, l.t.Leaving = map[*track.Hop]description{}, l.describeNewest
		err = l.t.Follow(l.way)
		l.t.Leaving = nil
	}
	if err == nil && c.printing.refuses(l.way) {
		return nil, errFixedText
	}
	if err := errors.Join(err, l.describeHops()); err != nil {
		return nil, err
	}
	if next, err = l.end(); err != nil || c.brief {
		return next, err
	}
	return next, l.explain(next != nil)
}

// explain adds what helps to judge the chain. Why it has its value is left to a later leg, if one may follow.
func (l *leg) explain(goesOn bool) error {
	if err := l.unlessTooFar(l.findSuspects()); err != nil {
		return err
	}
	if err := l.showLastHop(); err != nil || goesOn {
		return err
	}
	if err := l.unlessTooFar(l.decide()); err != nil {
		return err
	}
	return l.unlessTooFar(l.findIndexes())
}

// unlessTooFar lets the chain stand when the tracker has no steps left for what would explain it.
func (l *leg) unlessTooFar(err error) error {
	if err != nil && track.IgnoreTooFar(err) == nil {
		l.Caveat, err = cmp.Or(l.Caveat, "The search ran out of steps, so a suspect or a decision may be missing."), nil
	}
	return err
}
