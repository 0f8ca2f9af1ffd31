package calltree

import (
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/timeline"
)

// This file finds the user's functions that a library called, such as a comparison for sorting.
// A program has too many functions to probe them all, so their returns give them away first.

const (
	// watchedReturns is how many returns of a library call are looked at.
	watchedReturns = 20_000
	// countedCallbacks is how many hits are looked at after that.
	countedCallbacks = 200_000
	// reach bounds the distance from a call's slot to those of the calls under it, wherever Go has moved its stack.
	reach = 64 << 20
)

// findExits notes the instructions by which the user's code returned to a library call.
func (g *grower) findExits(c *call) error {
	const leastClock = 4 // each call and return moves it
	if !g.HasLog() || (!c.end.IsZero() && c.end.Clock < c.at.Clock+leastClock) {
		return nil
	}
	below := timeline.Range{Start: c.frame.Slot - reach, End: c.frame.Slot}
	if c.frame.Goroutine != 0 {
		below.End += reach
	}
	found, seen := map[uint64]bool{}, 0
	err := g.Forward(timeline.Query{Watch: timeline.Leaves, Ranges: []timeline.Range{below}, From: c.at, Until: c.end}, func(r *timeline.Record) error {
		if found[r.At.PC], seen = true, seen+1; seen == watchedReturns {
			return timeline.Done
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		return err
	}
	if err := g.Seek(c.last()); err != nil {
		return err
	}
	addresses := slices.Sorted(maps.Keys(found))
	owners, err := g.Owners(addresses)
	for i, owner := range owners {
		if owner.User {
			c.exits = append(c.exits, addresses[i])
		}
	}
	return err
}

// findCallbacks makes children of the outermost calls of the functions that have those exits.
func (g *grower) findCallbacks(c *call) error {
	if err := g.Seek(c.at); err != nil {
		return err
	}
	functions, sites, err := g.callbackSites(c)
	if err != nil || len(sites) == 0 {
		return err
	}
	var open *call // the one that is running
	counts, seen := map[callee]int{}, 0
	return g.Forward(routine.Span{From: c.at, Until: c.end}.Query(sites), func(r *timeline.Record) error {
		if r.Unreadable || (c.frame.Goroutine == 0 && r.At.Tid != c.at.Tid) {
			return nil
		}
		f, frame := functions[r.Site], c.frame.Inner(r.Values[0], false)
		switch seen++; {
		case open != nil && frame.Slot < open.frame.Slot:
		case r.At.PC != f.Body:
			if open != nil {
				open.end, open.how, open = r.At, routine.Returned, nil
			}
		case c.Depth == g.depth:
			c.Deeper = true
			return timeline.Done
		default:
			open = &call{Node: Node{Depth: c.Depth + 1}, callee: callee{target: f.Entry.Start()}, at: r.At, frame: frame, how: routine.Unwound}
			if counts[open.callee]++; counts[open.callee] <= shownRepeats {
				c.children = append(c.children, open)
			} else {
				c.fold(open.callee, 1)
			}
		}
		if seen < countedCallbacks || len(c.children) == 0 {
			return nil
		}
		c.children[len(c.children)-1].skipped = true
		return timeline.Done
	})
}

// callbackSites record the depth of the return address, at each function's start and at its exits.
func (g *grower) callbackSites(c *call) (functions []*routine.Function, sites []timeline.Site, err error) {
	for _, exit := range c.exits {
		f, err := g.Function(exit)
		if err != nil {
			return nil, nil, err
		} else if f == nil || !f.BlockAt(exit).Leaves {
			continue
		}
		if !slices.Contains(functions, f) {
			functions, sites = append(functions, f), append(sites, c.frame.DepthSite(f.Body))
		}
		functions, sites = append(functions, f), append(sites, c.frame.DepthSite(exit))
	}
	return functions, sites, nil
}
