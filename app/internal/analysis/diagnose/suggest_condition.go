package diagnose

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/control"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// helperDepth is how many functions such as die or fail may lie between a check and the exit.
const helperDepth = 3

// decider returns the nearest branch that led to a frame's line, or to one of its next few callers, or nil. It leaves the replay anywhere.
func (e *examiner) decider(finder control.Finder, level, callers int) (*control.Branch, error) {
	here, err := e.Now()
	if err != nil {
		return nil, err
	}
	branches, err := finder.BranchesWithin(here, replay.Selection{Tid: e.tid, Level: level, Goroutine: e.Task}, 1, callers)
	if err != nil || len(branches) == 0 {
		return nil, err
	}
	return &branches[0], nil
}

// guardOf returns the line of the branch that led to a frame's line, if that is another of the same call.
func (e *examiner) guardOf(frame replay.Frame) (guard view.Site, err error) {
	err = e.visit(func() error {
		branch, err := e.decider(control.New(e.Probe), frame.Level, 1)
		if branch != nil && branch.Place() != frame.Place() {
			guard = e.Sources.Site(branch.Place())
		}
		return err
	})
	return guard, err
}

// suggestCondition asks about the condition that led to the failing line, or to the call of the helper that holds it.
// status is what an exit's line reads. A branch that tested none of it only happens to lie on the way.
func (e *examiner) suggestCondition(status []view.Call) (found bool, err error) {
	err = e.visit(func() error {
		finder := control.New(e.Probe)
		branch, err := e.decider(finder, e.FrameNum, helperDepth)
		if err != nil || branch == nil {
			return err
		}
		decision, err := finder.Describe(*branch)
		if err != nil {
			return err
		}
		mentions, err := e.MentionsIn(decision.Source, decision.FrameNum)
		tested := func(call view.Call) bool { return decision.Values[call.Arguments.Expression] != "" }
		if calls := decisionCalls(decision, mentions); len(calls) > 0 && (branch.Callers > 0 || len(status) == 0 || slices.ContainsFunc(status, tested)) {
			found, e.Next, e.Alternatives = true, calls[0], calls[1:]
		}
		return err
	})
	return found, err
}

// decisionCalls prefers the result of a function of the user's, then the variables that the branch itself tested, then the others of its line.
func decisionCalls(d control.Decision, mentions []analysis.Mention) []view.Call {
	untested := func(call view.Call) int {
		if slices.ContainsFunc(d.Operands, func(o control.Operand) bool { return o.Expression == call.Arguments.Expression }) {
			return 0
		}
		return 1
	}
	calls := operandCalls(mentions)
	slices.SortStableFunc(calls, func(a, b view.Call) int { return untested(a) - untested(b) })
	for i := range calls {
		if calls[i].Arguments.Moment = d.Moment; d.FrameNum > 0 {
			calls[i].Arguments.FrameNum = &d.FrameNum
		}
	}
	ownResult := slices.ContainsFunc(d.Operands, func(o control.Operand) bool { return o.ResultOf != "" && !o.Library })
	if origin := d.Origin(""); origin != nil && (ownResult || len(calls) == 0) {
		calls = slices.Insert(calls, 0, *origin)
	}
	return calls
}
