package origin

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/x86"
)

// unfoldedHops is the length up to which a chain is shown whole.
const unfoldedHops = 8

// deed is what a hop did, beyond what the answer shows.
type deed struct {
	track.Deed
	stored, from name
	took         string // the variable or location that it got the value from, if any
	said         string // what it did, if the rest does not tell
	fromRegister bool   // one that calls pass values in
	operand      string // the value of from, if the hop changed it
	base         uint64 // of its frame: lower for a deeper call
	lasting      bool   // it stored the value outside the stack
}

// describeHops adds the leg's hops to the answer. After an interrupt it adds those that need no replay.
func (l *leg) describeHops() (err error) {
	found := l.way.Hops
	hops, deeds := make([]Hop, len(found)), make([]deed, len(found))
	for i, hop := range slices.Backward(found) { // going forwards restores the fewest checkpoints
		if l.r.Ctx.Err() == nil && (!l.brief || i == len(found)-1) && err == nil {
			hops[i], deeds[i], err = l.describeHop(hop)
		}
	}
	for i, hop := range found {
		if hops[i].Moment == "" && !l.brief {
			if hop.Step.At.IsBare() {
				break
			}
			hops[i], deeds[i] = l.sketch(hop)
		}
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

func (l *leg) sketch(hop *track.Hop) (Hop, deed) {
	return Hop{
		Site: l.r.Sources.Site(placeOf(hop.Statement)), Via: hop.Via,
		Pid: l.r.Target.Process.Pid, ThreadID: l.r.Target.ThreadNumber(hop.Step.At.Tid), Moment: hop.Step.At.String(),
	}, deed{said: "passed it on", lasting: true}
}

func (l *leg) describeHop(hop *track.Hop) (Hop, deed, error) {
	s, err := l.visit(hop.Step.At)
	if err != nil {
		return Hop{}, deed{}, err
	}
	if hop.Step.At = s.at; hop == l.way.Oldest() {
		l.Reached = s.at
	}
	shown, _ := l.sketch(hop)
	if hop.Times > 0 {
		shown.Times = hop.Times + 1
	}
	shown.Computed = hop.Deed == track.Computed
	d, err := l.deedOf(hop, s)
	if err == nil {
		err = l.printing.note(l, hop, s)
	}
	return shown, d, err
}

func (l *leg) deedOf(hop *track.Hop, s spot) (d deed, err error) {
	d = deed{Deed: hop.Deed, lasting: hop.To.Kind == x86.Memory && !track.IsOnStack(hop.To.Start, hop.Step)}
	if d.base, err = l.r.FrameBase(l.r.Ctx, s.frame.Level); err != nil {
		return d, err
	}
	d.base = cmp.Or(d.base, math.MaxUint64) // main has no caller that gdb shows
	if d.stored, err = l.nameAt(s, hop.To.Location); err != nil {
		return d, err
	} else if d.stored.Name == "" && d.lasting {
		d.stored.Name = hop.To.Describe()
	}
	from := hop.From
	if from.Kind != x86.Memory && hop.Variable.Reader != nil && hop.Deed != track.Copied {
		from = hop.Variable
	}
	if from.Reader == nil {
		return d, nil
	}
	if d.from, err = l.nameAt(s, from.Location); err != nil {
		return d, err
	}
	d.took, d.fromRegister = d.from.or(from.Location), from.Kind != x86.Memory && !from.IsCalleeSaved()
	if hop.Deed == track.Copied {
		return d, nil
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
	if c.folds && len(c.Hops) > unfoldedHops {
		c.fold()
	}
}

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
		return fmt.Sprintf("computed from %s, which was %s", cmp.Or(d.from.Name, map[bool]string{true: "what was " + handover}[handover != ""], d.took), d.operand)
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
	if i+1 == len(c.Hops) || !c.deeds[i].fromRegister {
		return ""
	}
	function := cmp.Or(analysis.ShortName(string(c.Hops[i+1].Function)), "a function without symbols")
	switch older, base := c.deeds[i+1].base, c.deeds[i].base; {
	case older < base:
		return "returned by " + function
	case older > base:
		return "passed as an argument by " + function
	}
	return ""
}

// fold leaves out the hops that only pass the value through arguments, results and locals.
func (c *Chain) fold() {
	kept := c.Hops[:1]
	for i := 1; i < len(c.Hops); i++ {
		hop, last := c.Hops[i], &kept[len(kept)-1]
		passes := c.deeds[i].Deed == track.Copied && !c.deeds[i].lasting && hop.Pid == last.Pid && hop.ThreadID == last.ThreadID
		if !passes || i == len(c.Hops)-1 || slices.ContainsFunc(c.Suspects, func(s Suspect) bool { return s.Place == hop.Place }) {
			kept = append(kept, hop)
		} else if place := hop.Place.String(); hop.Place != last.Place && !slices.Contains(last.Through, place) {
			last.Through = append(last.Through, place)
		}
	}
	c.Hops = kept
}
