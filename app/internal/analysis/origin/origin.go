// Package origin follows a value back to where it was made.
package origin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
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
	analysis.ExpressionRequest
	Depth int `json:"depth,omitempty" min:"0" jsonschema:"The most hops to follow. Default: to the end."`
}

// Find follows a value back through its copies to where it was made.
func Find(ctx context.Context, s *analysis.Desk, request OriginRequest) (Origin, error) {
	expression, err := session.Line("expression", request.Expression)
	if err != nil {
		return Origin{}, err
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (Origin, error) {
		origin, err := answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "value_origin", p.Terms(expression, request.Depth)), func() (Origin, error) {
			c, err := TraceBack(ctx, s, p, expression, request.Depth)
			return c.Origin, err
		})
		if err != nil {
			return origin, err
		}
		origin.Next = origin.nextCall(p.SessionID)
		if origin.Hops, origin.More, err = analysis.PageBeside(origin.Hops, request.Page, origin.Summary+fmt.Sprint(origin.End, origin.Expression)); err != nil {
			return origin, err
		}
		return origin, answers.Keep(ctx, s.Answers, p.SessionID, "value_origin", expression+" "+p.At.String(), request.Page, origin)
	})
}

// Chain is a value being followed backwards.
type Chain struct {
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
	Reached moment.Moment // of the earliest write so far
	forkEnd bool          // it reached the start of a forked child, and goes on in the parent
}

func TraceBack(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, expression string, depth int) (*Chain, error) {
	c := &Chain{Origin: Origin{Expression: expression, Hops: []Hop{}}, depth: depth}
	legs, err := analysis.Lineage(p.Target)
	if err != nil {
		return c, err
	}
	err = s.DriveFrom(ctx, p, func(r *analysis.Probe) error {
		if err := c.begin(r, p.Selection.Tid); err != nil {
			return err
		}
		return c.follow(r)
	})
	for i := len(legs) - 2; i >= 0 && c.forkEnd && err == nil; i-- {
		err = s.Drive(ctx, legs[i].Target, func(r *analysis.Probe) error {
			if err := r.GoToFork(legs[i]); err != nil {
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
func (c *Chain) follow(r *analysis.Probe) error {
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
		w, err := LastWrite(r, c.at, c.mask)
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
func (c *Chain) isLiteral(r *analysis.Probe) (bool, error) {
	regs, err := r.Registers()
	if err != nil || c.at.Kind != x86.Memory || analysis.IsNear(c.at.Start, regs[rsp.RSP]) {
		return false, err
	}
	return r.ReadOnly(r.Ctx, c.at.Start)
}

// intact checks that the value really is where the last instruction was thought to take it from.
func (c *Chain) intact(r *analysis.Probe) (bool, error) {
	if c.at.Kind != x86.Memory && c.at.Kind != x86.General {
		return true, nil // rr cannot show the AVX-512 registers; the next copy from memory checks them
	}
	regs, err := r.Registers()
	if err != nil {
		return false, err
	}
	now, err := r.Contents(c.at, x86.Machine{Regs: regs})
	return slices.Equal(now, c.bytes) || (c.mask != nil && analysis.SameBits(now, c.bytes, c.mask)), err
}

// take adds one write to the chain.
func (c *Chain) take(r *analysis.Probe, w write) error {
	here, err := r.Here()
	if err != nil {
		return err
	}
	if c.Reached = here.Moment; w.ChangesOnly {
		c.Caveat = fmt.Sprintf("%s is read so often that only changes to it were searched for: a later write of the same value would not show.", cmp.Or(c.source, c.at.Describe()))
	}
	if w.Outcome != Written && w.Outcome != undecodable {
		return c.endUnwritten(r, w)
	}
	c.narrow(w)
	source := w.SourceOf(c.at, w.Machine)
	if w.Outcome == undecodable {
		source = x86.Source{}
	}
	site, via, frames, err := r.Where()
	if err != nil {
		return err
	}
	if c.End, err = c.suppliedEnd(r, w, source, frames); err != nil || c.End.Reason != "" {
		return err
	}
	moved, err := movesGoStack(r, frames[0])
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
func (c *Chain) narrow(w write) {
	offset := w.Part.Start - c.at.Start
	if c.mask != nil {
		c.mask, c.size = c.mask[offset:][:w.Part.Size], w.Part.Size
	}
	c.at, c.bytes = w.Part, c.bytes[offset:][:w.Part.Size]
}

// moveTo follows the value into an instruction's source.
func (c *Chain) moveTo(r *analysis.Probe, w write, source x86.Source) (err error) {
	c.at = source.From
	if source.How == x86.Converted {
		c.bytes, err = r.Contents(c.at, w.Machine)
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
func movesGoStack(r *analysis.Probe, newest replay.Frame) (bool, error) {
	if newest.Function != "runtime.memmove" {
		return false, nil
	}
	caller, _, err := r.Stack(r.Ctx, 1, 1, false)
	return len(caller) > 0 && caller[0].Function == "runtime.copystack", err
}

// isSpill reports whether a function is only saving or restoring its caller's register.
func isSpill(w write, source x86.Source) bool {
	switch w.Mnemonic {
	case "push":
		return source.From.IsCalleeSaved()
	case "pop", "leave":
		return w.Part.IsCalleeSaved()
	}
	return false
}
