package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// maxCopies bounds the instructions that one chain follows.
	maxCopies = 5000
	// maxTracked is the largest value whose last write can be found: four debug registers, whatever its alignment.
	maxTracked = 24
)

// OriginRequest asks where a value came from.
type OriginRequest struct {
	ExpressionRequest
	Depth  int    `json:"depth,omitempty" min:"0" jsonschema:"The most hops to follow. Default: to the end."`
	Moment string `json:"moment,omitempty" jsonschema:"Ask at this moment, in its thread and by default its newest frame. Default: where the session is."`
}

// Origin follows a value back through its copies to where it was made.
func (s *Service) Origin(ctx context.Context, request OriginRequest) (Origin, error) {
	expression, err := session.Line("expression", request.Expression)
	if err != nil {
		return Origin{}, err
	}
	return fromSession(ctx, s, request.Ref, request.FrameNum, func(ctx context.Context, p standpoint) (Origin, error) {
		p, err := request.standpoint(p)
		if err != nil {
			return Origin{}, err
		}
		origin, err := recall(ctx, s, ask(p.trace.ID, "value_origin", p.terms(expression, request.Depth)), func() (Origin, error) {
			c, err := s.traceBack(ctx, p, expression, request.Depth)
			return c.Origin, err
		})
		if err != nil {
			return origin, err
		}
		origin.Next = origin.nextCall(p.sessionID)
		if origin.Hops, origin.More, err = pageBeside(origin.Hops, request.Page, origin.Summary+fmt.Sprint(origin.End, origin.Expression)); err != nil {
			return origin, err
		}
		return origin, keep(ctx, s, p.sessionID, "value_origin", expression+" "+p.at.String(), request.Page, origin)
	})
}

// standpoint moves the session's standpoint to the request's moment, if it has one.
func (request OriginRequest) standpoint(p standpoint) (_ standpoint, err error) {
	if request.Moment == "" {
		return p, nil
	}
	if p.at, err = moment.Parse(request.Moment); err != nil {
		return p, err
	}
	if p.selection = (replay.Selection{Tid: p.at.Tid}); request.FrameNum != nil {
		p.selection.Level = *request.FrameNum
	}
	p.target, err = replay.TargetOf(p.trace, p.at)
	return p, err
}

// chain is a value being followed backwards.
type chain struct {
	Origin
	depth   int
	at      x86.Location // where the value is, at the replay's position
	bytes   []byte       // what it is
	mask    []byte       // the bits of them that matter, if it is a bit-field
	size    int          // of the whole value, of which bytes may be a part; 0 if they only stand for it
	shown   string       // the whole value as text
	source  string       // the name of the memory that it was last seen in
	copies  int
	newest  newest
	reached moment.Moment // of the earliest write so far
	forkEnd bool          // it reached the start of a forked child, and goes on in the parent
}

func (s *Service) traceBack(ctx context.Context, p standpoint, expression string, depth int) (*chain, error) {
	c := &chain{Origin: Origin{Expression: expression, Hops: []Hop{}}, depth: depth}
	legs, err := lineage(p.target)
	if err != nil {
		return c, err
	}
	err = s.driveFrom(ctx, p, func(r *probe) error {
		if err := c.begin(r, p.selection.Tid); err != nil {
			return err
		}
		return c.follow(r)
	})
	for i := len(legs) - 2; i >= 0 && c.forkEnd && err == nil; i-- {
		err = s.drive(ctx, legs[i].Target, func(r *probe) error {
			if err := r.goToFork(legs[i]); err != nil {
				return err
			}
			c.End, c.forkEnd = ChainEnd{}, false
			return c.follow(r)
		})
	}
	if err != nil && ctx.Err() != nil && len(c.Hops) > 0 {
		c.End, err = ChainEnd{Reason: "interrupted", Description: "The search was interrupted. The chain goes further back."}, nil
	}
	if c.Caveat != "" {
		c.End.Description = strings.NewReplacer("Nothing wrote", "Nothing changed", "Nothing has written", "Nothing has changed").Replace(c.End.Description)
	}
	c.Summary = strings.TrimSpace(c.summary() + " " + c.Caveat)
	return c, err
}

// follow extends the chain until it ends or leaves the replay's target.
func (c *chain) follow(r *probe) error {
	for ; c.End.Reason == ""; c.copies++ {
		if intact, err := c.intact(r); err != nil {
			return err
		} else if !intact || c.copies == maxCopies {
			c.End = ChainEnd{Reason: "lost", Description: fmt.Sprintf(
				"It came from %s, but could not be followed further with certainty.", c.at.Describe())}
			return nil
		}
		if literal, err := c.isLiteral(r); err != nil || literal {
			c.End = ChainEnd{Reason: "constant", Description: "It comes from a literal or constant in the program."}
			c.act("copied from a literal or constant")
			return err
		}
		w, err := r.lastWrite(c.at, c.mask)
		if err == nil {
			err = c.take(r, w)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isLiteral spares a search of the whole recording for a write that cannot exist.
func (c *chain) isLiteral(r *probe) (bool, error) {
	regs, err := r.Registers()
	if err != nil || c.at.Kind != x86.Memory || isNear(c.at.Start, regs[rsp.RSP]) {
		return false, err
	}
	return r.ReadOnly(r.ctx, c.at.Start)
}

// intact checks that the value really is where the last instruction was thought to take it from.
func (c *chain) intact(r *probe) (bool, error) {
	if c.at.Kind != x86.Memory && c.at.Kind != x86.General {
		return true, nil // rr cannot show the AVX-512 registers; the next copy from memory checks them
	}
	regs, err := r.Registers()
	if err != nil {
		return false, err
	}
	now, err := r.contents(c.at, x86.Machine{Regs: regs})
	return slices.Equal(now, c.bytes) || (c.mask != nil && sameBits(now, c.bytes, c.mask)), err
}

// take adds one write to the chain.
func (c *chain) take(r *probe, w write) error {
	here, err := r.Here()
	if err != nil {
		return err
	}
	if c.reached = here.Moment; w.changesOnly {
		c.Caveat = fmt.Sprintf("%s is read so often that only changes to it were searched for: a later write of the same value would not show.", cmp.Or(c.source, c.at.Describe()))
	}
	if w.outcome != written && w.outcome != undecodable {
		return c.endUnwritten(r, w)
	}
	c.narrow(w)
	source := w.SourceOf(c.at, w.machine)
	if w.outcome == undecodable {
		source = x86.Source{}
	}
	site, via, frames, err := r.where()
	if err != nil {
		return err
	}
	if c.End, err = c.suppliedEnd(r, w, source, frames); err != nil || c.End.Reason != "" {
		return err
	}
	moved, err := r.movesGoStack(frames[0])
	if err != nil {
		return err
	}
	// gdb cannot always unwind from rr's library, so a result in a register is left to the hop that received it.
	buffered := isBufferedResult(frames, w)
	if buffered && c.at.Kind != x86.Memory && len(c.Hops) > 0 {
		frames = frames[:1]
	} else if !isSpill(w, source) && !moved {
		if full, err := c.addHop(r, w, site, via, frames.User()); err != nil || full {
			return err
		}
	}
	if c.End = allocatorEnd(frames, c.at); buffered && source.How != x86.FromKernel {
		c.End = ChainEnd{Reason: "input", Description: "It came from outside, through a system call."}
	}
	if c.End.Reason != "" || (source.How != x86.Copied && source.How != x86.Converted) {
		return c.finish(r, w, source, frames, via)
	}
	if err := c.moveTo(r, w, source); err != nil {
		return err
	}
	if moved {
		return nil
	}
	return c.describeCopy(r, frames.User())
}

// narrow keeps to the bytes that one instruction wrote.
func (c *chain) narrow(w write) {
	offset := w.part.Start - c.at.Start
	if c.mask != nil {
		c.mask, c.size = c.mask[offset:][:w.part.Size], w.part.Size
	}
	c.at, c.bytes = w.part, c.bytes[offset:][:w.part.Size]
}

// moveTo follows the value into an instruction's source.
func (c *chain) moveTo(r *probe, w write, source x86.Source) (err error) {
	c.at = source.From
	if source.How == x86.Converted {
		c.bytes, err = r.contents(c.at, w.machine)
		c.mask, c.size, c.shown, c.newest.converted = nil, c.at.Size, showNumber(c.bytes, source.Floating), true
		return err
	}
	if c.size > 0 && len(c.bytes) == c.size && !slices.ContainsFunc(c.bytes[c.at.Size:], func(b byte) bool { return b != 0 && b != 0xff }) {
		c.size = c.at.Size // it was only widened
	}
	if c.bytes = c.bytes[:c.at.Size]; c.mask != nil {
		c.mask = c.mask[:c.at.Size]
	}
	return nil
}

// movesGoStack reports whether Go is only giving a goroutine a larger stack, which is no step in a value's way.
func (r *probe) movesGoStack(newest replay.Frame) (bool, error) {
	if newest.Function != "runtime.memmove" {
		return false, nil
	}
	caller, _, err := r.Stack(r.ctx, 1, 1, false)
	return len(caller) > 0 && caller[0].Function == "runtime.copystack", err
}

// isSpill reports whether a function is only saving or restoring its caller's register.
func isSpill(w write, source x86.Source) bool {
	switch w.Mnemonic {
	case "push":
		return source.From.IsCalleeSaved()
	case "pop", "leave":
		return w.part.IsCalleeSaved()
	}
	return false
}
