package calls

import (
	"context"
	"errors"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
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
	firstUnreadable   mark
	obstacle          string // why that was so, and where
}

func (l *lister) Find(ctx context.Context, out *answers.Tally[mark]) error {
	if !l.planned {
		if err := l.plan(ctx); err != nil {
			return err
		}
	}
	for ; l.era < len(l.eras); l.era, l.last = l.era+1, (moment.Moment{}) {
		if err := l.desk.Drive(ctx, l.eras[l.era].target, func(r *analysis.Probe) error {
			s := &search{lister: l, Probe: r, out: out}
			err := s.run()
			if l.found = out.Count(); l.unreadable > 0 && l.obstacle == "" && (err == nil || errors.Is(err, answers.ErrEnough)) {
				return errors.Join(err, s.explainUnreadable())
			}
			return err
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
	return s.Forward(q, s.visit)
}

func (s *search) visit(r *timeline.Record) error {
	if s.resuming = s.resuming && r.At.Same(s.last) && r.Site <= s.lastSite; s.resuming || r.At.Tid == 0 { // a vfork child is another process
		return nil
	}
	p := s.probes[r.Site]
	holds, readable := p.role == hit && (p.looping == nil || p.looping.first), !r.Unreadable
	if p.role != hit && readable {
		p.looping.note(p.role, r)
	}
	if holds && p.condition == nil && s.Condition != "" {
		if s.out.PageIsFull() {
			if s.tests++; s.tests > testsForTotal {
				return answers.ErrEnough
			}
		}
		verdict, err := s.test(mark{r.At, p.site, s.era})
		if err != nil {
			return err
		}
		holds, readable = verdict.Holds || verdict.Error != "", verdict.Error == ""
	}
	if s.last, s.lastSite = r.At, r.Site; !holds {
		return nil
	} else if readable {
		return s.out.Add(mark{r.At, p.site, s.era})
	}
	if s.unreadable++; s.unreadable == 1 {
		s.firstUnreadable = mark{r.At, p.site, s.era}
	}
	return nil
}

// test asks gdb whether the condition holds at a hit.
func (s *search) test(m mark) (gdb.Verdict, error) {
	if _, err := visit(s.Probe, m); err != nil {
		return gdb.Verdict{}, err
	} else if m.site.Depth < 0 {
		return gdb.Verdict{Error: "The compiler kept no variables for this inlined copy."}, nil
	}
	return s.Holds(s.Ctx, s.Condition)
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
