package compare

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/diagnose"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	pageLength     = 8
	maxDifferences = 64 // of each run
	stackDepth     = 64
)

// examiner works out one page of a comparison.
type examiner struct {
	ctx     context.Context
	desk    *analysis.Desk
	located diagnose.Located
	wrong   *printed // nil if no text was given
	offset  int

	passingTrace *traces.Trace
	fallback     *traces.Trace // serves if no test of the failing trace passed

	failing, passing *side
	ranker
	influence map[line]*influence
	end       moment.Moment // where the search for those began
	finding
}

func (e *examiner) examine() (finding, error) {
	e.finding, e.ranker = finding{}, ranker{tests: map[*function]bool{}}
	for _, step := range []func() error{e.chooseSides, e.cover, e.pair, e.findDifferences, e.findCalls} {
		if err := step(); err != nil {
			return finding{}, err
		}
	}
	return e.finding, nil
}

func (e *examiner) sides() [2]*side { return [2]*side{e.failing, e.passing} }

func (e *examiner) note(sentence string) { e.Notes = append(e.Notes, sentence) }

// chooseSides picks the process of each trace to compare.
func (e *examiner) chooseSides() error {
	target := e.located.Target
	own, err := usersTargets(target)
	if err != nil {
		return err
	}
	// What is printed after a failure only reports it.
	if e.at = e.located.At; e.wrong != nil && (e.at.IsZero() || e.wrong.Moment.Before(e.at)) {
		if target, err = replay.TargetOf(target.Trace, e.wrong.Moment); err != nil {
			return err
		}
		e.located.Kind = verdict.None
	} else {
		e.wrong = nil
	}
	if e.located.Kind == verdict.None && !slices.ContainsFunc(own, target.Same) {
		target, e.wrong = own[0], nil
	}
	others, err := usersTargets(replay.Target{Trace: e.passingTrace})
	if err != nil {
		return err
	}
	other := counterpartOf(target, own, others)
	e.desk.Prepare(other) // so that the two passes run side by side
	e.parts = e.passingTrace.ID == target.Trace.ID
	e.failing, e.passing = e.newSide(Failing, target), e.newSide(Passing, other)
	e.ranker.failing, e.ranker.passing = &e.failing.run, &e.passing.run
	e.failing.other, e.passing.other = e.ranker.passing, e.ranker.failing
	e.sameCommand = !e.parts && sameArguments(target, other)
	e.Failing = Run{Pid: target.Process.Pid, Command: view.Shorten(session.CommandOf(target.Process), 200)}
	e.Passing = Run{Pid: other.Process.Pid, Command: view.Shorten(session.CommandOf(other.Process), 200)}
	if len(own) > 1 && !e.parts {
		e.note(fmt.Sprintf("Only process %d was compared, of the %d programs of yours that ran. To choose another, give as text something that it printed.", target.Process.Pid, len(own)))
	}
	return nil
}

// cover finds what each side ran.
func (e *examiner) cover() error {
	var pieces []piece
	for _, s := range e.sides() {
		err := s.drive(func() (err error) {
			if s == e.failing && !e.at.IsZero() { // a stored moment may lack its clock
				if e.at, err = s.whole(e.at); err != nil {
					return err
				}
			}
			if s == e.failing || !e.parts {
				if pieces, err = s.survey(); err != nil {
					return err
				}
			}
			if s == e.failing && e.parts {
				if err := e.divide(pieces); err != nil {
					return err
				}
			}
			s.coverage, err = cover(s, s.scope, pieces)
			return err
		})
		if err != nil {
			return err
		}
	}
	if e.parts && (len(e.passing.order) == 0 || len(e.failing.order) == 0) {
		return errNoPassingTest
	}
	return nil
}

// pair matches the lines of the two sides.
func (e *examiner) pair() error {
	var unread []string
	e.failing.to, e.passing.to, unread = align(e.failing.coverage, e.passing.coverage, e.failing.fileText, e.passing.fileText)
	e.Failing.Lines, e.Failing.OnlyHere = len(e.failing.order), e.failing.onlyHere()
	e.Passing.Lines, e.Passing.OnlyHere = len(e.passing.order), e.passing.onlyHere()
	if e.Failing.OnlyHere == e.Failing.Lines && !e.parts {
		return fault.New(fault.Invalid, "%s and %s are runs of different programs, %s and %s: they have no line in common.",
			e.failing.target.Trace.Name, e.passingTrace.Name, path.Base(e.failing.target.Program().Exe), path.Base(e.passing.target.Program().Exe)).
			Then("Give as passing a run of the same program, or of another build of it.")
	}
	if len(unread) > 0 && !e.parts {
		e.note(fmt.Sprintf("The source of %s and %d other files could not be read for both runs, and was taken to be the same.", path.Base(unread[0]), len(unread)-1))
	}
	e.Alike = e.alike()
	return nil
}

func (e *examiner) findDifferences() error {
	var all []*suspect
	for _, s := range e.sides() {
		err := s.drive(func() error {
			if s == e.failing {
				if err := e.studyFailure(); err != nil {
					return err
				}
			} else if err := e.studyPassing(); err != nil {
				return err
			}
			ranked := e.rank(&s.run)
			groups, err := e.group(ranked, e.needed(ranked, all))
			all = append(all, groups...)
			return err
		})
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(all, bySuspicion)
	page := all[min(e.offset, len(all)):min(e.offset+pageLength, len(all))]
	if e.More = view.MoreAfter(e.offset+len(page), e.offset+len(page) < len(all)); e.Cursor == "" && len(all) >= maxDifferences {
		e.note(fmt.Sprintf("At most %d differences of each run are listed.", maxDifferences))
	}
	return e.describe(page)
}

// needed bounds how many of a run's differences can come before the end of the page, given the other run's. Each costs a flow graph.
func (e *examiner) needed(ranked, others []*suspect) int {
	end := e.offset + pageLength
	if len(others) <= end {
		return maxDifferences
	}
	before, _ := slices.BinarySearchFunc(ranked, slices.SortedStableFunc(slices.Values(others), bySuspicion)[end], bySuspicion)
	return min(before, maxDifferences)
}

// studyFailure finds what the failure depends on, and the lines that only reported it.
func (e *examiner) studyFailure() error {
	s, end, from := e.failing, e.at, seeds{}
	var stack []uint64
	var err error
	switch {
	case e.wrong != nil:
		if end, err = s.whole(e.wrong.Moment); err != nil {
			return err
		}
		if from.memory, err = e.wrong.memory(s.Probe); err != nil {
			return err
		} else if from.memory == nil {
			e.note("The text could not be found in the program's memory, so it did not help to rank the lines.")
			return nil
		} else if e.wrong.again {
			e.note("The text was printed more than once, and the first was followed. Give more of it to choose another.")
		}
	case e.at.IsZero() || e.located.Kind == verdict.Hang:
		return nil
	default:
		if stack, err = s.stackAt(e.at, e.located.Selection); err != nil {
			return err
		}
		from.last = true
	}
	if err := e.follow(end, from); err != nil {
		return err
	}
	return e.findErrorPath(&s.run, stack)
}
