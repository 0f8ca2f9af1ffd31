package query

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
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
	Depth int `json:"depth,omitempty" min:"0" jsonschema:"The most hops to follow. Default: to the end."`
}

// Origin follows a value back through its copies to where it was made.
func (s *Service) Origin(ctx context.Context, request OriginRequest) (Origin, error) {
	expression, err := session.Line("expression", request.Expression)
	if err != nil {
		return Origin{}, err
	}
	return fromSession(ctx, s, request.Ref, request.FrameNum, func(ctx context.Context, p standpoint) (Origin, error) {
		origin, err := recall(ctx, s, ask(p.trace.ID, "value_origin", p.terms(expression, request.Depth)), func() (Origin, error) {
			return s.traceBack(ctx, p, expression, request.Depth)
		})
		if err != nil {
			return origin, err
		}
		origin.Next = origin.nextCall(p.sessionID)
		if origin.Hops, origin.More, err = view.PageOf(origin.Hops, request.Page); err != nil {
			return origin, err
		}
		return origin, keep(ctx, s, p.sessionID, "value_origin", expression+" "+p.at.String(), request.Page, origin)
	})
}

// chain is a value being followed backwards.
type chain struct {
	Origin
	depth   int
	at      x86.Location // where the value is, at the replay's position
	bytes   []byte       // what it is
	size    int          // of the whole value, of which bytes may be a part
	copies  int
	inHop   []uint64 // the instructions of the newest hop: seeing one again means a new turn of a loop
	stored  string   // where the newest hop put the value
	forkEnd bool     // it reached the start of a forked child, and goes on in the parent
}

func (s *Service) traceBack(ctx context.Context, p standpoint, expression string, depth int) (Origin, error) {
	c := &chain{Origin: Origin{Expression: expression, Hops: []Hop{}}, depth: depth}
	legs, err := lineage(p.target)
	if err != nil {
		return c.Origin, err
	}
	err = s.driveFrom(ctx, p, func(r *probe) error {
		if err := c.begin(r, p.selection.Tid); err != nil {
			return err
		}
		return c.follow(r)
	})
	for i := len(legs) - 2; i >= 0 && c.forkEnd && err == nil; i-- {
		err = s.drive(ctx, legs[i].Target, func(r *probe) error {
			if _, err := r.SeekEvent(legs[i].until - 1); err != nil {
				return err
			}
			c.End, c.forkEnd = ChainEnd{}, false
			return c.follow(r)
		})
	}
	if errors.Is(err, context.Canceled) && len(c.Hops) > 0 {
		c.End, err = ChainEnd{Reason: "interrupted", Description: "The search was interrupted. The chain goes further back."}, nil
	}
	c.Summary = c.summary()
	return c.Origin, err
}

// begin finds where the expression's value is.
func (c *chain) begin(r *probe, tid int) error {
	value, err := r.Locate(r.ctx, c.Expression)
	if err != nil {
		return err
	}
	c.Value, c.size = view.Shorten(value.Value, 300), value.Size
	register, inRegister := x86.Register(value.Register)
	switch {
	case value.OptimizedOut:
		c.End = ChainEnd{Reason: "optimized-out", Description: fmt.Sprintf(
			"The compiler kept no copy of %s (of type %s) here. Ask about it in the caller's frame or earlier in the function, or about what it was computed from.",
			c.Expression, value.Type)}
		return nil
	case value.Size > maxTracked && !inRegister:
		return fault.New(fault.Limit, "%s is %d bytes, whose parts may have different origins.", c.Expression, value.Size).
			Then("Ask about one member or element of it.")
	case value.Address != 0:
		c.at = x86.Location{Kind: x86.Memory, Start: value.Address, Size: value.Size}
	case inRegister && tid != r.Stop().Tid:
		return fault.New(fault.Invalid, "%s is in a register of a thread that is not the running one.", c.Expression).
			Then("Go to a moment of that thread first.")
	case inRegister:
		c.at = register
		c.at.Size = min(value.Size, register.Size, 8)
		c.bytes = binary.LittleEndian.AppendUint64(nil, value.Number)[:c.at.Size]
		return nil
	default:
		return fault.New(fault.Invalid, "%s (%s) is not stored anywhere here: gdb computes it.", c.Expression, c.Value).
			Then("Ask about one of the variables or members that it is made from.")
	}
	c.bytes, err = r.Read(c.at.Start, c.at.Size)
	return err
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
		w, err := r.lastWrite(c.at)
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
	if onStack := c.at.Start-regs[rsp.RSP]+stackReach < 2*stackReach; err != nil || c.at.Kind != x86.Memory || onStack {
		return false, err
	}
	return r.ReadOnly(r.ctx, c.at.Start)
}

// intact checks that the value really is where the last instruction was thought to take it from.
func (c *chain) intact(r *probe) (bool, error) {
	switch c.at.Kind {
	case x86.Memory:
		now, err := r.Read(c.at.Start, c.at.Size)
		return slices.Equal(now, c.bytes), err
	case x86.General:
		regs, err := r.Registers()
		return bytesOf(regs, c.at) == littleEndian(c.bytes), err
	}
	return true, nil // rr cannot show the AVX-512 registers; the next copy from memory checks them
}

// take adds one write to the chain.
func (c *chain) take(r *probe, w write) error {
	switch w.outcome {
	case unwritten:
		return c.endUnwritten(r)
	case tooFar:
		c.End = ChainEnd{Reason: "lost", Description: fmt.Sprintf("It was in %s for longer than can be followed.", c.at.Describe())}
		return nil
	}
	c.narrow(w.part)
	source := w.SourceOf(c.at, w.machine)
	if w.outcome == undecodable {
		source = x86.Source{}
	}
	site, via, frames, err := r.where()
	if err != nil {
		return err
	}
	if !isSpill(w, source) {
		if full, err := c.addHop(r, w, site, via); err != nil || full {
			return err
		}
	}
	if c.End = allocatorEnd(frames, c.at); c.End.Reason != "" || source.How != x86.Copied {
		return c.finish(r, w, source, frames)
	}
	c.bytes, c.at = c.bytes[:source.From.Size], source.From
	return c.describeCopy(r)
}

// narrow keeps to the bytes that one instruction wrote.
func (c *chain) narrow(part x86.Location) {
	offset := part.Start - c.at.Start
	c.at, c.bytes = part, c.bytes[offset:][:part.Size]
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

// addHop starts a new hop, unless the write is part of the newest one's statement.
func (c *chain) addHop(r *probe, w write, site view.Site, via string) (full bool, err error) {
	here, err := r.Here()
	if err != nil {
		return false, err
	}
	hop := Hop{Site: site, Via: via, Pid: r.Target.Process.Pid, ThreadID: r.Target.ThreadNumber(here.Tid), Moment: here.String()}
	if n := len(c.Hops) - 1; n >= 0 && c.Hops[n].Place == hop.Place && c.Hops[n].ThreadID == hop.ThreadID && (via != "" || !slices.Contains(c.inHop, w.Address)) {
		if c.inHop = append(c.inHop, w.Address); c.Hops[n].Via == "" {
			c.Hops[n].Via = via
		}
		return false, nil
	}
	if c.depth > 0 && len(c.Hops) == c.depth {
		c.End = ChainEnd{Reason: "depth", Description: fmt.Sprintf("Stopped after %d hops, as asked. The value comes from %s.", c.depth, site.Place)}
		return true, nil
	}
	hop.Value = c.show()
	if c.stored, err = c.name(r); err != nil {
		return false, err
	}
	c.Hops, c.inHop = append(c.Hops, hop), []uint64{w.Address}
	c.act("passed it on")
	caller.Progress(r.ctx, fmt.Sprintf("%d hops back, in %s.", len(c.Hops), site.Place))
	return false, nil
}

// name names the memory that holds the value, or is empty for a register.
func (c *chain) name(r *probe) (string, error) {
	if c.at.Kind != x86.Memory {
		return "", nil
	}
	name, err := r.NameOf(r.ctx, c.at.Start, c.at.Size)
	if name == "" {
		name = c.at.Describe()
	}
	return name, err
}

// act says what the newest hop did.
func (c *chain) act(action string) {
	if len(c.Hops) == 0 {
		return
	}
	if c.stored != "" {
		action = "wrote it to " + c.stored + ": " + action
	}
	c.Hops[len(c.Hops)-1].Action = action
}

var argumentRegisters = []rsp.Register{rsp.RDI, rsp.RSI, rsp.RDX, rsp.RCX, rsp.R8, rsp.R8 + 1}

// describeCopy says where the newest hop got the value, as far as is known yet.
func (c *chain) describeCopy(r *probe) error {
	name, err := c.name(r)
	switch {
	case name != "":
		c.act("copied from " + name)
	case c.at.Kind == x86.General && c.at.Register == int(rsp.RAX):
		c.act("received as a result, in rax")
	case c.at.Kind == x86.General && slices.Contains(argumentRegisters, rsp.Register(c.at.Register)):
		c.act("received as an argument, in " + c.at.Name())
	default:
		c.act("taken from " + c.at.Describe())
	}
	return err
}

// show formats the bytes being followed.
func (c *chain) show() string {
	if len(c.bytes) == c.size {
		return c.Value
	}
	if len(c.bytes) > 8 {
		return fmt.Sprintf("bytes %x", c.bytes)
	}
	return fmt.Sprintf("%#x (%d of its %d bytes)", littleEndian(c.bytes), len(c.bytes), c.size)
}

func (c *chain) endUnwritten(r *probe) error {
	c.forkEnd = r.Target.Program().Forked && r.Stop().Start
	name, err := c.name(r)
	c.End = ChainEnd{Reason: "initial", Description: fmt.Sprintf(
		"Nothing wrote %s: that is what it held when the program was loaded.", name)}
	if c.at.Kind != x86.Memory {
		c.End.Description = fmt.Sprintf("It was in %s when the thread began.", c.at.Describe())
	}
	return err
}
