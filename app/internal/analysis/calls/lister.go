package calls

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// testsForTotal is how many more hits gdb tests once a page is full. The rest are counted when a later page is asked for.
const testsForTotal = 1000

// mark is a hit that has been counted.
type mark struct {
	at   moment.Moment
	site *site
	era  int
}

// lister lists the hits of one location in one process.
type lister struct {
	callsTerms
	desk   *analysis.Desk
	target replay.Target

	planned, isIndirect bool
	eras                []era

	// The search has dealt with everything up to this record.
	era      int
	last     moment.Moment
	lastSite int

	found, unreadable int
	obstacle          string // where the first of those was, and why
}

func (l *lister) Find(ctx context.Context, out *answers.Tally[mark]) error {
	if !l.planned {
		if err := l.plan(ctx); err != nil {
			return err
		}
	}
	for ; l.era < len(l.eras); l.era, l.last = l.era+1, (moment.Moment{}) {
		if err := l.desk.Drive(ctx, l.eras[l.era].target, func(r *analysis.Probe) error {
			defer func() { l.found = out.Count() }()
			return (&search{lister: l, Probe: r, out: out}).run()
		}); err != nil {
			return err
		}
	}
	return nil
}

// search is one run of a lister over an era.
type search struct {
	*lister
	*analysis.Probe
	out    *answers.Tally[mark]
	probes []probe
	// resuming is set until it has passed the records that an earlier run dealt with.
	resuming bool
	tests    int // since the page was full
}

func (s *search) run() error {
	e := s.eras[s.era]
	q := timeline.Query{From: e.from, Until: e.until}
	for _, site := range e.sites {
		s.probes = site.watch(&q, s.probes)
	}
	if s.resuming = !s.last.IsZero(); s.resuming {
		q.From = s.last
	}
	if !slices.ContainsFunc(e.sites, s.needsEachHit) {
		q.Counting = func() bool { return !s.resuming && s.out.OnlyCounts() }
	}
	return s.Forward(q, s.visit)
}

// needsEachHit reports whether it takes more than the replay's own test to tell if a hit counts.
func (s *search) needsEachHit(at *site) bool {
	return at.looping != nil || (s.Condition != "" && at.condition == nil)
}

func (s *search) visit(r *timeline.Record) error {
	if s.resuming = s.resuming && r.At.Same(s.last) && r.Site <= s.lastSite; s.resuming || r.At.Tid == 0 { // a vfork child is another process
		return nil
	}
	if r.Kind == timeline.Hits {
		s.last, s.lastSite = r.At, r.Site
		s.out.Skip(int(r.Values[0]))
		return nil
	}
	p, result := &s.probes[r.Site], fails
	if p.role != hit {
		p.looping.note(p.role, r)
	} else if p.looping == nil || p.looping.first {
		var err error
		if result, err = s.judge(p.site, r); err != nil {
			return err
		}
	}
	if s.last, s.lastSite = r.At, r.Site; result == holds {
		return s.out.Add(mark{r.At, p.site, s.era})
	} else if result == unreadable {
		s.unreadable++
	}
	return nil
}

// outcome is what becomes of the condition at a hit.
type outcome int

const (
	fails outcome = iota
	holds
	unreadable
)

// judge believes that compiled code cannot read a condition only once gdb has agreed with it.
func (s *search) judge(at *site, r *timeline.Record) (outcome, error) {
	switch {
	case s.Condition == "" || (at.condition != nil && !r.Unreadable):
		return holds, nil
	case r.Unreadable && at.trusted:
		return unreadable, nil
	case s.out.PageIsFull():
		if s.tests++; s.tests > testsForTotal {
			return fails, answers.ErrEnough
		}
	}
	here, err := visit(s.Probe, mark{r.At, at, s.era})
	verdict := gdb.Verdict{Error: "The compiler kept no variables for this inlined copy"}
	if err == nil && at.Depth >= 0 {
		verdict, err = s.Holds(s.Ctx, s.Condition)
	}
	if err != nil || verdict.Error == "" {
		return map[bool]outcome{false: fails, true: holds}[verdict.Holds], err
	}
	if at.trusted = true; s.obstacle == "" {
		s.obstacle = fmt.Sprintf("The first is at moment %s: %s.", here.Moment, strings.TrimSuffix(view.Shorten(view.Printable(verdict.Error), 300), "."))
	}
	return unreadable, nil
}

// visit goes to a hit, and selects the function that was asked about.
func visit(r *analysis.Probe, m mark) (here replay.Position, err error) {
	if err = r.Seek(m.at); err == nil && (m.site.Covered || m.site.Inlined) {
		err = r.SelectDepth(r.Ctx, max(0, m.site.Depth))
	}
	if err != nil {
		return here, err
	}
	return r.Here()
}
