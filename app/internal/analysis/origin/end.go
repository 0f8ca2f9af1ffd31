package origin

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

func (c *Chain) endAs(reason, description string) {
	c.End = ChainEnd{Reason: reason, Description: description}
}

// holder names where the value is.
func (l *leg) holder() string {
	if l.way.Kind != x86.Memory {
		return l.way.Describe()
	}
	return cmp.Or(l.source, l.way.Describe())
}

// end says why the leg stops. The answer stands unless the way onward leads somewhere.
func (l *leg) end() (next onward, err error) {
	switch l.way.Ending {
	case track.Constant, track.Address, track.Several, track.FromProcessor:
		if err := l.endAtInstruction(); err != nil {
			return nil, err
		}
		return l.toPrintedVariable()
	case track.Literal:
		l.endAs("constant", "It comes from a literal or constant in the program.")
	case track.Allocated:
		l.endAs("allocated", "It is what the allocator returned.")
	case track.Leftover:
		l.endAs("allocated", "The allocator left it there, and nothing has written to that part of the block since: it is uninitialised.")
	case track.Freed:
		l.endAs("freed", "The allocator wrote it while freeing the block that holds it. Either that block was used after it was freed, "+
			"or it was allocated again and this part was never initialised: allocation says which.")
	case track.Relocated:
		l.endAs("initial", fmt.Sprintf("Only the dynamic loader wrote %s: that is its initial value.", l.holder()))
	case track.Uninitialized:
		l.endAs("uninitialized", fmt.Sprintf(
			"Nothing has written %s since this call of %s began: it is uninitialised, and holds what earlier calls left on the stack.", l.holder(), l.way.Frame.Function))
	case track.Dangling:
		l.endAs("dangling", fmt.Sprintf("It was read from the frame of a call of %s that had returned, so it is whatever later calls left there.", l.way.Escape.Frame.Function))
	case track.Bounded:
		return nil, l.endAtBound()
	case track.FromBuffer:
		return nil, l.endInBuffer()
	case track.FromSyscall:
		l.endAs("input", fmt.Sprintf("It came from the kernel, by the system call %s.", rrtrace.SyscallName(int(l.way.Reader.Regs[rsp.RAX]))))
	case track.FromKernel:
		return l.endAtEvent()
	case track.Unwritten:
		return l.endUnwritten()
	case track.Elsewhere:
		l.endLost()
		return l.toSharer()
	default:
		l.endLost()
	}
	return nil, nil
}

func (l *leg) endLost() {
	l.endAs("lost", fmt.Sprintf("It came from %s, but could not be followed further with certainty.", l.holder()))
}

var scansAStream = regexp.MustCompile(`^v?f?scanf$`)

func (l *leg) endAtInstruction() error {
	in, err := l.t.Instruction(l.way.Reader.At)
	if err != nil {
		return err
	}
	hop := l.way.Current()
	switch ending, via := l.way.Ending, hop.Via; {
	case ending == track.FromProcessor:
		l.endAs("input", fmt.Sprintf("It was read from the processor, by %s.", in.Mnemonic))
	case ending == track.Address && in.Flow == x86.Call:
		l.endAs("constant", "It is the return address of a call.")
	case ending == track.Address:
		l.endAs("constant", "It is the address of a variable, function or literal.")
	case ending == track.Constant && via != "":
		l.endAs("constant", fmt.Sprintf("It is a constant from within that line's call of %s, which may have chosen it by testing its arguments.", via))
	case ending == track.Constant:
		l.endAs("constant", "It is a constant in the code.")
	case scansAStream.MatchString(via):
		l.endAs("input", fmt.Sprintf("It was read from outside, as text, by %s.", via))
	case via != "":
		l.endAs("computed", fmt.Sprintf("It was computed within that line's call of %s.", via))
	default:
		l.endAs("computed", "It was computed there from other values.")
	}
	if l.End.Instruction = view.Shorten(in.Text, 200); l.End.Reason != "computed" || l.brief {
		return nil
	}
	if hop.Incomplete {
		l.Caveat = "The last hop also used values that cannot be followed, such as a long double or a library's own state."
	}
	l.End.Operands, err = l.describeOperands(hop)
	return err
}

func (l *leg) endAtBound() error {
	l.endAs("depth", fmt.Sprintf("Stopped after %d hops. The value goes further back.", len(l.Hops)))
	if beyond := l.way.Beyond(); beyond != nil {
		l.endAs("depth", fmt.Sprintf("Stopped after %d hops. The value comes from %s.", len(l.Hops), placeOf(beyond.Statement)))
	}
	if l.brief {
		return nil
	}
	operand, err := l.describeUse(track.Operand{Use: l.way.Use})
	l.Resume = &operand.Question
	return err
}

// endInBuffer sees through rr's library, which stands in for some system calls.
func (l *leg) endInBuffer() error {
	l.endAs("input", "It came from outside, through a system call.")
	if err := l.r.Seek(l.way.Reader.At); err != nil {
		return err
	}
	call, err := l.r.BufferedCallAt(l.way.Reader.At.PC)
	if call != nil {
		l.endAtSyscall(int(call.Number), call.FirstArgument)
	}
	return err
}

func (l *leg) endUnwritten() (onward, error) {
	forked := l.r.Target.Program().Forked
	switch name := l.holder(); {
	case l.way.Kind == x86.General && l.way.Register == int(rsp.RAX) && forked:
		l.endAs("input", "It came from the kernel, as the result of fork in the child.")
		return nil, nil
	case l.way.Kind != x86.Memory:
		l.endAs("initial", fmt.Sprintf("It was in %s when the thread began.", name))
	case l.way.Start-l.way.Reader.Regs[rsp.RSP] < analysis.StartupStack:
		l.endAs("input", "It comes from the command line or the environment that the program was started with.")
	default:
		l.endAs("initial", fmt.Sprintf("Nothing wrote %s: that is its initial value, from when the program was loaded.", name))
	}
	if forked {
		return l.toParent()
	}
	return nil, nil
}

// showLastHop gives the stack and variables where the chain ends, so that nobody need go there.
func (l *leg) showLastHop() error {
	hop := l.way.Oldest()
	if hop == nil {
		return nil
	}
	at, err := visit(l.r, hop.Step.At)
	if err != nil {
		return err
	}
	const budget = 1500
	scene, frames, err := l.r.SceneOf(at.Tid, 0)
	scene.Listing, scene.Missing = nil, ""
	scene.Stack, scene.Locals = view.Fit(scene.Stack, budget), view.Fit(view.Brief(scene.Locals, 120), budget)
	if l.Scene = &scene; err == nil && frames.User().User && l.End.Instruction != "" {
		l.End.Inputs, err = lineValues(l.r, frames.User())
	}
	return err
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
