package origin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/internal/streams"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// errFixedText gives up a part of the output that is only a literal.
var errFixedText = errors.New("the text is fixed")

// printing is the start of a chain in the output. Its methods do nothing on nil.
type printing struct {
	picky bool // fixed text is refused
	fixed bool
	state *session.State // at the user's line that printed it, or until that is known at the system call
	users bool           // it is known
}

// writeAt returns the system call that returned at a moment.
func writeAt(ctx context.Context, trace *traces.Trace, at moment.Moment) (*sharing.Cause, error) {
	for frame, err := range trace.Frames(ctx, at.Event) {
		if err != nil {
			return nil, err
		}
		return causeFor(replay.Target{Trace: trace}, frame)
	}
	return nil, fault.New(fault.Conflict, "The trace has no event %d.", at.Event)
}

// byteEntry starts a chain at a byte of the output.
func byteEntry(ctx context.Context, trace *traces.Trace, b Byte) (*entry, error) {
	write, err := writeAt(ctx, trace, b.Call)
	if err != nil {
		return nil, err
	}
	return &entry{target: write.Target, arrive: seek(b.Call), locate: func(l *leg) (err error) {
		if l.way.Reader, err = l.t.Anchor(b.Call); err != nil {
			return err
		}
		payload, err := streams.PayloadOf(write.Frame, l.r.Read)
		if err != nil {
			return err
		}
		if err := l.printing.open(l, b.Call); err != nil {
			return err
		}
		address, found := payload.Find(b.Offset, 1)
		if !found {
			l.endAs("input", "The kernel copied it from another descriptor, by "+rrtrace.SyscallName(write.Syscall)+".")
			return nil
		}
		value, err := l.r.Read(address, 1)
		l.way.Item, l.way.KeepFirst, l.size = track.Whole(x86.Location{Kind: x86.Memory, Start: address, Size: 1}, value), false, 1
		return errors.Join(err, l.addUnbuffered(b.Call))
	}}, nil
}

// addUnbuffered makes a hop of a line that hands its own memory straight to the kernel, since no write will show that line.
func (l *leg) addUnbuffered(call moment.Moment) error {
	s, err := l.visit(call)
	if err != nil || !s.frame.User {
		return err
	}
	region, err := l.t.RegionOf(l.way.Start)
	if err != nil {
		return err
	}
	if region != track.ReadOnly {
		w, err := l.t.LastWrite(l.way.Item, l.way.Reader)
		if err != nil || !w.IsInstruction() {
			return err
		}
		if owner, err := l.t.OwnerOf(w.Step); err != nil || owner.InLibrary() || !owner.Users {
			return err
		}
	}
	l.way.Hops = append(l.way.Hops, track.Mark(l.way.Use, &track.Owner{
		Statement: track.Statement{Function: s.frame.Function, File: s.frame.File, Line: s.frame.Line}, Via: s.Via, Return: s.frame.Address, Users: true,
	}))
	return nil
}

// toPrintedVariable goes on where a formatter has hidden the way from a number to its digits, as by choosing each with branches.
// It takes the only variable on the line that rounds to the number.
func (l *leg) toPrintedVariable() (onward, error) {
	hop := l.way.Oldest()
	if l.printing == nil || len(l.Hops) != 1 || hop == nil || hop.Via == "" || len(hop.Operands) > 0 {
		return nil, nil
	}
	s, err := l.visit(hop.Step.At)
	if err != nil || !s.frame.User {
		return nil, err
	}
	values, err := lineValues(l.r, s.frame)
	if values = slices.DeleteFunc(values, func(v view.Var) bool { return !roundsTo(string(v.Value), l.Value) }); len(values) != 1 {
		return nil, err
	}
	text, name := l.Value, values[0].Name
	e := expressionEntry(analysis.Standpoint{Target: l.r.Target, At: s.at, Selection: replay.Selection{Tid: s.at.Tid, Level: s.frame.Level}}, name)
	begin := e.locate
	e.locate = func(l *leg) error {
		err := begin(l)
		l.Value, l.Caveat, l.deeds[0].from.Name = text, "", name
		return err
	}
	return func(context.Context) (*entry, error) { return e, nil }, nil
}

func roundsTo(value, printed string) bool {
	number, err := strconv.ParseFloat(value, 64)
	_, decimals, _ := strings.Cut(printed, ".")
	return err == nil && strconv.FormatFloat(number, 'f', len(decimals), 64) == printed
}

// refuses reports whether a leg has shown that the text is a literal of the line that printed it, and another part should be tried.
func (p *printing) refuses(way *track.Chain) bool {
	if p == nil || p.users {
		return false
	}
	p.fixed = len(way.Hops) == 1 && way.Ending == track.Literal
	return p.picky && len(way.Hops) <= 1 && (way.Ending == track.Literal || way.Ending == track.Constant)
}

// open puts the session at a moment, in the user's frame.
func (p *printing) open(l *leg, at moment.Moment) error {
	at, err := visit(l.r, at)
	if err != nil {
		return err
	}
	stop, frames, err := session.StopAt(l.r.Ctx, l.r.Replay, l.r.Sources, session.Stop{Reason: "moment", Description: "Where the text was printed."})
	if err == nil {
		p.state = &session.State{Stop: stop, Selection: replay.Selection{Tid: at.Tid, Level: frames.User().Level}}
	}
	return err
}

// note moves the session to the first hop of the user's own.
func (p *printing) note(l *leg) error {
	at := slices.IndexFunc(l.way.Hops, func(h *track.Hop) bool { return h.Users })
	if p == nil || p.users || at < 0 {
		return nil
	}
	p.users = true
	return p.open(l, l.way.Hops[at].Step.At)
}

// finish starts the chain at the user's line, and names the value by what that line printed.
func (p *printing) finish(c *Chain) {
	if p == nil || !p.users {
		return
	}
	first := slices.IndexFunc(c.Hops, func(h Hop) bool { return h.Moment == p.state.Stop.Moment })
	if first < 0 {
		return
	}
	c.Hops, c.deeds = c.Hops[first:], c.deeds[first:]
	if hop, d := &c.Hops[0], c.deeds[0]; hop.Via != "" {
		c.Expression = cmp.Or(d.from.Name, c.Expression)
		hop.Value, hop.Action, hop.Computed = c.Value, "printed "+cmp.Or(d.from.Name, "it"), false
	}
}

// Printer returns the user's line that put a byte in the output's buffer, or nil if none is known.
func Printer(r *analysis.Probe, b Byte) (*Event, error) {
	write, err := writeAt(r.Ctx, r.Target.Trace, b.Call)
	if err != nil {
		return nil, err
	}
	payload, err := payloadOf(r, write)
	address, found := payload.Find(b.Offset, 1)
	if err != nil || !found {
		return nil, err
	}
	l := &leg{r: r}
	s, err := l.visit(b.Call)
	if err != nil {
		return nil, err
	}
	w, err := timeline.LastWrite(r, timeline.Bytes(address, 1), b.Call)
	if err != nil {
		return nil, err
	} else if w != nil && w.Kind == timeline.Write && w.At.Tid != 0 {
		filler, err := l.visit(w.At)
		if err != nil {
			return nil, err
		} else if (filler.Via != "" && filler.frame.User) || !s.frame.User {
			s = filler
		}
	}
	if s.Source = view.Shorten(s.Source, 200); !s.frame.User {
		return nil, nil
	}
	return &s.Event, nil
}
