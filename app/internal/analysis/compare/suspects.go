package compare

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/x86"
)

// This file finds the lines that may have led to a failure, and what the passing run did there.

const (
	// followedTicks is how far before a failure its causes are looked for: some millions of instructions.
	followedTicks = 300_000
	// checkedHits is how many runs of an instruction in the passing run are looked at.
	checkedHits  = 2000
	decodedBytes = 128
)

// influence is a line that a failure depends on, or that only a loose slice has.
type influence struct {
	*piece
	strictness
	instructions []*instruction // those in that slice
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
	e.Followed = true
	e.end, e.since, e.distances, e.influence = end, t.since, map[line]int{}, map[line]*influence{}
	kinds := []strictness{strict}
	if e.wantsSuspects() {
		kinds = append(kinds, loose)
	}
	for _, how := range kinds {
		if err := slice(e.ctx, *t, s.controls, from, how); err != nil {
			return err
		}
		for _, in := range t.instructions[1:] {
			e.noteInfluence(in, how)
		}
	}
	if !t.since.IsZero() && !e.Alike {
		e.note("The run is long, so what the failure depends on was followed back only through its last few million instructions.")
	}
	return nil
}

func (e *examiner) noteInfluence(in *instruction, how strictness) {
	t := &in.tallies[how]
	if t.needed == 0 {
		return
	}
	f := entryOf(e.influence, in.piece.line)
	if f.piece != nil && f.strictness != how {
		return
	}
	if f.instructions = append(f.instructions, in); f.piece == nil || t.nearest.distance < f.distance {
		f.piece, f.strictness, f.distance, f.alone = in.piece, how, t.nearest.distance, e.failing.twin(in.piece.line) == nil
	}
	if how == strict {
		e.distances[f.line] = f.distance
	}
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
	var takers []func(*timeline.Record) (more bool)
	for _, f := range e.influence {
		if f.alone {
			continue
		}
		for _, in := range f.instructions {
			t := f.tally(in)
			if len(t.byDeed) == 0 {
				continue
			}
			address := e.passing.copyOf(in, e.failing)
			if address == 0 {
				clear(t.byDeed) // an earlier branch accounts for that
				continue
			}
			sites = append(sites, timeline.Site{Address: address, Program: in.evidence(), Values: 1})
			takers = append(takers, func(hit *timeline.Record) bool { return t.strike(in, hit) })
		}
	}
	return gather(e.passing, e.passing.scope, sites, func(site int, hit *timeline.Record) bool { return takers[site](hit) })
}

func (f *influence) tally(in *instruction) *tally { return &in.tallies[f.strictness] }

// evidence returns a program that pushes what tells an instruction's deeds.
func (in *instruction) evidence() timeline.Program {
	if in.narrows.Size > 0 {
		return in.narrows.source()
	}
	return timeline.Program{}.Register(timeline.Flags)
}

// strike takes one of the passing run's runs of an instruction.
func (t *tally) strike(in *instruction, hit *timeline.Record) (more bool) {
	did := deeds(0)
	if in.narrows.Size == 0 {
		did = branchDeeds(&in.Instruction, hit.Values[0])
	} else if hit.Unreadable || in.narrows.of(hit.Values[0], in.width) != 0 {
		did = lost
	}
	for ; did != 0; did &= did - 1 {
		delete(t.byDeed, did&-did)
	}
	t.checked++
	return len(t.byDeed) > 0 && t.checked < checkedHits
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
