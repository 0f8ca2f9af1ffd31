package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// inside reports whether the user's line is in a call of one of the library functions.
func inside(frames replay.Frames, names ...string) bool {
	return slices.ContainsFunc(frames, func(f replay.Frame) bool {
		name := shortName(f.Function)
		for _, prefix := range []string{"__GI_", "__libc_", "__interceptor_", "_int_"} {
			name = strings.TrimPrefix(name, prefix)
		}
		return !f.User && slices.Contains(names, name)
	})
}

func inFree(frames replay.Frames) bool {
	return inside(frames, "free", "cfree", "operator delete", "operator delete[]")
}

func inMalloc(frames replay.Frames) bool {
	return inside(frames, "malloc", "calloc", "realloc", "memalign", "aligned_alloc", "posix_memalign", "operator new", "operator new[]")
}

// allocatorEnd ends a chain that has gone into the allocator, whose own bookkeeping would explain nothing.
func allocatorEnd(frames replay.Frames, at x86.Location) ChainEnd {
	switch {
	case at.Kind == x86.Memory && inFree(frames):
		return ChainEnd{Reason: "freed", Description: "The allocator wrote it while freeing the block that holds it, so that block was used after it was freed."}
	case !inMalloc(frames):
	case at.Kind == x86.General && at.Register == int(rsp.RAX) && at.Size == 8:
		return ChainEnd{Reason: "allocated", Description: "It is what the allocator returned."}
	case at.Kind == x86.Memory && !inside(frames, "calloc", "realloc", "posix_memalign"):
		return ChainEnd{Reason: "allocated", Description: "The allocator left it there, and nothing has written to that part of the block since: it is uninitialised."}
	}
	return ChainEnd{}
}

// finish ends the chain at a write that is not a copy.
func (c *chain) finish(r *probe, w write, source x86.Source, frames replay.Frames) (err error) {
	switch {
	case c.End.Reason != "":
	case source.How == x86.Constant:
		c.End = ChainEnd{Reason: "constant", Description: "It is a constant in the code."}
	case source.How == x86.AddressOf && w.Mnemonic == "call":
		c.End = ChainEnd{Reason: "constant", Description: "It is the return address of a call. If a variable holds it, that variable was never initialised."}
	case source.How == x86.AddressOf:
		c.End = ChainEnd{Reason: "constant", Description: "It is the address of a variable, function or literal."}
	case source.How == x86.FromProcessor:
		c.End = ChainEnd{Reason: "input", Description: "It was read from the processor, by " + w.Mnemonic + "."}
	case source.How == x86.FromKernel:
		err = c.endInKernel(r, w)
	default:
		c.End = ChainEnd{Reason: "computed", Description: "It was computed there from other values."}
		if len(frames) > 1 || !frames[0].User {
			c.End.Description = "It was computed by library code, or code without debug info, that this line called."
		}
	}
	c.End.Instruction = w.Text
	c.act(map[string]string{
		"constant": "a constant", "computed": "computed here", "input": "read from outside",
		"allocated": "from the allocator", "freed": "overwritten by freeing the block",
	}[c.End.Reason])
	if err == nil && frames.User().User {
		c.End.Inputs, err = r.lineValues(frames.User())
	}
	return err
}

func (c *chain) endInKernel(r *probe, w write) error {
	here, err := r.Here()
	number, regs := int(w.machine.Regs[rsp.RAX]), w.machine.Regs
	if err == nil && here.AfterSyscall() {
		var frame rrtrace.Frame
		frame, err = r.lastSyscall(here)
		number = frame.Syscall
	}
	switch name := rrtrace.SyscallName(number); {
	case c.at.Kind == x86.Memory && slices.Contains([]string{"mmap", "brk", "mremap", "madvise"}, name):
		c.End = ChainEnd{Reason: "initial", Description: fmt.Sprintf("Nothing wrote it: that is what the memory held when %s supplied it.", name)}
	case strings.Contains(name, "read") && name != "readlink" || strings.HasPrefix(name, "recv"):
		c.End = ChainEnd{Reason: "input", Description: fmt.Sprintf("It was read from outside, by %s on descriptor %d.", name, int32(regs[rsp.RDI]))}
	default:
		c.End = ChainEnd{Reason: "input", Description: fmt.Sprintf("It came from the kernel, by the system call %s.", name)}
	}
	return err
}

// lineValues returns the variables that a frame's line mentions.
func (r *probe) lineValues(frame replay.Frame) (values []view.Var, err error) {
	mentions, err := r.mentions(frame)
	for _, m := range mentions {
		if (m.Scalar || m.OptimizedOut) && !m.assigned() && len(values) < 8 {
			values = append(values, view.Var{Name: m.expression, Value: view.Text(m.Value.Value), Type: view.Text(m.Type)})
		}
	}
	return view.Brief(values, 120), err
}

func (c *chain) summary() string {
	start := fmt.Sprintf("%s is %s.", c.Expression, view.Shorten(c.Value, 100))
	if len(c.Hops) == 0 {
		return start + " " + c.End.Description
	}
	quote := func(hop Hop) string {
		if hop.Source == "" {
			return hop.Place.String()
		}
		return fmt.Sprintf("%s (`%s`)", hop.Place, view.Shorten(hop.Source, 160))
	}
	first, last := c.Hops[0], c.Hops[len(c.Hops)-1]
	if len(c.Hops) == 1 {
		return fmt.Sprintf("%s It was written by %s. %s", start, quote(first), c.End.Description)
	}
	return fmt.Sprintf("%s It was last written by %s, and leads back in %d hops to %s. %s", start, quote(first), len(c.Hops), quote(last), c.End.Description)
}

func (o Origin) nextCall(sessionID string) *view.Call {
	if len(o.Hops) == 0 {
		return nil
	}
	why := "To see the stack and variables where the value began."
	if o.End.Reason == "computed" {
		why = "To follow one of the inputs from there with value_origin. If the value built up over many writes, value_history lists them."
	}
	return &view.Call{Tool: "goto", Arguments: view.Arguments{SessionID: sessionID, Moment: o.Hops[len(o.Hops)-1].Moment}, Why: why}
}
