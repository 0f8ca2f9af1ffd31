package compare

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
)

// Starting a search again costs about as much as this many records, or as running this many ticks of the clock.
const (
	spentHits  = 100_000
	spentTicks = 10_000_000
)

// span is a part of a run. A zero moment stands for its start or its end.
type span struct{ from, until moment.Moment }

// scope is what stands for a run: some spans and, if any are listed, only some threads.
type scope struct {
	spans   []span
	threads []int
}

func (s scope) has(tid int) bool { return s.threads == nil || slices.Contains(s.threads, tid) }

// gather hands over the hits of sites, oldest first, until take has declined more of each.
// It drops the sites that are spent as it goes, so that a hot loop costs no more than a cold one.
func gather(t timeline.Timeline, within scope, sites []timeline.Site, take func(site int, hit *timeline.Record) (more bool)) error {
	g := gathering{Timeline: t, scope: within, sites: sites, take: take, spent: make([]bool, len(sites))}
	for _, s := range within.spans {
		for again := true; again; again = !s.from.IsZero() {
			var err error
			if s.from, err = g.search(s); err != nil {
				return err
			}
		}
	}
	return nil
}

type gathering struct {
	timeline.Timeline
	scope
	sites []timeline.Site
	take  func(int, *timeline.Record) bool
	spent []bool
}

// search returns where to go on with fewer sites, or zero if it came to the end of the span.
func (g *gathering) search(s span) (resume moment.Moment, err error) {
	q := timeline.Query{From: s.from, Until: s.until}
	var numbers []int
	for i, site := range g.sites {
		if !g.spent[i] {
			q.Sites, numbers = append(q.Sites, site), append(numbers, i)
		}
	}
	open, wasted, began, last := len(numbers), 0, uint64(0), moment.Moment{}
	if open == 0 {
		return resume, nil
	}
	err = g.Forward(q, func(hit *timeline.Record) error {
		site, fresh := numbers[hit.Site], hit.At != last // one instruction may have several sites
		if last = hit.At; began == 0 {
			began = hit.At.Clock
		}
		if g.spent[site] {
			if wasted++; fresh && (wasted > spentHits || hit.At.Clock-began > spentTicks) {
				resume = hit.At
				return timeline.Done
			}
		} else if g.spent[site] = g.has(hit.At.Tid) && !g.take(site, hit); g.spent[site] {
			if open--; open == 0 {
				return timeline.Done
			}
		}
		return nil
	})
	return resume, err
}
