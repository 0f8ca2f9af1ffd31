package flow

import "slices"

// Edge is one way out of a branch.
type Edge struct{ From, To *Block }

// dependence is the control dependence of the graph without the edges that lead to a fate worse than some floor.
type dependence struct {
	joins []int // the immediate post-dominator of each block, by order; the number of blocks stands for the exit
	edges [][]Edge
}

// Deciders returns the edges that decide whether a block runs: after one of them it must, and at their branches
// it need not. A way to a worse fate than the block's own does not count. So the line after an assertion
// does not depend on it, and the report of its failure does.
func (g *Graph) Deciders(b *Block) []Edge { return g.dependenceAbove(b.Fate).edges[b.Order] }

// Guards is Deciders with every way counted.
func (g *Graph) Guards(b *Block) []Edge { return g.dependenceAbove(FailsCheck).edges[b.Order] }

// Join returns the block in which the ways out of a block meet again, or nil.
func (g *Graph) Join(b *Block) *Block {
	if join := g.dependenceAbove(b.Fate).joins[b.Order]; join < len(g.ordered) {
		return g.ordered[join]
	}
	return nil
}

// Dominates reports whether every way to b leads through a.
func (g *Graph) Dominates(a, b *Block) bool {
	root := len(g.ordered)
	if g.dominators == nil {
		next := make([][]int, root+1)
		for _, block := range g.ordered {
			if !slices.ContainsFunc(block.Previous, func(p *Block) bool { return p.Order < block.Order }) {
				next[root] = append(next[root], block.Order)
			}
			for _, to := range block.Next {
				if to.Unreached == block.Unreached { // padding falls through to code, but never runs
					next[block.Order] = append(next[block.Order], to.Order)
				}
			}
		}
		g.dominators = dominators(next, root)
	}
	at := b.Order
	for at != a.Order && at != root {
		at = g.dominators[at]
	}
	return at == a.Order
}

func (g *Graph) dependenceAbove(floor Fate) *dependence {
	if g.dependence[floor] != nil {
		return g.dependence[floor]
	}
	var edges []Edge
	for _, b := range g.ordered {
		for _, next := range b.Next {
			if next.Fate >= min(floor, b.Fate) {
				edges = append(edges, Edge{b, next})
			}
		}
	}
	exit := len(g.ordered)
	d := &dependence{joins: dominators(g.reversed(edges), exit), edges: make([][]Edge, exit)}
	for _, edge := range edges {
		for at := edge.To.Order; edge.From.Forks() && at != d.joins[edge.From.Order] && at != exit; at = d.joins[at] {
			d.edges[at] = append(d.edges[at], edge)
		}
	}
	g.dependence[floor] = d
	return d
}

// reversed lists the edges backwards, with an exit that every block leads to. An endless loop is given one at its last block.
func (g *Graph) reversed(edges []Edge) [][]int {
	exit := len(g.ordered)
	previous, ends := make([][]int, exit+1), make([]bool, exit+1)
	for _, edge := range edges {
		previous[edge.To.Order] = append(previous[edge.To.Order], edge.From.Order)
	}
	var mark func(int)
	mark = func(at int) {
		if !ends[at] {
			ends[at] = true
			for _, from := range previous[at] {
				mark(from)
			}
		}
	}
	for _, endless := range []bool{false, true} {
		for _, b := range slices.Backward(g.ordered) {
			if (endless && !ends[b.Order]) || (!endless && (b.Leaves || len(b.Next) == 0)) {
				previous[exit] = append(previous[exit], b.Order)
				mark(b.Order)
			}
		}
	}
	return previous
}

// dominators returns the immediate dominator of each node, by Cooper, Harvey and Kennedy's iteration. The root must reach them all.
func dominators(next [][]int, root int) []int {
	previous, number := make([][]int, len(next)), make([]int, len(next))
	var finished []int
	var visit func(int)
	visit = func(node int) {
		number[node] = -1
		for _, to := range next[node] {
			if previous[to] = append(previous[to], node); number[to] == 0 {
				visit(to)
			}
		}
		finished = append(finished, node)
		number[node] = len(finished)
	}
	visit(root)
	above := slices.Repeat([]int{-1}, len(next))
	above[root] = root
	common := func(a, b int) int {
		for a >= 0 && a != b {
			if number[a] < number[b] {
				a = above[a]
			} else {
				b = above[b]
			}
		}
		return b
	}
	for changed := true; changed; {
		changed = false
		for _, node := range slices.Backward(finished[:len(finished)-1]) {
			best := -1
			for _, from := range previous[node] {
				if above[from] >= 0 {
					best = common(best, from)
				}
			}
			changed, above[node] = changed || above[node] != best, best
		}
	}
	return above
}
