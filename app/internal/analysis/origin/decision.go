package origin

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis/control"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// linkedDecisions is how many times the operand of a decision is itself explained by one.
	linkedDecisions = 3
	// operandHops is how far such an operand is followed.
	operandHops = 8
)

// decide names the branch that chose a value which no data explains, and then the one that chose that branch's operand.
func (l *leg) decide() error {
	finder, way, subject := control.New(l.r), l.way, cmp.Or(l.heldName(), "the value")
	if l.printing != nil && l.printing.fixed {
		subject = "printing it"
	}
	for range linkedDecisions {
		if !isChosen(way) {
			return nil
		}
		decision, at, err := l.decisionFor(finder, way)
		if decision == nil || err != nil {
			return err
		}
		decision.Decided = subject
		l.End.Decisions = append(l.End.Decisions, *decision)
		if way, err = l.followTested(at); way == nil || err != nil || len(decision.Operands) == 0 {
			return err
		}
		operand := decision.Operands[0]
		if subject = operand.Expression; operand.ResultOf != "" {
			subject = "the result of " + operand.ResultOf
		}
	}
	return nil
}

// heldName names the last variable that had the value.
func (l *leg) heldName() string {
	if len(l.way.Hops) > 0 && !l.way.IsUnset() {
		return l.deeds[len(l.deeds)-1].stored.Name
	}
	return l.source
}

// isChosen reports whether a chain ends where only the path that the program took explains the value.
func isChosen(way *track.Chain) bool {
	return way.IsUnset() || slices.Contains([]track.Ending{track.Constant, track.Literal, track.Address}, way.Ending)
}

// decisionFor returns the latest decision about a value, or nil, and the moment of its test.
func (l *leg) decisionFor(finder control.Finder, way *track.Chain) (*Decision, moment.Moment, error) {
	branch, skipped, err := l.skippedWrite(finder, way)
	if err != nil {
		return nil, moment.Moment{}, err
	}
	if branch == nil && way.Chose != nil {
		decision, err := l.describeChoice(way.Chose)
		return decision, moment.Moment{}, err
	}
	if hop := way.Oldest(); branch == nil && hop != nil && hop.Users && !way.IsUnset() {
		branches, err := finder.Branches(way.Reader.At, replay.Selection{}, 1)
		if len(branches) == 0 || err != nil {
			return nil, moment.Moment{}, err
		}
		branch = &branches[0]
	}
	if branch == nil {
		return nil, moment.Moment{}, nil
	}
	decision, err := finder.Describe(*branch)
	return &Decision{Decision: decision, Skipped: skipped}, branch.At, err
}

func flags(bits uint64) track.Item {
	return track.Item{Location: x86.Location{Kind: x86.Flags, Size: 8}, Bits: bits}
}

// describeChoice makes a decision of a conditional move, which the compiler has put in place of a branch.
func (l *leg) describeChoice(move *track.Step) (*Decision, error) {
	in, err := l.t.Instruction(move.At)
	if err != nil {
		return nil, err
	}
	test, err := l.t.LastWrite(flags(in.Tests), move)
	if err != nil || !test.IsInstruction() {
		return nil, track.IgnoreTooFar(err)
	}
	hop, err := l.t.Operands(test.Step, flags(in.Tests))
	if err != nil || !hop.Users {
		return nil, err
	}
	s, err := l.visit(test.At)
	decision := &Decision{Decision: control.Decision{Site: s.Site, ThreadID: s.ThreadID, Moment: s.Moment, FrameNum: s.frame.Level}}
	for _, o := range hop.Operands {
		var operand Operand
		if err == nil {
			operand, err = l.describeUse(o)
		}
		if len(decision.Operands) == 0 {
			decision.Moment, decision.FrameNum = operand.Moment, operand.FrameNum
		}
		decision.Operands = append(decision.Operands, control.Operand{Expression: operand.Expression, Value: operand.Value})
	}
	return decision, err
}

// followTested follows what a branch tested, if that was one value. It returns nil if not.
func (l *leg) followTested(test moment.Moment) (*track.Chain, error) {
	if test.IsZero() {
		return nil, nil
	}
	step, err := l.t.StepAt(test)
	if err != nil {
		return nil, err
	}
	in, err := l.t.Instruction(step.At)
	if err != nil || in.Changes == 0 {
		return nil, err
	}
	hop, err := l.t.Operands(step, flags(in.Changes))
	if err != nil || len(hop.Operands) != 1 || hop.Incomplete {
		return nil, err
	}
	way := &track.Chain{Use: hop.Operands[0].Use, MaxHops: operandHops, Quick: true}
	if err := l.t.Follow(way); err != nil || slices.ContainsFunc(way.Hops, func(h *track.Hop) bool { return h.Deed == track.Computed }) {
		return nil, err
	}
	return way, nil
}
