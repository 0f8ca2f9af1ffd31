package compare

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// line is one line of the user's source.
type line struct {
	file   string
	number int
}

// function is one that holds code of the user's. What is inlined into it counts as its own.
type function struct {
	Name  string
	Entry uint64
	File  string
	Line  int
}

func (f *function) header() line { return line{f.File, f.Line} }

// piece is adjacent instructions of one line.
type piece struct {
	timeline.Range
	line     line
	owner    string // the function that has the line, which may have been inlined
	function *function

	first    moment.Moment // when it first ran
	returnTo uint64        // of that call, if it is the function's entry
}

// controls returns the branches that directly decide whether an instruction of a function runs.
type controls func(f *function, address uint64) ([]uint64, error)

// coverage is the user's code that one run ran.
type coverage struct {
	pieces    []*piece // by address
	order     []*piece // the first to run of each line, oldest first
	lines     map[line]*piece
	functions map[*function][]*piece
}

// cover finds which of some pieces ran in a scope, and when.
func cover(t timeline.Timeline, within scope, candidates []piece) (*coverage, error) {
	sites := make([]timeline.Site, len(candidates))
	for i, p := range candidates {
		if sites[i].Address = p.Start; p.Start == p.function.Entry {
			sites[i].Program, sites[i].Values = timeline.Program{}.Word(rsp.RSP, 0), 1
		}
	}
	var ran []piece
	err := gather(t, within, sites, func(site int, hit *timeline.Record) bool {
		p := candidates[site]
		if p.first = hit.At; len(hit.Values) > 0 && !hit.Unreadable {
			p.returnTo = hit.Values[0]
		}
		ran = append(ran, p)
		return false
	})
	return coverageOf(ran), err
}

// coverageOf takes pieces in the order in which they first ran.
func coverageOf(ran []piece) *coverage {
	c := &coverage{lines: map[line]*piece{}, functions: map[*function][]*piece{}}
	for i := range ran {
		p := &ran[i]
		c.pieces, c.functions[p.function] = append(c.pieces, p), append(c.functions[p.function], p)
		if c.lines[p.line] == nil {
			c.lines[p.line], c.order = p, append(c.order, p)
		}
	}
	slices.SortFunc(c.pieces, func(a, b *piece) int { return cmp.Compare(a.Start, b.Start) })
	return c
}

// at returns the piece that holds an address, or nil.
func (c *coverage) at(address uint64) *piece {
	i, _ := slices.BinarySearchFunc(c.pieces, address, func(p *piece, address uint64) int { return cmp.Compare(p.End-1, address) })
	if i < len(c.pieces) && c.pieces[i].Holds(address) {
		return c.pieces[i]
	}
	return nil
}

// callerOf returns the piece that made the first call of a function, or nil if that is not the user's.
func (c *coverage) callerOf(f *function) *piece {
	if entry := c.at(f.Entry); entry != nil && entry.returnTo != 0 {
		return c.at(entry.returnTo - 1)
	}
	return nil
}
