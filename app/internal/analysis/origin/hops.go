package origin

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// This file groups a chain's instructions into hops, and puts them in words.

// newest is what is known of the newest hop beyond what the answer shows.
type newest struct {
	instructions []uint64 // seeing one again means a new turn of a loop
	stored       string   // where it put the value
	base         uint64   // of its frame: lower for a deeper call
	converted    bool
}

// addHop starts a new hop, unless the write is part of the newest one's statement.
func (c *Chain) addHop(r *analysis.Probe, w write, site view.Site, via string, user replay.Frame) (full bool, err error) {
	hop := Hop{Site: site, Via: via, Value: c.show(), Pid: r.Target.Process.Pid, ThreadID: r.Target.ThreadNumber(c.Reached.Tid), Moment: c.Reached.String()}
	if n := len(c.Hops) - 1; n >= 0 && c.Hops[n].Place == hop.Place && c.Hops[n].ThreadID == hop.ThreadID &&
		(via != "" || !slices.Contains(c.newest.instructions, w.Address)) {
		c.newest.instructions, c.Hops[n].Via = append(c.newest.instructions, w.Address), cmp.Or(c.Hops[n].Via, via)
		return false, nil
	}
	base, err := r.FrameBase(r.Ctx, user.Level)
	if err != nil {
		return false, err
	}
	base = cmp.Or(base, math.MaxUint64) // main has no caller that gdb shows
	c.describeHandover(string(site.Function), base)
	if c.depth > 0 && len(c.Hops) == c.depth {
		c.End = ChainEnd{Reason: "depth", Description: fmt.Sprintf("Stopped after %d hops, as asked. The value comes from %s.", c.depth, site.Place)}
		return true, nil
	}
	stored, err := c.name(r, user)
	c.Hops, c.newest = append(c.Hops, hop), newest{instructions: []uint64{w.Address}, stored: stored, base: base}
	c.act("passed it on")
	caller.Progress(r.Ctx, fmt.Sprintf("%d hops back, in %s.", len(c.Hops), site.Place))
	return false, err
}

// describeHandover says who filled the register that the newest hop read, if that was in another call.
func (c *Chain) describeHandover(function string, base uint64) {
	function = cmp.Or(analysis.ShortName(function), "a function without symbols")
	switch {
	case c.at.Kind == x86.Memory || c.at.IsCalleeSaved():
	case base < c.newest.base:
		c.act("returned by " + function)
	case base > c.newest.base:
		c.act("passed as an argument by " + function)
	}
}

// describeCopy says where the newest hop got the value, as far as is known yet.
func (c *Chain) describeCopy(r *analysis.Probe, user replay.Frame) error {
	name, err := c.name(r, user)
	if c.source = name; name == "" {
		c.act("taken from " + c.at.Describe())
	} else {
		c.act("copied from " + name)
	}
	return err
}

// name names the memory that holds the value, or is empty for a register.
func (c *Chain) name(r *analysis.Probe, user replay.Frame) (string, error) {
	if c.at.Kind != x86.Memory {
		return "", nil
	}
	if name, err := r.NameOf(r.Ctx, c.at.Start, c.at.Size); name != "" || err != nil {
		return view.Shorten(name, 200), err
	}
	if !user.User {
		return c.at.Describe(), nil
	}
	mentions, err := r.Mentions(user)
	if at := slices.IndexFunc(mentions, func(m analysis.Mention) bool { return m.Address == c.at.Start && m.Size == c.at.Size }); at >= 0 {
		return mentions[at].Expression, err
	}
	return c.at.Describe(), err
}

// act says what the newest hop did.
func (c *Chain) act(action string) {
	if len(c.Hops) == 0 {
		return
	}
	if c.newest.converted {
		action += ", and converted"
	}
	if c.newest.stored != "" {
		action = "wrote it to " + c.newest.stored + ": " + action
	}
	c.Hops[len(c.Hops)-1].Action = action
}

// show formats the bytes being followed.
func (c *Chain) show() string {
	switch number := analysis.LittleEndian(c.bytes); {
	case len(c.bytes) == c.size:
		return c.shown
	case c.size == 0 && len(c.bytes) == 1 && number >= ' ' && number <= '~':
		return fmt.Sprintf("%q", rune(number))
	case c.size == 0:
		return fmt.Sprint(number)
	case len(c.bytes) > 8:
		return fmt.Sprintf("bytes %x (%d of its %d)", c.bytes, len(c.bytes), c.size)
	default:
		return fmt.Sprintf("%#x (%d of its %d bytes)", number, len(c.bytes), c.size)
	}
}

// showNumber formats the input of a conversion.
func showNumber(raw []byte, floating bool) string {
	switch number := analysis.LittleEndian(raw); {
	case !floating:
		return fmt.Sprint(analysis.SignExtend(number, uint64(8*len(raw))))
	case len(raw) == 4:
		return fmt.Sprint(math.Float32frombits(uint32(number)))
	default:
		return fmt.Sprint(math.Float64frombits(number))
	}
}
