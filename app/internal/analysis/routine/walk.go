package routine

import (
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
)

// Walker takes the hits of one call, most of which may only repeat earlier ones.
type Walker interface {
	// Visit reports whether a hit was news. It must not move the replay.
	Visit(*timeline.Record) (news bool, err error)
	// Awaits reports whether a site's next hit is sure to be news.
	Awaits(site int) bool
	// Skip tells it that hits of the other sites were left out.
	Skip()
}

// pace is how many hits in a row may be no news before the rest of them are skipped.
type pace struct {
	patient, hurried int
	allowance        int // of hits for one question, after which it hurries
	tail             int // how many hits before the next news are visited all the same
}

var (
	withLog   = pace{patient: 1_000_000, hurried: 5000, allowance: 3_000_000, tail: 400}
	withTraps = pace{patient: 4000, hurried: 200, allowance: 4000, tail: 30}
)

// Walk visits the hits of some sites, each at its own address, from a moment of a call until it ends or the span does.
// A loop that goes on for long is run at full speed, apart from its first and last turns. If the walker ends the search, the result is nil.
func (l *Loader) Walk(c Call, span Span, sites []timeline.Site, w Walker) (*End, error) {
	p := withTraps
	if l.HasLog() {
		p = withLog
	}
	for {
		stale, tired := 0, moment.Moment{}
		end, err := c.follow(l, timeline.Query{Sites: sites, From: span.From, Until: span.Until}, func(r *timeline.Record) error {
			if l.walked++; stale > p.patient || (stale > p.hurried && l.walked > p.allowance) {
				tired = r.At
				return timeline.Done
			}
			news, err := w.Visit(r)
			if stale++; news {
				stale = 0
			}
			return err
		})
		if err != nil || tired.IsZero() {
			return end, err
		}
		if span.From, err = l.skip(c, Span{tired, span.Until}, sites, w, p.tail); err != nil {
			return nil, err
		}
	}
}

// skip returns the moment to go on from: some hits before the next news, or before the end.
func (l *Loader) skip(c Call, span Span, sites []timeline.Site, w Walker, tail int) (moment.Moment, error) {
	q := timeline.Query{From: span.From, Until: span.Until, Eager: true}
	for i, site := range sites {
		if w.Awaits(i) {
			q.Sites = append(q.Sites, site)
		}
	}
	end, err := c.follow(l, q, func(r *timeline.Record) error {
		span.Until = r.At
		return timeline.Done
	})
	if err != nil {
		return span.From, err
	} else if end != nil && end.How != Unfinished {
		span.Until = end.At
	}
	resume, err := timeline.Last(l, span.Query(sites), func(r *timeline.Record) bool {
		if !r.Unreadable {
			tail--
		}
		return tail == 0
	})
	if resume == nil || resume.At.Same(span.From) {
		return span.From, err
	}
	w.Skip()
	return resume.At, err
}
