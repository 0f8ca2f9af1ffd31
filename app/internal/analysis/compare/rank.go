package compare

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/rrscope/rrscope/app/moment"
)

// This file puts the lines that only one run ran in order.
//
// Where two runs are alike, the first difference explains the later ones. Where they are not, most
// differences are the doing of their inputs, and those nearest to the failure by dependence come first.

// fewLines is how many may differ between two runs of different commands that are still alike.
const fewLines = 20

// run is one side, as far as ranking needs it.
type run struct {
	*coverage
	name     string
	other    *run
	to       counterparts
	text     func(line) string
	controls controls
}

// twin returns the piece with which the other run first ran a line, or nil.
func (r *run) twin(l line) *piece {
	if same, ok := r.to.of(l); ok {
		return r.other.lines[same]
	}
	return nil
}

func (r *run) onlyHere() (count int) {
	for _, p := range r.order {
		if r.twin(p.line) == nil {
			count++
		}
	}
	return count
}

// meets reports whether the other run was in a function too, or at the place that called it.
func (r *run) meets(f *function) bool {
	if slices.ContainsFunc(r.functions[f], func(p *piece) bool { return r.twin(p.line) != nil }) {
		return true
	}
	caller := r.callerOf(f)
	return caller == nil || r.twin(caller.line) != nil
}

// failure is what is known of how the failing run went wrong.
type failure struct {
	at        moment.Moment // zero if it only gave a wrong result
	distances map[line]int  // of the lines that it depends on
	since     moment.Moment // how far back those were looked for; zero for the whole run
	errorPath map[line]bool // the lines that reported it
	guards    map[line]bool // the checks that led to those
}

func (f failure) precedes(p *piece) bool { return !f.at.IsZero() && f.at.Before(p.first) }

// tier is a class of differences, the most suspect first.
type tier int

const (
	edited tier = iota
	leading
	trailing
	remote
	consequence
)

// suspect is a line that only one run ran, and later the lines that go with it.
type suspect struct {
	*piece
	run  *run
	tier tier
	key  int // orders a tier

	changed, feeds bool
	late           bool // the passing run came to it after all that the failing one ran

	numbers  []int
	root     *piece   // the first line after the decision
	deciders []uint64 // the branches that may have made that
	caller   *piece   // or else the call that did
}

func bySuspicion(a, b *suspect) int {
	return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.key, b.key), cmp.Compare(a.run.name, b.run.name))
}

type ranker struct {
	failing, passing *run
	failure
	sameCommand bool
	parts       bool // the runs are tests of one trace
	tests       map[*function]bool
}

func (k *ranker) alike() bool {
	differing := k.failing.onlyHere() + k.passing.onlyHere()
	if k.parts && 2*k.failing.onlyHere() > len(k.failing.order) { // short tests differ in few lines, however unlike they are
		return false
	}
	return k.sameCommand || differing <= fewLines
}

// rank returns the lines that only one of the runs ran, the most suspect first.
func (k *ranker) rank(r *run) (suspects []*suspect) {
	// Both runs are measured by how many shared lines the failing one had come to.
	places, count, end := map[*piece]int{}, 0, 0
	for _, p := range k.failing.order {
		if twin := k.failing.twin(p.line); twin != nil {
			count++
			places[p], places[twin] = count, count
			if !k.precedes(p) {
				end = count
			}
		}
	}
	alike, place, meets := k.alike(), 0, map[*function]bool{}
	for f := range r.functions {
		meets[f] = r.meets(f)
	}
	for _, p := range r.order {
		if at, shared := places[p]; shared {
			place = at
			continue
		}
		s := &suspect{piece: p, run: r, key: place, changed: r.to.changed(p.line)}
		s.late = r == k.passing && alike && !k.parts && !k.at.IsZero() && place >= end
		if r == k.failing {
			_, s.feeds = k.distances[p.line]
		}
		if alike {
			s.tier = k.tierIfAlike(s, meets[p.function])
		} else {
			k.placeIfUnlike(s, meets[p.function])
		}
		k.overrule(s)
		suspects = append(suspects, s)
	}
	slices.SortStableFunc(suspects, bySuspicion)
	return suspects
}

func (k *ranker) tierIfAlike(s *suspect, meets bool) tier {
	switch {
	case s.feeds:
		return leading
	case !meets && s.late:
		return consequence
	case !meets:
		return remote
	case s.run == k.failing && len(k.distances) > 0 && k.since.IsZero():
		return trailing // the failure is known not to have used anything from it
	}
	return leading
}

func (k *ranker) placeIfUnlike(s *suspect, meets bool) {
	switch s.key = -s.key; {
	case s.feeds:
		s.tier, s.key = leading, k.distances[s.line]
	case s.run == k.failing:
		s.tier = trailing
	default:
		if s.tier = remote; !meets {
			s.key = 1
		}
	}
}

var testFunction = regexp.MustCompile(`::tests?::|_Test::TestBody|^CATCH2_INTERNAL_TEST|C_A_T_C_H_+T_E_S_T`)

var testFile = regexp.MustCompile(`(^|/)(tests?|testing)/[^/]*$|(^|/)tests?_[^/]*$|[_.-](unit)?tests?\.\w+$|[a-z]Tests?\.\w+$`)

// overrule applies what matters more than time and distance.
func (k *ranker) overrule(s *suspect) {
	switch failing := s.run == k.failing; {
	case s.changed && !isPunctuation(s.run.text(s.line)) && (!failing || !k.precedes(s.piece)):
		if s.tier, s.key = edited, maxDistance+1; s.feeds {
			s.key = k.distances[s.line]
		}
	case failing && (k.precedes(s.piece) || k.errorPath[s.line]):
		s.tier = consequence
	case s.tier == consequence:
	case !k.sameCommand && k.isTest(s.piece): // two tests differ by design
		s.tier, s.key = remote, maxDistance+1
	case s.run.isBare(s.line, s.function):
		s.tier, s.key = remote, maxDistance+1
	}
}

func (k *ranker) isTest(p *piece) bool {
	if _, known := k.tests[p.function]; !known {
		k.tests[p.function] = testFile.MatchString(p.function.File) || testFunction.MatchString(p.function.Name)
	}
	return k.tests[p.function] && p.line.file == p.function.File // and not what was inlined into it
}

// isBare reports whether a line only opens or closes something.
func (r *run) isBare(l line, f *function) bool {
	return isPunctuation(r.text(l)) || (l == f.header() && r.hasBody(f))
}

// hasBody reports whether any of a function ran that is not on its first line.
func (c *coverage) hasBody(f *function) bool {
	return slices.ContainsFunc(c.functions[f], func(p *piece) bool { return p.line != f.header() })
}
