package rr

import (
	"slices"
	"sync"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// stackEnds returns where the first thread's stack ends in each program of a trace, highest first.
// A trace that cannot be read fails the replay anyway, so errors only end the list.
func stackEnds(target Target) func() []uint64 {
	return sync.OnceValue(func() (ends []uint64) {
		for mapping, err := range rrtrace.Mappings(target.Trace.Path) {
			if err == nil && mapping.Path == "[stack]" {
				ends = append(ends, mapping.End)
			}
		}
		slices.Sort(ends)
		slices.Reverse(ends)
		return ends
	})
}

// withinStack cuts ranges of slots off at the end of their stack. softticks tells
// slots apart by their low 16 bits, so a wider range would have it log every return.
func (e *engine) withinStack(ranges []timeline.Range) []timeline.Range {
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		if at := slices.IndexFunc(e.stackEnds(), func(end uint64) bool { return r.Start < end && end < r.End }); at >= 0 {
			ranges[i].End = e.stackEnds()[at]
		}
	}
	return ranges
}
