package origin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/x86"
)

// shownSuspects bounds those of one chain.
const shownSuspects = 5

// findSuspects lists the signs of a fault in the leg. Those about memory come first, since they are certain.
func (l *leg) findSuspects() error {
	if err := l.suspectMemory(); err != nil {
		return err
	}
	first := len(l.Hops) - len(l.way.Hops)
	for i, hop := range l.way.Hops {
		for _, check := range []func(*track.Hop, int) error{l.suspectUpdate, l.suspectNarrowing, l.suspectOverflow} {
			if err := check(hop, first+i); err != nil {
				return err
			}
		}
	}
	return nil
}

// suspect adds one, unless its line is already suspected of the same.
func (l *leg) suspect(kind string, at moment.Moment, description string) error {
	if len(l.Suspects) == shownSuspects {
		return nil
	}
	s, err := l.visit(at)
	if err == nil && !slices.ContainsFunc(l.Suspects, func(old Suspect) bool { return old.Kind == kind && old.Place == s.Place }) {
		l.Suspects = append(l.Suspects, Suspect{kind, s.Event, description})
	}
	return err
}

func (l *leg) suspectMemory() error {
	switch way := l.way; {
	case way.Escape != nil:
		return l.suspectEscape(way.Escape)
	case way.Ending == track.Uninitialized:
		return l.suspect("uninitialized", way.Reader.At, fmt.Sprintf("%s was never initialised in this call of %s.", l.holder(), way.Frame.Function))
	case way.Ending == track.Leftover:
		return l.suspect("uninitialized", way.Reader.At, "It allocated the block, and the part that was read was never initialised.")
	case way.Ending == track.Freed:
		return l.suspect("freed", way.Reader.At, "It freed the block that the value was later read from.")
	case way.Release != nil:
		return l.suspect("freed", way.Release.Step.At, "It freed the block between the write of the value and its read. "+
			"Either the pointer dangled, or the block was allocated again and this part was never initialised.")
	}
	return nil
}

func (l *leg) suspectEscape(escape *track.Escape) error {
	s, err := l.visit(escape.Stored.Step.At)
	if err != nil {
		return err
	}
	holder, err := l.nameAt(s, escape.Stored.To.Location)
	if err != nil {
		return err
	}
	taken, err := l.visit(escape.Taken.Step.At)
	if err != nil {
		return err
	}
	variable, err := l.nameAt(taken, x86.Location{Kind: x86.Memory, Start: escape.Pointer.Number(), Size: 1})
	if err != nil {
		return err
	}
	local := "a local variable"
	if parts := analysis.Mentioned(variable.Name); len(parts) > 0 && !strings.Contains(variable.Name, "->") {
		local = parts[0].Expression
	}
	deed := "This line passed that on"
	if holder.Name != "" {
		deed = "This line stored that in " + holder.Name
	}
	return l.suspect("returned-frame", s.at, fmt.Sprintf("%s points into the returned frame of %s: %s took the address of %s. %s.",
		cmp.Or(holder.Name, "The pointer"), escape.Frame.Function, taken.Place, local, deed))
}

func (l *leg) suspectUpdate(hop *track.Hop, i int) error {
	if hop.Overwrote == nil {
		return nil
	}
	other, err := l.visit(hop.Overwrote.At)
	if err != nil {
		return err
	}
	l.Hops[i].Overwrote = &other.Event
	return l.suspect("lost-update", hop.Step.At, fmt.Sprintf("It overwrote what thread %d had written to %s in %s, after this thread had read the old value.",
		other.ThreadID, l.deeds[i].stored.or(hop.To.Location), other.Place))
}

func (l *leg) suspectNarrowing(hop *track.Hop, i int) error {
	n := hop.Narrowed
	if n == nil {
		return nil
	}
	s, err := l.visit(n.Step.At)
	if err != nil {
		return err
	}
	wide, err := l.nameAt(s, n.Wide.Location)
	if err != nil || (n.Wide.Kind == x86.Memory && !n.Floating && wide.Sort != signed && wide.Sort != unsigned) {
		return err // it may be several members, copied together
	}
	raw, err := l.contents(track.Use{Item: n.Wide, Reader: n.Step})
	if err != nil {
		return err
	}
	value := spell(raw, cmp.Or(map[bool]sort{true: floating}[n.Floating], wide.Sort))
	l.widen(i, hop.Step == n.Step && !n.Floating, value)
	if wide.Name != "" {
		value = fmt.Sprintf("%s, which is %s,", wide.Name, value)
	}
	// A number is made whole by one line, and loses its top where a later one takes less of it.
	return l.suspect("narrowed", cmp.Or(n.Loser, n.Step).At, fmt.Sprintf("%s does not fit in the %d bits that were kept of it.", value, 8*n.Kept))
}

// widen shows the whole number in the hops before the one that narrowed it, and in that one if it wrote the whole.
func (l *leg) widen(i int, itself bool, value string) {
	for j := i; j < len(l.Hops) && (j == i || l.deeds[j-1].Deed == track.Copied); j++ {
		if j > i || itself {
			l.Hops[j].Value = value
		}
	}
}

func (l *leg) suspectOverflow(hop *track.Hop, i int) error {
	if hop.Overflowed == nil {
		return nil
	}
	in, err := l.t.Instruction(hop.Overflowed.At)
	if err != nil {
		return err
	}
	as, err := l.sortOfArithmetic(hop, l.deeds[i])
	if err != nil || !map[sort]bool{signed: hop.Overflow.Signed, unsigned: hop.Overflow.Unsigned}[as] {
		return err
	}
	return l.suspect("overflow", hop.Overflowed.At, fmt.Sprintf("Its %s %d-bit arithmetic wrapped round, and gave %s.", as, 8*in.Operands[0].Size, l.Hops[i].Value))
}

// sortOfArithmetic goes by the types of the operands, and else by that of the result. The instructions are the same for both.
func (l *leg) sortOfArithmetic(hop *track.Hop, d deed) (as sort, err error) {
	s, err := l.visit(hop.Overflowed.At)
	for _, o := range hop.Operands {
		var found name
		if err == nil && o.Variable.Reader != nil && as != unsigned {
			found, err = l.nameAt(s, o.Variable.Location)
		}
		if found.Sort == pointer {
			return pointer, err
		} else if found.Sort != "" && o.Variable.Size >= 4 {
			as = found.Sort
		}
	}
	return cmp.Or(as, d.stored.Sort), err
}
