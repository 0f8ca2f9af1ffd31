package routine

import (
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
)

// Span is a part of the timeline. A zero moment stands for its start or its end.
type Span struct{ From, Until moment.Moment }

// Query returns the query for the hits of some sites within the span.
func (s Span) Query(sites []timeline.Site) timeline.Query {
	return timeline.Query{Sites: sites, From: s.From, Until: s.Until}
}

// Nearest returns the last accepted hit in the span before a moment, or else the first from there on, or nil.
func (s Span) Nearest(t timeline.Timeline, sites []timeline.Site, here moment.Moment, accept func(*timeline.Record) bool) (hit *timeline.Record, later bool, err error) {
	if hit, err = timeline.Last(t, Span{s.From, here}.Query(sites), accept); err != nil || hit != nil {
		return hit, false, err
	}
	q := Span{here, s.Until}.Query(sites)
	q.Eager = true
	hit, err = timeline.First(t, q, accept)
	return hit, true, err
}
