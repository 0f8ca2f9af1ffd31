package control

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/timeline"
)

// countedMisses is how many runs of a branch are counted.
const countedMisses = 1000

// Span is a part of the timeline.
type Span = routine.Span

// Miss is why some blocks of a function did not run.
type Miss struct {
	Called bool
	// Branch is the last run of the nearest branch that ran at all, if that turned away from them.
	// If it is nil and the function was called, nothing turned away: some call on the way did not return.
	Branch *Branch
	Times  int // that it ran, up to countedMisses
}

// Missed explains why a call, or any call of a function, ran none of some blocks within a span.
func Missed(t timeline.Timeline, call routine.Call, targets []*flow.Block, span Span) (miss Miss, err error) {
	entry, err := timeline.Last(t, span.Query([]timeline.Site{call.Site(call.Body)}), readable)
	if miss.Called = entry != nil; err != nil || entry == nil {
		return miss, err
	}
	var peers []*flow.Block
	if miss.Branch, peers, err = turnedAway(t, call, targets, span); miss.Branch == nil || err != nil {
		return miss, err
	}
	miss.Times, span.Until = 1, miss.Branch.At
	err = t.Backward(span.Query(copiesOf(call, miss.Branch.From, peers)), func(r *timeline.Record) error {
		if readable(r) {
			miss.Times++
		}
		if miss.Times == countedMisses {
			return timeline.Done
		}
		return nil
	})
	return miss, err
}

// TurnedAway returns the Branch of a Miss, for a call that may have begun before the span.
func TurnedAway(t timeline.Timeline, call routine.Call, targets []*flow.Block, span Span) (*Branch, error) {
	branch, _, err := turnedAway(t, call, targets, span)
	return branch, err
}

// turnedAway also returns the branches that are as near to the targets.
func turnedAway(t timeline.Timeline, call routine.Call, targets []*flow.Block, span Span) (nearest *Branch, peers []*flow.Block, err error) {
	levels, toward := guardsOf(call.Graph, targets)
	// Each search finds the last run of any branch that is nearer than the one before.
	for len(levels) > 0 {
		branch, err := lastRun(t, call, slices.Concat(levels...), span)
		if err != nil {
			return nil, nil, err
		} else if branch == nil {
			break
		}
		nearest, span.Until = branch, branch.At
		level := slices.IndexFunc(levels, func(forks []*flow.Block) bool { return slices.Contains(forks, branch.From) })
		levels, peers = levels[:level], levels[level]
	}
	if nearest == nil || toward[flow.Edge{From: nearest.From, To: nearest.To}] {
		return nil, nil, nil
	}
	return nearest, peers, nil
}

// copiesOf returns sites for a branch, and for the copies that the compiler made of it.
func copiesOf(call routine.Call, branch *flow.Block, peers []*flow.Block) (sites []timeline.Site) {
	row := call.RowAt(branch.Last().Address)
	for _, peer := range peers {
		if peer == branch || (call.RowAt(peer.Last().Address) == row && !call.Dominates(peer, branch) && !call.Dominates(branch, peer)) {
			sites = append(sites, call.Site(peer.Last().Address))
		}
	}
	return sites
}

func readable(r *timeline.Record) bool { return !r.Unreadable }

func lastRun(t timeline.Timeline, call routine.Call, forks []*flow.Block, span Span) (found *Branch, err error) {
	err = t.Backward(span.Query(sitesOf(call, forks)), func(r *timeline.Record) error {
		if r.Unreadable {
			return nil
		} else if found != nil {
			return found.takeComparison(r)
		} else if found = branchOf(call.Function, r); found != nil {
			return found.awaitComparison()
		}
		return nil
	})
	return found, err
}

// guardsOf returns the branches on which some blocks depend, by their distance, and the edges that lead towards the blocks.
func guardsOf(g *flow.Graph, targets []*flow.Block) (levels [][]*flow.Block, toward map[flow.Edge]bool) {
	toward, seen := map[flow.Edge]bool{}, map[*flow.Block]bool{}
	for {
		var next []*flow.Block
		for _, block := range targets {
			for _, edge := range g.Guards(block) {
				// The way round a loop is not one towards what the loop's own test turned away from.
				toward[edge] = toward[edge] || !seen[edge.From] || slices.Contains(next, edge.From)
				if !seen[edge.From] {
					seen[edge.From], next = true, append(next, edge.From)
				}
			}
		}
		if len(next) == 0 {
			return levels, toward
		}
		levels, targets = append(levels, next), next
	}
}
