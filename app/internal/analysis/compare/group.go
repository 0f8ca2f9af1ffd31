package compare

import (
	"fmt"
	"slices"
)

// This file joins the lines that ran for one reason, and finds that reason.

// region is what the lines of one difference have in common.
type region struct {
	function             *function
	file, deciders       string
	changed, consequence bool
}

// group returns at least the best few differences of one run, if it has so many. It reads only the functions that those need.
func (k *ranker) group(ranked []*suspect, wanted int) (groups []*suspect, err error) {
	found, seen, alike := map[region]*suspect{}, map[*function]bool{}, k.alike()
	for _, s := range ranked {
		if wanted <= 0 && !seen[s.function] {
			continue
		}
		seen[s.function] = true
		expected := s.tier
		if err := k.explain(s, alike); err != nil {
			return nil, err
		}
		key := region{s.function, s.line.file, fmt.Sprint(s.deciders), s.changed, s.tier == consequence}
		// Lines that each have a claim of their own to be the fault are not hidden behind one another.
		if first := found[key]; first != nil && s.tier != edited && (alike || s.tier != leading) {
			first.numbers = append(first.numbers, s.line.number)
		} else if wanted > 0 {
			if s.numbers, groups = []int{s.line.number}, append(groups, s); first == nil {
				found[key] = s
			}
			if s.tier == expected {
				wanted--
			}
		}
	}
	return groups, nil
}

// explain finds what may have decided that a line ran. With outermost, it passes over the branches that only its own run came to.
func (k *ranker) explain(s *suspect, outermost bool) (err error) {
	r := s.run
	for next := s.piece; next != nil; {
		s.root = next
		if s.deciders, err = r.controls(next.function, next.Start); err != nil {
			return err
		}
		if next = nil; outermost {
			next = r.nestedIn(s.root, s.deciders)
		}
	}
	cut, err := r.continues(s.root, s.deciders)
	forks := !cut && slices.ContainsFunc(s.deciders, func(branch uint64) bool { return r.isFork(branch, k.guards) })
	if r == k.passing && !s.changed && ((cut && !k.at.IsZero()) || (s.late && !forks && len(r.shared(s.function)) > 0)) {
		s.tier = consequence
	}
	if cut {
		s.deciders = nil
	} else if len(s.deciders) == 0 {
		s.caller = r.callerOf(s.function)
	}
	return err
}

func (r *run) shared(f *function) []*piece {
	return slices.DeleteFunc(slices.Clone(r.functions[f]), func(p *piece) bool { return r.lines[p.line] != p || r.twin(p.line) == nil })
}

// nestedIn returns the line of the branch that first led to a piece, if the other run came to none of its branches.
func (r *run) nestedIn(p *piece, deciders []uint64) (outer *piece) {
	for _, branch := range deciders {
		q := r.at(branch)
		if q == nil || !q.first.Before(p.first) {
			continue
		} else if r.twin(q.line) != nil || r.to.changed(q.line) {
			return nil
		}
		outer = r.lines[q.line]
	}
	return outer
}

// continues reports whether both runs ran an earlier line on the same conditions. Then no branch
// parted them: the other run left by a call that did not return, or its source lacks the line.
func (r *run) continues(p *piece, deciders []uint64) (bool, error) {
	for _, q := range r.shared(p.function) {
		if q.first.Before(p.first) {
			if same, err := r.controls(q.function, q.Start); err != nil || slices.Equal(same, deciders) {
				return true, err
			}
		}
	}
	return false, nil
}

// isFork reports whether the other run came to a branch too, other than as the check that it failed.
func (r *run) isFork(branch uint64, guards map[line]bool) bool {
	q := r.at(branch)
	return q != nil && r.twin(q.line) != nil && !guards[r.twin(q.line).line]
}

// findErrorPath marks the lines that reported a failure, given the addresses on its stack from the innermost outwards:
// those up to the first that a branch led to, and their neighbours that the failure used nothing from.
func (f *failure) findErrorPath(r *run, stack []uint64) error {
	f.errorPath, f.guards = map[line]bool{}, map[line]bool{}
	path := map[line]bool{}
	for _, address := range stack {
		p := r.at(address)
		if p == nil {
			continue
		}
		deciders, err := r.controls(p.function, address)
		if err != nil {
			return err
		}
		path[p.line] = true
		for _, q := range r.functions[p.function] {
			same, err := r.controls(q.function, q.Start)
			if err != nil {
				return err
			}
			if _, feeds := f.distances[q.line]; !feeds && slices.Equal(same, deciders) {
				path[q.line] = true
			}
		}
		for _, branch := range deciders {
			if q := r.at(branch); q != nil {
				f.guards[q.line] = true
			}
		}
		if len(deciders) > 0 {
			f.errorPath = path
			break
		}
	}
	return nil
}
