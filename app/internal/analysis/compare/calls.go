package compare

import (
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/x86"
)

// This file finds the first calls that differ, for when the lines do not.

const (
	maxCalls     = 5
	maxFunctions = 1000
)

func (e *examiner) findCalls() error {
	explained := slices.ContainsFunc(e.Differences, func(d Difference) bool { return !d.Consequence })
	if e.offset > 0 || e.parts || (explained && !e.sameCommand) {
		return nil
	}
	functions := e.sharedFunctions()
	var all [2][][]*series
	var ignore [2]incidental
	for i, s := range e.sides() {
		err := s.drive(func() (err error) {
			if all[i], err = s.seriesOf(functions[i]); err != nil {
				return err
			}
			if ignore[i], err = s.incidental(); err != nil {
				return err
			}
			return sampleAll(s, s.scope, slices.Concat(all[i]...))
		})
		if err != nil {
			return err
		}
	}
	pairs := e.pairSeries(all)
	found := slices.DeleteFunc(differingCalls(pairs, ignore), func(d differingCall) bool { return !e.at.IsZero() && e.at.Before(d.sample(0).at()) })
	if cut := slices.IndexFunc(pairs, func(p seriesPair) bool { return p[0].cut }); cut >= 0 && len(found) == 0 {
		e.note(fmt.Sprintf("Only the first %d calls of each function were compared.", len(pairs[cut][0].samples)))
	}
	e.SameCall = true
	return e.describeCalls(found[:min(len(found), maxCalls)], pairs)
}

// sharedFunctions returns those that both runs called, side by side, in the order of their first calls.
func (e *examiner) sharedFunctions() (shared [2][]*function) {
	byName, seen := map[[2]string]*function{}, map[*function]bool{}
	for f := range e.passing.functions {
		if key := [2]string{f.File, f.Name}; byName[key] == nil || f.Entry < byName[key].Entry {
			byName[key] = f
		}
	}
	for _, p := range e.failing.order {
		if twin := byName[[2]string{e.failing.to[p.function.File].file, p.function.Name}]; twin != nil && !seen[twin] {
			if seen[twin] = true; len(shared[0]) == maxFunctions {
				e.note(fmt.Sprintf("Only the calls of the first %d functions were compared.", maxFunctions))
				break
			}
			shared[0], shared[1] = append(shared[0], p.function), append(shared[1], twin)
		}
	}
	return shared
}

// seriesOf returns empty series for the arguments and results of each function.
func (s *side) seriesOf(functions []*function) (all [][]*series, err error) {
	entries := make([]uint64, len(functions))
	for i, f := range functions {
		entries[i] = f.Entry
	}
	if err := s.ensureLoaded(s.order[len(s.order)-1]); err != nil {
		return nil, err
	}
	signatures, err := gdb.Run[[]struct{ Arguments, Results []slot }](s.ctx, s.Scripts, "coverage.signatures", map[string][]uint64{"entries": entries})
	if err != nil {
		return nil, err
	}
	all = make([][]*series, len(functions))
	for i, f := range functions {
		g, err := s.graph(f)
		if err != nil {
			return nil, err
		} else if g == nil {
			continue
		}
		var returns []uint64
		for _, block := range g.Blocks {
			if block.Last().Flow == x86.Return {
				returns = append(returns, block.Last().Address)
			}
		}
		for _, argument := range signatures[i].Arguments {
			all[i] = append(all[i], &series{slot: argument, function: f, addresses: []uint64{g.Body}, texts: map[uint64]string{}})
		}
		for _, value := range signatures[i].Results {
			all[i] = append(all[i], &series{slot: value, function: f, addresses: returns, texts: map[uint64]string{}})
		}
	}
	return all, nil
}

// pairSeries leaves out a function whose signature has changed.
func (e *examiner) pairSeries(all [2][][]*series) (pairs []seriesPair) {
	for i, failing := range all[0] {
		if passing := all[1][i]; slices.EqualFunc(failing, passing, func(a, b *series) bool { return a.slot == b.slot }) {
			for j := range failing {
				pairs = append(pairs, seriesPair{failing[j], passing[j]})
			}
		}
	}
	return pairs
}

func (s *side) incidental() (incidental, error) {
	index, err := s.target.Trace.Index()
	if err != nil {
		return nil, err
	}
	threads := map[uint64]int{uint64(s.target.Process.Ppid): 1}
	for _, p := range index.Processes {
		for _, thread := range p.Threads {
			if p == s.target.Process || threads[uint64(p.Ppid)] > 1 { // its own, and those of its descendants
				threads[uint64(thread.Tid)] = len(threads) + 1
			}
		}
	}
	delete(threads, 0)
	mapped, err := s.mapped(func(rrtrace.Mapping) bool { return true })
	return func(value uint64, size int) int {
		if size == 8 && slices.ContainsFunc(mapped, func(r timeline.Range) bool { return r.Holds(value) }) {
			return -1
		} else if size >= 4 {
			return threads[value]
		}
		return 0
	}, err
}

func (e *examiner) describeCalls(found []differingCall, pairs []seriesPair) error {
	e.Calls = make([]CallDifference, len(found))
	for i, s := range e.sides() {
		var stops []stop
		for j, d := range found {
			call := &e.Calls[j]
			shown := [2]*CallSide{&call.Failing, &call.Passing}[i]
			*shown = d.valuesIn(i, pairs)
			stops = append(stops, stop{at: d.sample(i).at(), moment: &shown.Moment})
			if f := d.pairs[0][0].function; i == 0 {
				call.Place, call.Number = s.site(f.header(), f.Name).Place, d.calls[0]+1
				for _, pair := range d.pairs {
					call.Differs = slices.Compact(append(call.Differs, pair[0].Name))
				}
			}
		}
		if err := s.drive(func() error { return s.visitAll(stops) }); err != nil {
			return err
		}
	}
	return nil
}

// valuesIn returns what is known of the call in one run.
func (d differingCall) valuesIn(side int, pairs []seriesPair) (shown CallSide) {
	differing, n := d.pairs[0][side], d.calls[side]
	shown.Args = map[string]string{}
	for _, pair := range pairs {
		s := pair[side]
		if s.function != differing.function || n >= len(s.samples) || !sameCall(s, differing, n) {
			continue
		}
		if text := s.format(s.samples[n].value); s.Name == result {
			shown.Result = joinParts(shown.Result, text)
		} else {
			shown.Args[s.Name] = joinParts(shown.Args[s.Name], text)
		}
	}
	return shown
}

// sameCall reports whether the nth samples of two series of a function are of one call. In recursion or
// among threads, the nth return need not end the nth call.
func sameCall(a, b *series, n int) bool {
	if (a.Name == result) == (b.Name == result) {
		return true
	}
	entries, returns := a.samples, b.samples
	if a.Name == result {
		entries, returns = returns, entries
	}
	before := func(x, y sample) bool { return x.at().Before(y.at()) }
	return before(entries[n], returns[n]) && (n == 0 || before(returns[n-1], entries[n])) && (n+1 == len(entries) || before(returns[n], entries[n+1]))
}

// joinParts lists the parts of a value that takes several registers.
func joinParts(earlier, part string) string {
	if earlier == "" {
		return part
	}
	return earlier + ", " + part
}
