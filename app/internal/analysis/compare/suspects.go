package compare

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// This file ranks the lines that a failure depends on, by how unlike the passing run they acted.

const (
	// followedTicks is how far before a failure its causes are looked for: some millions of instructions.
	followedTicks = 300_000
	// checkedHits is how many runs of an instruction in the passing run are looked at.
	checkedHits  = 2000
	decodedBytes = 128
	maxSuspects  = 5
)

// influence is a line that a failure depends on.
type influence struct {
	*piece
	instructions []*instruction // those that it depends on
	distance     int
	alone        bool // the passing run never ran it
	score        float64
}

// follow finds the lines that the instruction at a moment, or some memory then, depends on.
func (e *examiner) follow(end moment.Moment, from seeds) error {
	s := e.failing
	t := newTape(s.decode, s.coverage, analysis.IsGo(s.order[0].line.file))
	start := s.order[0].first
	if end.Clock > start.Clock+followedTicks {
		start = moment.Moment{Clock: end.Clock - followedTicks}
		t.since = start
	}
	if err := t.record(s, span{start, end}); err != nil {
		return err
	}
	if from.last {
		if err := e.addLast(t, end); err != nil {
			return err
		}
	}
	if err := slice(e.ctx, t, s.controls, from); err != nil {
		return err
	}
	e.Followed = true
	e.end, e.since, e.distances, e.influence = end, t.since, map[line]int{}, map[line]*influence{}
	for _, in := range t.instructions[1:] {
		if in.needed == 0 {
			continue
		}
		f := entryOf(e.influence, in.piece.line)
		if f.instructions = append(f.instructions, in); f.piece == nil || in.nearest.distance < f.distance {
			f.piece, f.distance, f.alone = in.piece, in.nearest.distance, s.twin(in.piece.line) == nil
			e.distances[f.line] = f.distance
		}
	}
	if !t.since.IsZero() && !e.Alike {
		e.note("The run is long, so what the failure depends on was followed back only through its last few million instructions.")
	}
	return nil
}

func (e *examiner) addLast(t *tape, at moment.Moment) error {
	if err := e.failing.Seek(at); err != nil {
		return err
	}
	_, m, err := e.failing.Current()
	if err != nil {
		return err
	}
	return t.add(at.Tid, &m)
}

// decode reads ahead, since the instructions after one mostly run too. It gives an empty one for code that has been unmapped.
func (s *side) decode(address uint64) (x86.Instruction, error) {
	if _, known := s.decoded[address]; !known {
		code, err := s.Code(address, address+decodedBytes)
		if err != nil {
			return x86.Instruction{}, err
		}
		for _, in := range code {
			s.decoded[in.Address] = in
		}
	}
	return s.decoded[address], nil
}

// wantsSuspects reports whether the runs' inputs may explain the lines that differ.
func (e *examiner) wantsSuspects() bool { return e.offset == 0 && !e.sameCommand }

// studyPassing strikes out the deeds that the passing run did too.
func (e *examiner) studyPassing() error {
	if !e.wantsSuspects() {
		return nil
	}
	var sites []timeline.Site
	var owners []*instruction
	for _, f := range e.influence {
		for _, in := range f.instructions {
			if len(in.byDeed) == 0 || f.alone {
				continue
			}
			address := e.passing.copyOf(in, e.failing)
			if address == 0 {
				clear(in.byDeed) // an earlier branch accounts for that
				continue
			}
			register := timeline.Flags
			if in.narrows.size > 0 {
				register = rsp.Register(in.narrows.register)
			}
			sites, owners = append(sites, timeline.Site{Address: address, Program: timeline.Program{}.Register(register), Values: 1}), append(owners, in)
		}
	}
	hits := make([]int, len(sites))
	return gather(e.passing, e.passing.scope, sites, func(site int, hit *timeline.Record) bool {
		in, did := owners[site], deeds(0)
		if in.narrows.size == 0 {
			did = branchDeeds(&in.Instruction, hit.Values[0])
		} else if in.narrows.of(hit.Values[0], in.width) != 0 {
			did = lost
		}
		for ; did != 0; did &= did - 1 {
			delete(in.byDeed, did&-did)
		}
		if hits[site]++; hits[site] == checkedHits {
			clear(in.byDeed) // what is left is not known
		}
		return len(in.byDeed) > 0
	})
}

// copyOf returns where this side ran an instruction of the other's, or 0 if it did not or the builds differ there.
func (s *side) copyOf(in *instruction, other *side) uint64 {
	twin := other.twin(in.piece.line)
	shift := twin.function.Entry - in.piece.function.Entry
	if twin.Start != other.lines[in.piece.line].Start+shift {
		return 0
	} else if p := s.at(in.Address + shift); p == nil || p.line != twin.line {
		return 0
	}
	return in.Address + shift
}

// did returns the instruction of a line that did any of some deeds nearest to the failure, or nil.
func (f *influence) did(wanted deeds) (found *instruction, nearest use) {
	for _, in := range f.instructions {
		for _, deed := range []deeds{lost, tied, jumped, fell} {
			if u, ok := in.byDeed[deed&wanted]; ok && (found == nil || u.distance < nearest.distance) {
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

// share returns how much of a line's work went into the failure. The rest, for all that is known, gave right results.
func (f *influence) share() (most float64) {
	for _, in := range f.instructions {
		most = max(most, float64(in.needed)/float64(in.runs))
	}
	return most
}

// computes reports whether a line did more than pass a value on.
func (f *influence) computes() bool {
	return slices.ContainsFunc(f.instructions, func(in *instruction) bool {
		return in.Flow == x86.Branch || (in.Flow == x86.Onward && !strings.HasPrefix(in.Mnemonic, "mov") && in.Mnemonic != "lea")
	})
}

// weigh has its weights from the tuning seeds of the score in docs/checking.md.
func (f *influence) weigh() float64 {
	score := 2*f.share() - math.Log2(1+float64(f.distance))
	for _, sign := range []struct {
		holds  bool
		weight float64
	}{{f.alone, 3}, {f.has(lost), 8}, {f.has(tied), 3}, {!f.alone && f.has(jumped|fell), 3}, {f.computes(), 1}} {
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
		shown = slices.MinFunc(f.instructions, func(a, b *instruction) int { return cmp.Compare(a.nearest.distance, b.nearest.distance) })
		at = shown.nearest
	}
	return signs, shown, at
}

// suspects returns the best few, and leaves out the lines of tests and those that reported the failure.
func (e *examiner) suspects() (ranked []*influence) {
	for l, f := range e.influence {
		if e.wantsSuspects() && !e.errorPath[l] && !e.failing.isBare(l, f.function) && !e.isTest(f.piece) {
			f.score, ranked = f.weigh(), append(ranked, f)
		}
	}
	slices.SortFunc(ranked, func(a, b *influence) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.Start, b.Start)) })
	return ranked[:min(len(ranked), maxSuspects)]
}
