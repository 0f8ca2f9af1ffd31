package origin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/x86"
)

// unfoldedHops is the length up to which a chain is shown whole.
const unfoldedHops = 8

// deed is what a hop did, beyond what the answer shows.
type deed struct {
	track.Deed
	track.Handover
	stored, from name
	took         string // the variable or location that it got the value from, if any
	said         string // what it did, if the rest does not tell
	operand      string // the value of from, if the hop changed it
	passes       bool   // it only handed the value on
	folded       bool
}

// describeHops adds the leg's hops to the answer. After an interrupt it adds those that need no replay.
func (l *leg) describeHops() (err error) {
	found := l.way.Hops
	hops, deeds := make([]Hop, len(found)), make([]deed, len(found))
	for i, hop := range slices.Backward(found) { // going forwards restores the fewest checkpoints
		if hops[i], deeds[i] = l.sketch(hop); l.isFolded(i) {
			deeds[i].folded = true
		} else if known := l.described[hop]; known.isOf(hop) {
			hops[i], deeds[i] = known.Hop, known.deed
		} else if l.r.Ctx.Err() == nil && err == nil {
			hops[i], deeds[i], err = l.describeHop(hop)
		}
	}
	if err == nil && l.r.Ctx.Err() == nil {
		err = l.printing.note(l)
	}
	for i, hop := range found {
		if hop.Step.At.IsBare() && !deeds[i].folded {
			break
		}
		if hop.Times > 0 {
			hops[i].Times = hop.Times + 1
		}
		deeds[i].Handover, l.Reached = hop.Handover, hop.Step.At
		hops[i].Value = l.show(hop.To, deeds[i].stored.Sort)
		if hop.Deed != track.Copied {
			l.shown, l.size = deeds[i].operand, hop.From.Size
		}
		if hop.Variable.Reader != nil || hop.To.Kind == x86.Memory {
			l.source = deeds[i].from.Name
		}
		l.Hops, l.deeds = append(l.Hops, hops[i]), append(l.deeds, deeds[i])
	}
	return err
}

// description is a hop in words, as of when its chain had come to some place.
type description struct {
	Hop
	deed
	from *track.Step
	at   x86.Location
}

func (d description) isOf(hop *track.Hop) bool {
	return d.Moment != "" && d.from == hop.From.Reader && d.at == hop.From.Location && d.Deed == hop.Deed
}

// describeNewest describes the hop that the replay is at, before a long search takes it away.
func (l *leg) describeNewest() error {
	hop := l.way.Oldest()
	if hop == nil || l.brief || hop.Step.At.IsBare() || hop.From.Reader != l.way.Reader || l.described[hop].isOf(hop) || (hop.Passes() && len(l.way.Hops) > unfoldedHops && l.folds) {
		return nil
	}
	shown, d, err := l.describeHop(hop)
	if err == nil {
		l.described[hop] = description{shown, d, hop.From.Reader, hop.From.Location}
	}
	return err
}

// isFolded reports whether a hop of the leg is left out of the answer, and so needs no names.
func (l *leg) isFolded(i int) bool {
	found := l.way.Hops
	if l.brief || i == 0 || i == len(found)-1 {
		return i < len(found)-1 && l.brief
	}
	return l.folds && len(l.Hops)+len(found) > unfoldedHops && found[i].Passes() && found[i].Step.At.Tid == found[i-1].Step.At.Tid && found[i].Users == found[i-1].Users
}

func (c *Chain) countDeeds() (count int) {
	for _, d := range c.deeds {
		if !d.passes {
			count++
		}
	}
	return count
}

func (l *leg) sketch(hop *track.Hop) (Hop, deed) {
	return Hop{
		Site: l.r.Sources.Site(placeOf(hop.Statement)), Via: hop.Via,
		Pid: l.r.Target.Process.Pid, ThreadID: l.r.Target.ThreadNumber(hop.Step.At.Tid), Moment: hop.Step.At.String(),
	}, deed{said: "passed it on", passes: hop.Passes()}
}

func (l *leg) describeHop(hop *track.Hop) (Hop, deed, error) {
	s, err := l.visit(hop.Step.At)
	shown, d := l.sketch(hop)
	if err != nil {
		return shown, d, err
	}
	hop.Step.At, shown.Moment = s.at, s.Moment
	if d, err = l.deedOf(hop, s); err != nil {
		return shown, d, err
	}
	if l.printing != nil && hop.Deed >= track.LookedUp && hop.Via != "" && hop.To.Size == 1 && d.operand != "" {
		d.said = fmt.Sprintf("formatted %s, which was %s", cmp.Or(d.from.Name, "a value"), d.operand)
	} else {
		shown.Computed = hop.Deed == track.Computed
	}
	return shown, d, nil
}

func (l *leg) deedOf(hop *track.Hop, s spot) (d deed, err error) {
	d = deed{Deed: hop.Deed, passes: hop.Passes()}
	if d.stored, err = l.nameAt(s, hop.To.Location); err != nil || hop.From.Reader == nil {
		return d, err
	}
	from := hop.From
	if from.Kind != x86.Memory && hop.Variable.Reader != nil && hop.Deed != track.Copied {
		from = hop.Variable
	}
	if d.from, err = l.nameAt(s, from.Location); err == nil && from.Kind != x86.Memory && hop.Deed != track.Copied {
		d.from, err = l.nameByValue(s, from.Item)
	}
	if d.took = d.from.or(from.Location); hop.Deed == track.Copied || err != nil {
		return d, err
	}
	raw := hop.From.Value
	if raw == nil {
		if err := l.r.Seek(hop.From.Reader.At); err != nil {
			return d, err
		}
		raw, err = l.contents(hop.From)
	}
	d.operand = spell(raw, cmp.Or(map[bool]sort{true: floating}[hop.Floating], d.from.Sort))
	return d, err
}

// nameByValue names the only operand of a line, which is in a register, by the only variable on the line that has its value.
func (l *leg) nameByValue(s spot, operand track.Item) (name, error) {
	var names []string
	for _, m := range analysis.Mentioned(s.Source) {
		if !m.Assigned() && !slices.Contains(names, m.Expression) {
			names = append(names, m.Expression)
		}
	}
	if len(names) == 0 || operand.Value == nil {
		return name{}, nil
	}
	if _, err := l.r.Select(l.r.Ctx, replay.Selection{Tid: s.at.Tid, Level: s.frame.Level}); err != nil {
		return name{}, err
	}
	values, err := l.r.LocateEach(l.r.Ctx, names)
	var equal []string
	for i, v := range values {
		if v != nil && v.Scalar && !v.OptimizedOut && (v.Number^operand.Number())&x86.MaskOf(min(v.Size, operand.Size)) == 0 {
			equal = append(equal, names[i])
		}
	}
	if len(equal) != 1 {
		return name{}, err
	}
	return name{Name: equal[0]}, err
}

// show formats the bytes that a hop wrote.
func (c *Chain) show(item track.Item, as sort) string {
	switch whole := !item.Partial || item.Bits != x86.AllBits || item.Size >= c.size; {
	case whole && c.shown != "":
		return c.shown
	case whole || item.Value == nil:
		return spell(item.Value, as)
	case item.Size > 8:
		return fmt.Sprintf("bytes %x (%d of its %d)", item.Value, item.Size, c.size)
	}
	return fmt.Sprintf("%#x (%d of its %d bytes)", item.Number(), item.Size, c.size)
}

// finishHops words each hop, now that the one before it in time is known.
func (c *Chain) finishHops() {
	for i := range c.Hops {
		if c.Hops[i].Action = c.actionOf(i); c.deeds[i].stored.Name != "" {
			c.Hops[i].Action = "wrote it to " + c.deeds[i].stored.Name + ": " + c.Hops[i].Action
		}
	}
	c.printing.finish(c)
	c.fold()
}

var operands = map[track.Handover]string{track.Returned: "the result of a call", track.Passed: "an argument"}

var lastActions = map[string]string{
	"constant": "a constant", "computed": "computed here", "input": "read from outside",
	"allocated": "from the allocator", "freed": "overwritten by freeing the block",
}

func (c *Chain) actionOf(i int) string {
	d, handover := c.deeds[i], c.handoverTo(i)
	switch {
	case d.said != "":
		return d.said
	case d.took == "":
		return cmp.Or(lastActions[c.End.Reason], "passed it on")
	case d.Deed == track.Computed:
		return fmt.Sprintf("computed from %s, which was %s", cmp.Or(d.from.Name, operands[d.Handover], d.took), d.operand)
	case d.Deed == track.LookedUp:
		return fmt.Sprintf("looked up by %s, which was %s", d.took, d.operand)
	}
	action := "copied from " + d.took
	if handover != "" {
		action = handover
	}
	if d.Deed == track.Converted {
		action += ", and converted"
	}
	return action
}

// handoverTo says who filled the register that a hop read, if that was in another call.
func (c *Chain) handoverTo(i int) string {
	verb := map[track.Handover]string{track.Returned: "returned", track.Passed: "passed as an argument"}[c.deeds[i].Handover]
	if verb == "" || i+1 == len(c.Hops) {
		return verb
	}
	return verb + " by " + cmp.Or(analysis.ShortName(string(c.Hops[i+1].Function)), "a function without symbols")
}

// fold leaves the folded hops out, and lists their lines with the hop that they led to.
func (c *Chain) fold() {
	const mostListed = 6
	kept := []Hop{}
	var through []string // the last kept hop's
	for i, hop := range c.Hops {
		if !c.deeds[i].folded || len(kept) == 0 {
			kept, through = append(kept, hop), nil
			continue
		}
		if last, place := &kept[len(kept)-1], hop.Place.String(); hop.Place != last.Place && !slices.Contains(through, place) && len(through) < mostListed {
			through = append(through, place)
			last.Through = strings.Join(through, ", ")
		}
	}
	c.Hops = kept
}
