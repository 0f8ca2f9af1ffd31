// Package control finds the branches that decided whether some code ran.
package control

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/flow"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
)

// Branch is one run of a conditional branch, or of the jump of a switch.
type Branch struct {
	*routine.Function
	From, To *flow.Block // To is nil if it left the function
	// At is just before the comparison, or before the branch if it has none. It may be a bare moment.
	At    moment.Moment
	Flags uint64
	// Callers is how many calls lie between its own and that of the code that was asked about.
	Callers int
}

// Deciding returns the branches of a call that decided that it reached an address at a moment, nearest first.
// Each is given once, so a loop is represented by its latest turn.
func Deciding(t timeline.Timeline, call routine.Call, address uint64, at moment.Moment, limit int) (found []Branch, err error) {
	block, seen := call.BlockAt(address), map[*flow.Block]bool{}
	for len(found) < limit {
		edges := undecided(call.Graph, block, seen)
		if len(edges) == 0 {
			break
		}
		branch, err := lastOf(t, call, edges, at)
		if err != nil || branch == nil {
			return found, err
		}
		found, block, at, seen[branch.From] = append(found, *branch), branch.From, branch.At, true
	}
	return found, nil
}

// undecided returns the deciders of a block, and in place of those that were seen, their own. Once the
// test of a loop has been seen, the branches of its earlier turns are left out.
func undecided(g *flow.Graph, block *flow.Block, seen map[*flow.Block]bool) (edges []flow.Edge) {
	for queue, i := []*flow.Block{block}, 0; i < len(queue); i++ {
		for _, edge := range g.Deciders(queue[i]) {
			switch earlierTurn := edge.From.Order >= queue[i].Order; {
			case seen[edge.From] && !slices.Contains(queue, edge.From):
				queue = append(queue, edge.From)
			case !seen[edge.From] && (!earlierTurn || !seen[queue[i]] || !repeats(g, queue[i])):
				edges = append(edges, edge)
			}
		}
	}
	return edges
}

// repeats reports whether a block's branch decides whether a loop goes on.
func repeats(g *flow.Graph, block *flow.Block) bool {
	for queue, i := []*flow.Block{block}, 0; i < len(queue); i++ {
		for _, edge := range g.Deciders(queue[i]) {
			if edge.From == block {
				return true
			} else if !slices.Contains(queue, edge.From) {
				queue = append(queue, edge.From)
			}
		}
	}
	return false
}

// lastOf returns the call's last passage over one of some edges before a moment, or nil.
func lastOf(t timeline.Timeline, call routine.Call, edges []flow.Edge, before moment.Moment) (found *Branch, err error) {
	var forks []*flow.Block
	for _, edge := range edges {
		if !slices.Contains(forks, edge.From) {
			forks = append(forks, edge.From)
		}
	}
	// Where a loop leads back to the first instruction, that does not mark the start of the call. The edges do.
	bound := call.Body
	loops := call.BlockAt(bound) == call.Entry && len(call.Entry.Previous) > 0
	q := timeline.Query{Until: before, Sites: append(sitesOf(call, forks), call.Site(bound))}
	if loops {
		start, err := routine.Frame{Call: call}.Start(t, before)
		if err != nil {
			return nil, err
		}
		q.From, q.Sites = start, q.Sites[:len(q.Sites)-1]
	}
	err = t.Backward(q, func(r *timeline.Record) error {
		switch {
		case r.Unreadable:
		case found != nil:
			return found.takeComparison(r)
		case r.At.PC == bound && !loops:
			return timeline.Done
		default:
			if branch := branchOf(call.Function, r); branch != nil && slices.Contains(edges, flow.Edge{From: branch.From, To: branch.To}) {
				found = branch
				return found.awaitComparison()
			}
		}
		return nil
	})
	return found, err
}

// sitesOf returns sites for the branches that end some blocks, and for their comparisons.
func sitesOf(call routine.Call, forks []*flow.Block) (sites []timeline.Site) {
	for _, fork := range forks {
		sites = append(sites, call.Site(fork.Last().Address))
		if comparison, found := fork.Comparison(); found {
			sites = append(sites, call.Site(comparison.Address))
		}
	}
	return sites
}

// branchOf returns nil unless a record is of a branch.
func branchOf(f *routine.Function, r *timeline.Record) *Branch {
	from := f.BlockAt(r.At.PC)
	if from.Last().Address != r.At.PC || len(r.Values) == 0 {
		return nil
	}
	return &Branch{Function: f, From: from, To: f.Way(from, r), At: r.At, Flags: r.Values[0]}
}

// awaitComparison ends a backward search that has found the branch, unless its comparison is still to come.
func (b *Branch) awaitComparison() error {
	if _, found := b.From.Comparison(); found {
		return nil
	}
	return timeline.Done
}

func (b *Branch) takeComparison(r *timeline.Record) error {
	if comparison, _ := b.From.Comparison(); r.At.PC != comparison.Address || r.At.Tid != b.At.Tid {
		return nil
	}
	b.At = r.At
	return timeline.Done
}
