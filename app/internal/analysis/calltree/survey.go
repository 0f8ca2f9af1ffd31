package calltree

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// This file finds the calls that one call made, from the timeline alone.

const (
	// shownRepeats is how often one instruction's calls of one function are shown.
	shownRepeats = 3
	maxChildren  = 300
)

// callee is what was called, and from where.
type callee struct {
	from   uint64 // the instruction, or 0 for a call back from a library
	target uint64
	scope  int // of an inlined function, which has no target; or else 0
}

// call is a node of the tree.
type call struct {
	Node
	callee
	children []*call
	// A fold has only these.
	repeats []repeat
	skipped bool

	at, end       moment.Moment // end is zero if it is not known
	how           routine.How
	tail          bool         // it was a jump, so it ends as its caller does
	owner         routine.Call // that made it
	frame         routine.Call // its own, without the function until that is read
	firstArgument uint64
	entry         uint64
	described     bool     // by debug info
	exits         []uint64 // of the user's functions that a library call called back
}

type repeat struct {
	callee
	times int
}

// spot is what a site is: any of a call, the place that one returns to, and the start of inlined calls.
type spot struct {
	in      x86.Instruction
	calls   bool
	scope   int
	entered []int // outermost first
}

// survey takes the hits of a call, and makes its children of them.
type survey struct {
	root  *call
	depth int // of the whole tree
	sites []timeline.Site
	spots []spot

	counts  map[callee]int
	unwound map[callee]int
	inlined []*call         // the running call of each scope, or nil if that is folded
	entered []moment.Moment // when it began
	pending call            // has not returned yet, if its at is set
	shown   *call           // its node, if it has one
	scope   int             // that made it
	made    int
}

func newSurvey(root *call, depth int) *survey {
	f := root.frame
	s := &survey{
		root: root, depth: depth, counts: map[callee]int{}, unwound: map[callee]int{},
		inlined: make([]*call, len(f.Scopes)), entered: make([]moment.Moment, len(f.Scopes)),
	}
	s.inlined[0] = root
	entries, returns := f.InlinedEntries(), map[uint64]bool{}
	for _, block := range f.Blocks {
		for _, in := range block.Code {
			last := in.Address == block.Last().Address
			p := spot{in: in, scope: max(0, f.RowAt(in.Address).Scope), entered: entries[in.Address]}
			p.calls = in.Flow == x86.Call || (last && block.Leaves && in.Flow != x86.Return)
			// What follows a call that never returns is often the handler of its exception.
			returns[in.Next()] = in.Flow == x86.Call && (!last || len(block.Next) > 0)
			if p.calls || len(p.entered) > 0 || returns[in.Address] {
				s.sites, s.spots = append(s.sites, siteOf(f, p)), append(s.spots, p)
			}
		}
	}
	return s
}

// siteOf records, for a call, where it leads or else the flags, the depth of the stack, and the first argument.
func siteOf(f routine.Call, p spot) timeline.Site {
	site := timeline.Site{Address: p.in.Address, Program: f.Only(p.in.Address)}
	if p.calls {
		site.Program, site.Values = f.Depth(routine.Destination(site.Program, p.in)).Register(rsp.RDI), 3
	}
	return site
}

// Visit implements routine.Walker.
func (s *survey) Visit(r *timeline.Record) (news bool, err error) {
	p := &s.spots[r.Site]
	news = s.settle(r)
	target, calls := uint64(0), p.calls
	if calls && p.in.Flow == x86.Branch {
		target, _ = p.in.Target()
		calls = p.in.Taken(r.Values[0])
	} else if calls {
		target = r.Values[0]
	}
	if s.root.Depth == s.depth && (calls || len(p.entered) > 0) {
		s.root.Deeper = true
		return false, timeline.Done
	}
	for _, scope := range p.entered {
		news = s.enter(scope, r.At) || news
	}
	if calls {
		s.pending, s.scope = call{callee: callee{from: p.in.Address, target: target}, at: r.At, tail: p.in.Flow != x86.Call, firstArgument: r.Values[2]}, p.scope
		s.pending.frame = s.root.frame.Inner(r.Values[1], !s.pending.tail)
		if s.shown = nil; s.isNews(s.pending.callee, s.counts) {
			s.shown, news = s.adopt(s.pending, p.scope), true
		}
	}
	return news, nil
}

func (s *survey) isNews(c callee, counts map[callee]int) bool {
	counts[c]++
	return counts[c] <= shownRepeats && s.made < maxChildren
}

// settle ends the pending call at a hit, or at none. One that did not return is shown although it is a repeat.
func (s *survey) settle(r *timeline.Record) (news bool) {
	c := &s.pending
	if c.at.IsZero() {
		return false
	}
	returned := r != nil && r.At.PC == s.root.frame.InstructionAt(c.from).Next()
	if s.shown == nil && !returned && (r == nil || s.isNews(c.callee, s.unwound)) {
		s.shown = s.adopt(*c, s.scope)
	}
	if news = s.shown != nil; !news {
		s.fold(c.callee, s.scope)
	} else if r != nil {
		if s.shown.end, s.shown.how = r.At, routine.Unwound; returned {
			s.shown.how = routine.Returned
		}
	}
	c.at = moment.Moment{}
	return news
}

func (s *survey) enter(scope int, at moment.Moment) (news bool) {
	scopes := s.root.frame.Scopes
	s.inlined[scope], s.entered[scope] = nil, at
	for inner := scope + 1; inner < len(scopes); inner++ { // a scope comes after its parent
		if s.inlined[scopes[inner].Parent] == nil {
			s.inlined[inner], s.entered[inner] = nil, moment.Moment{}
		}
	}
	if news = s.isNews(callee{scope: scope}, s.counts); news {
		s.running(scope)
	} else {
		s.fold(callee{scope: scope}, scopes[scope].Parent)
	}
	return news
}

// running returns the node of a scope's present call, and makes one if that was folded or not seen to begin.
func (s *survey) running(scope int) *call {
	if s.inlined[scope] == nil {
		inlined := call{callee: callee{scope: scope}, at: s.entered[scope], how: routine.Returned}
		s.inlined[scope] = s.adopt(inlined, s.root.frame.Scopes[scope].Parent)
	}
	return s.inlined[scope]
}

func (s *survey) adopt(c call, scope int) *call {
	parent := s.running(scope)
	c.owner, c.Depth = s.root.frame, parent.Depth+1
	parent.children = append(parent.children, &c)
	s.made++
	return &c
}

func (s *survey) fold(c callee, scope int) {
	if parent := s.inlined[scope]; parent != nil {
		parent.fold(c, 1)
	}
}

// fold counts calls in the fold that ends the children.
func (c *call) fold(repeated callee, times int) {
	if n := len(c.children); n == 0 || c.children[n-1].repeats == nil {
		c.children = append(c.children, &call{Node: Node{Depth: c.Depth + 1}})
	}
	last := c.children[len(c.children)-1]
	at := slices.IndexFunc(last.repeats, func(r repeat) bool { return r.callee == repeated })
	if at < 0 {
		at, last.repeats = len(last.repeats), append(last.repeats, repeat{callee: repeated})
	}
	last.repeats[at].times += times
}

// Awaits implements routine.Walker.
func (s *survey) Awaits(site int) bool {
	p := s.spots[site]
	if s.made >= maxChildren || p.in.Flow == x86.Branch {
		return false
	}
	unworn := func(scope int) bool { return s.counts[callee{scope: scope}] < shownRepeats }
	return (p.calls && !s.hasRepeated(p.in.Address)) || slices.ContainsFunc(p.entered, unworn)
}

func (s *survey) hasRepeated(from uint64) bool {
	for c, count := range s.counts {
		if c.from == from && count >= shownRepeats {
			return true
		}
	}
	return false
}

// Skip implements routine.Walker.
func (s *survey) Skip() {
	if !s.pending.at.IsZero() {
		s.fold(s.pending.callee, s.scope)
		s.pending.at = moment.Moment{}
	}
	for _, c := range s.inlined {
		if c != nil && len(c.children) > 0 {
			c.children[len(c.children)-1].skipped = true
		}
	}
	clear(s.inlined[1:])
	clear(s.entered)
}

// finish gives a call that was still running the end of its caller.
func (s *survey) finish(end routine.End) {
	if !s.settle(nil) {
		return
	}
	if s.shown.end, s.shown.how = end.At, end.How; end.How == routine.Returned && !s.shown.tail {
		s.shown.how = routine.Unwound // its caller caught something, and made no further call
	}
}
