package compare

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/x86"
)

// This file ranks the lines that may have led to a failure, by how unlike the passing run they acted.

const maxSuspects = 5

// did returns the instruction of a line that did any of some deeds nearest to the failure, or nil.
func (f *influence) did(wanted deeds) (found *instruction, nearest use) {
	for _, in := range f.instructions {
		for _, deed := range []deeds{lost, tied, jumped, fell} {
			if u, ok := f.tally(in).byDeed[deed&wanted]; ok && (found == nil || u.distance < nearest.distance) {
				found, nearest = in, u
			}
		}
	}
	return found, nearest
}

func (f *influence) has(wanted deeds) bool {
	found, _ := f.did(wanted)
	return found != nil
}

// computes reports whether a line did more than pass a value on.
func (f *influence) computes() bool {
	return slices.ContainsFunc(f.instructions, func(in *instruction) bool {
		return in.Flow == x86.Branch || (in.Flow == x86.Onward && !strings.HasPrefix(in.Mnemonic, "mov") && in.Mnemonic != "lea")
	})
}

// hasConstant reports whether a line put in a value of its own.
func (f *influence) hasConstant() bool {
	return slices.ContainsFunc(f.instructions, (*instruction).isConstant)
}

// surprise grows with how often the passing run ran an instruction, and never did as the failing one.
func (f *influence) surprise() float64 {
	most := 0
	for _, in := range f.instructions {
		if t := f.tally(in); len(t.byDeed) > 0 {
			most = max(most, t.checked)
		}
	}
	return math.Log2(1 + float64(most))
}

// weigh gives the logarithm of the odds that a line is at fault, apart from a constant. docs/checking.md says how the weights were fitted.
// The line is so many from the last to have run for the first time, and rarity is how few of them all ran only in the failing run.
func (f *influence) weigh(fromLast int, rarity float64) float64 {
	const furthest = 40
	score := 0.25*f.surprise() - 0.055*float64(min(f.distance, furthest)) - 0.36*math.Log2(float64(fromLast))
	for _, sign := range []struct {
		holds  bool
		weight float64
	}{
		{f.alone, 0.45 * rarity}, {f.has(lost), 5.4}, {f.has(tied), 1}, {!f.alone && f.has(jumped|fell), 1.5},
		{f.computes(), 0.6}, {f.hasConstant(), 0.65}, {f.strictness == loose, -0.9},
	} {
		if sign.holds {
			score += sign.weight
		}
	}
	return score
}

// signs words what sets a line apart, and returns the run of it that shows the weightiest.
func (f *influence) signs() (signs []string, shown *instruction, at use) {
	for _, sign := range []struct {
		deeds deeds
		words string
	}{{lost, "a conversion changed a number"}, {tied, "it compared two equal values by order"}, {jumped | fell, "it branched a new way"}} {
		if in, u := f.did(sign.deeds); in != nil && (sign.deeds&jumped == 0 || !f.alone) {
			if signs = append(signs, sign.words); shown == nil {
				shown, at = in, u
			}
		}
	}
	if f.alone {
		signs = append(signs, "it ran only in the failing run")
	}
	if shown == nil {
		shown = slices.MinFunc(f.instructions, func(a, b *instruction) int {
			return cmp.Compare(f.tally(a).nearest.distance, f.tally(b).nearest.distance)
		})
		at = f.tally(shown).nearest
	}
	return signs, shown, at
}

// suspects returns the best few, and leaves out the lines of tests and those that reported the failure.
func (e *examiner) suspects() (ranked []*influence) {
	alone := 0
	for _, p := range slices.Backward(e.failing.order) {
		if f := e.influence[p.line]; f != nil && e.wantsSuspects() && !e.errorPath[p.line] && !e.failing.isBare(p.line, f.function) && !e.isTest(f.piece) {
			if ranked = append(ranked, f); f.alone {
				alone++
			}
		}
	}
	for i, f := range ranked {
		f.score = f.weigh(i+1, math.Log2(float64(len(ranked))/float64(max(1, alone))))
	}
	slices.SortStableFunc(ranked, func(a, b *influence) int { return cmp.Compare(b.score, a.score) })
	return ranked[:min(len(ranked), maxSuspects)]
}
