package origin

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/x86"
)

// shownOperands bounds those of one statement.
const shownOperands = 8

// describeOperands lists a statement's operands with their last writers, the likeliest to be at fault first.
func (l *leg) describeOperands(hop *track.Hop) ([]Operand, error) {
	type ranked struct {
		Operand
		write *track.Write
	}
	var all []ranked
	for _, o := range hop.Operands[:min(len(hop.Operands), shownOperands)] {
		operand, err := l.describeUse(o)
		if err != nil {
			return nil, err
		}
		operand.Previous = hop.To.Kind == x86.Memory && o.Overlap(hop.To.Location).Size > 0
		w, err := l.writerOf(o.Use, &operand)
		if err != nil {
			return nil, err
		}
		all = append(all, ranked{operand, w})
	}
	// What the program never wrote, or wrote long ago, has had more chances to be noticed.
	slices.SortStableFunc(all, func(a, b ranked) int {
		if a.Writer == nil || b.Writer == nil || a.Previous != b.Previous {
			return cmp.Compare(a.rank(), b.rank())
		}
		return map[bool]int{true: 1, false: -1}[a.write.At.Before(b.write.At)]
	})
	operands := make([]Operand, len(all))
	for i, o := range all {
		operands[i] = o.Operand
	}
	if len(hop.Operands) > shownOperands {
		l.Caveat = "The last hop has more operands than are listed."
	}
	return operands, nil
}

// findIndexes lists what chose the element that a value was first read from, if the value is as it was put there.
func (l *leg) findIndexes() error {
	load := l.way.Held
	if !isChosen(l.way) || load.Reader == nil || load.Reader == l.first {
		return nil
	}
	hop, err := l.t.Addressing(load)
	if err != nil {
		return err
	}
	for _, o := range hop.Operands[:min(len(hop.Operands), shownOperands)] {
		if isPointer := o.Size == 8 && (o.Value == nil || analysis.IsPlausible(o.Number())); isPointer {
			continue
		}
		index, err := l.describeUse(o)
		if l.End.Indexes = append(l.End.Indexes, index); err != nil {
			return err
		}
	}
	return nil
}

func (o Operand) rank() int {
	switch {
	case o.Writer == nil:
		return 2
	case o.Previous:
		return 1
	}
	return 0
}

// describeUse goes to where a value was read, and names it there.
func (l *leg) describeUse(o track.Operand) (Operand, error) {
	use := o.Use
	if o.Variable.Reader != nil {
		use = o.Variable
	}
	s, err := l.visit(use.Reader.At)
	if err != nil {
		return Operand{}, err
	}
	raw, err := l.contents(use)
	if err != nil {
		return Operand{}, err
	}
	operand := Operand{Question: Question{Moment: s.Moment, FrameNum: s.frame.Level}, Value: spell(raw, map[bool]sort{true: floating}[o.Floating])}
	if use.Kind != x86.Memory {
		return operand, l.nameRegister(s, use, &operand)
	}
	found, err := l.nameAt(s, use.Location)
	switch {
	case found.Exact:
		operand.Expression, operand.Value = found.Name, found.Value
	default:
		operand.Expression, operand.Within = MemoryExpression(s.frame.File, use.Location), found.Name
	}
	return operand, err
}

// nameRegister prefers a variable of the line that lives in the register.
func (l *leg) nameRegister(s spot, use track.Use, operand *Operand) error {
	mentions, err := l.r.Mentions(s.frame)
	at := slices.IndexFunc(mentions, func(m analysis.Mention) bool {
		register, found := x86.Register(m.Register)
		return found && register.Kind == use.Kind && register.Register == use.Register
	})
	if at >= 0 && (s.frame.Address == s.at.PC || use.IsCalleeSaved()) {
		operand.Expression, operand.Value = mentions[at].Expression, mentions[at].Value.Value
	} else {
		operand.Expression, operand.FrameNum = use.GDBName(), 0
	}
	return err
}

// writerOf finds the line that last wrote an operand.
func (l *leg) writerOf(use track.Use, operand *Operand) (*track.Write, error) {
	w, err := l.t.LastWrite(use.Item, use.Reader)
	if err != nil || !w.IsVisible() {
		return nil, track.IgnoreTooFar(err)
	}
	s, err := l.visit(w.At)
	if err == nil && (s.frame.User || s.frame.Library == "") {
		operand.Writer = &s.Event
	}
	return w, err
}
