package origin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// allocatorEnd ends a chain that has gone into the allocator, whose own bookkeeping would explain nothing.
func allocatorEnd(frames replay.Frames, at x86.Location) ChainEnd {
	switch {
	case at.Kind == x86.Memory && analysis.InFree(frames):
		return ChainEnd{Reason: "freed", Description: "The allocator wrote it while freeing the block that holds it. Either that block was used after it was freed, or it was allocated again and this part was never initialised: allocation says which."}
	case !analysis.InMalloc(frames):
	case at.Kind == x86.General && at.Register == int(rsp.RAX) && at.Size == 8:
		return ChainEnd{Reason: "allocated", Description: "It is what the allocator returned."}
	case at.Kind == x86.Memory && !analysis.Inside(frames, "calloc", "realloc", "posix_memalign"):
		return ChainEnd{Reason: "allocated", Description: "The allocator left it there, and nothing has written to that part of the block since: it is uninitialised."}
	}
	return ChainEnd{}
}

// isBufferedResult reports whether rr's own library, which stands in for system calls in a trace from plain rr, is handing over a result.
func isBufferedResult(frames replay.Frames, w write) bool {
	if w.Part.Kind == x86.Memory {
		return strings.HasPrefix(frames[0].Library, "librrp") && !analysis.IsNear(w.Part.Start, w.Machine.Regs[rsp.RSP])
	}
	return strings.HasPrefix(frames[0].Library, "librrp") && w.Part.Kind == x86.General && w.Part.Register == int(rsp.RAX)
}

// endUnwritten ends the chain when the search for a write has found none.
func (c *Chain) endUnwritten(r *analysis.Probe, w write) error {
	if w.Outcome == tooFar {
		c.End = ChainEnd{Reason: "lost", Description: fmt.Sprintf("It was in %s for longer than can be followed.", c.at.Describe())}
		return nil
	}
	regs, err := r.Registers()
	if err != nil {
		return err
	}
	c.forkEnd = r.Target.Program().Forked && r.Stop().Start
	switch name := cmp.Or(c.source, c.at.Describe()); {
	case w.Outcome == neverSet:
		c.End = ChainEnd{Reason: "uninitialized", Description: fmt.Sprintf(
			"Nothing has written %s since this call of %s began: it is uninitialised, and holds what earlier calls left on the stack.", name, w.owner)}
	case c.at.Kind != x86.Memory:
		c.End = ChainEnd{Reason: "initial", Description: fmt.Sprintf("It was in %s when the thread began.", name)}
	case c.at.Start-regs[rsp.RSP] < analysis.StartupStack:
		c.End = ChainEnd{Reason: "input", Description: "It comes from the command line or the environment that the program was started with."}
	default:
		c.End = ChainEnd{Reason: "initial", Description: fmt.Sprintf("Nothing wrote %s: that is its initial value, from when the program was loaded.", name)}
	}
	return err
}

// suppliedEnd ends the chain at a write that only brought the memory into being, and so is no hop.
func (c *Chain) suppliedEnd(r *analysis.Probe, w write, source x86.Source, frames replay.Frames) (ChainEnd, error) {
	name := cmp.Or(c.source, c.at.Describe())
	if c.at.Kind != x86.Memory {
		return ChainEnd{}, nil
	}
	if strings.HasPrefix(frames[0].Library, "ld-") && !frames.User().User && !analysis.IsNear(c.at.Start, w.Machine.Regs[rsp.RSP]) {
		return ChainEnd{Reason: "initial", Description: fmt.Sprintf("Only the dynamic loader wrote %s: that is its initial value.", name)}, nil
	}
	if source.How != x86.FromKernel {
		return ChainEnd{}, nil
	}
	call, err := syscallName(r, w)
	if !slices.Contains([]string{"mmap", "brk", "mremap", "madvise"}, call) {
		return ChainEnd{}, err
	}
	return ChainEnd{Reason: "initial", Description: fmt.Sprintf("Nothing has written %s since the kernel supplied that memory, by %s.", name, call)}, err
}

// finish ends the chain at a write that is not a copy.
func (c *Chain) finish(r *analysis.Probe, w write, source x86.Source, frames replay.Frames, via string) (err error) {
	switch {
	case c.End.Reason != "":
	case source.How == x86.Constant && via != "":
		c.End = ChainEnd{Reason: "constant", Description: fmt.Sprintf("It is a constant from within that line's call of %s.", via)}
	case source.How == x86.Constant:
		c.End = ChainEnd{Reason: "constant", Description: "It is a constant in the code."}
	case source.How == x86.AddressOf && w.Mnemonic == "call":
		c.End = ChainEnd{Reason: "constant", Description: "It is the return address of a call."}
	case source.How == x86.AddressOf:
		c.End = ChainEnd{Reason: "constant", Description: "It is the address of a variable, function or literal."}
	case source.How == x86.FromProcessor:
		c.End = ChainEnd{Reason: "input", Description: "It was read from the processor, by " + w.Mnemonic + "."}
	case source.How == x86.FromKernel:
		c.End, err = kernelEnd(r, w)
	default:
		c.End = computedEnd(via)
	}
	c.End.Instruction = view.Shorten(w.Text, 200)
	c.act(map[string]string{
		"constant": "a constant", "computed": "computed here", "input": "read from outside",
		"allocated": "from the allocator", "freed": "overwritten by freeing the block",
	}[c.End.Reason])
	if err == nil && frames.User().User {
		c.End.Inputs, err = lineValues(r, frames.User())
	}
	return err
}

var scansAStream = regexp.MustCompile(`^v?f?scanf$`)

// computedEnd takes the library function that did the computing, if any.
func computedEnd(via string) ChainEnd {
	switch {
	case via == "":
		return ChainEnd{Reason: "computed", Description: "It was computed there from other values."}
	case scansAStream.MatchString(via):
		return ChainEnd{Reason: "input", Description: "It was read from outside, as text, by " + via + "."}
	}
	return ChainEnd{Reason: "computed", Description: fmt.Sprintf("It was computed within that line's call of %s.", via)}
}

// syscallName names the system call that a write stands for.
func syscallName(r *analysis.Probe, w write) (string, error) {
	here, err := r.Here()
	if err != nil || !here.AfterSyscall() {
		return rrtrace.SyscallName(int(w.Machine.Regs[rsp.RAX])), err
	}
	frame, err := r.LastSyscall(here)
	return rrtrace.SyscallName(frame.Syscall), err
}

func kernelEnd(r *analysis.Probe, w write) (ChainEnd, error) {
	name, err := syscallName(r, w)
	description := fmt.Sprintf("It came from the kernel, by the system call %s.", name)
	if w.Part.Kind == x86.Memory && (slices.Contains([]string{"read", "readv", "pread64", "preadv"}, name) || strings.HasPrefix(name, "recv")) {
		description = fmt.Sprintf("It was read from outside, by %s on descriptor %d.", name, int32(w.Machine.Regs[rsp.RDI]))
	}
	return ChainEnd{Reason: "input", Description: description}, err
}

// lineValues returns the variables that a frame's line mentions.
func lineValues(r *analysis.Probe, frame replay.Frame) (values []view.Var, err error) {
	mentions, err := r.Mentions(frame)
	for _, m := range mentions {
		if m.Scalar && !m.Assigned() && !m.AddressTaken() && len(values) < 8 {
			values = append(values, view.Var{Name: m.Expression, Value: view.Text(m.Value.Value), Type: view.Text(m.Type)})
		}
	}
	return view.Brief(values, 120), err
}

func (c *Chain) summary() string {
	start := fmt.Sprintf("%s is %s.", c.Expression, view.Shorten(c.Value, 100))
	if c.Followed != "" {
		start += fmt.Sprintf(" This follows %s; other parts may have other origins.", c.Followed)
	}
	if len(c.Hops) == 0 {
		return start + " " + c.End.Description
	}
	first, last := c.Hops[0], c.Hops[len(c.Hops)-1]
	if len(c.Hops) == 1 {
		return fmt.Sprintf("%s It was written by %s. %s", start, analysis.Quote(first.Site), c.End.Description)
	}
	return fmt.Sprintf("%s It was last written by %s, and leads back in %d hops to %s. %s", start, analysis.Quote(first.Site), len(c.Hops), analysis.Quote(last.Site), c.End.Description)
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
