package query

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// This file chooses the call that leads from a failure to its cause.

var (
	heapComplaint  = regexp.MustCompile(`^(free|realloc|munmap_chunk)\(\)|^double free`)
	reportedHeap   = regexp.MustCompile(`(?:use-after-free on address|double-free on) (0x[0-9a-f]+)`)
	reportedAccess = regexp.MustCompile(` on (?:unknown )?address (0x[0-9a-f]+)`)
	traceTheCall   = view.Call{Tool: "call_trace", Why: "To see the lines that this call ran before it failed, and what they changed."}
)

func origin(expression, why string) view.Call {
	return view.Call{Tool: "value_origin", Arguments: view.Arguments{Expression: expression}, Why: why}
}

func (e *examiner) suggest() error {
	user := e.frames.User()
	if e.Kind == "none" || (!user.User && e.fault == nil) {
		e.Next = view.Call{Tool: "output", Why: "To find the moment of a line of output. If a value is wrong, goto that moment and call value_origin on it."}
		return nil
	}
	if e.Kind == "hang" {
		e.Next = view.Call{Tool: "call_trace", Why: "To see how this thread came to wait here. thread_select shows the others."}
		return nil
	}
	mentions, err := e.mentions(user)
	if err != nil {
		return err
	}
	e.Next = traceTheCall
	if address := reportedAccess.FindStringSubmatch(e.failure.message); address != nil && e.fault == nil {
		e.FaultAddress = address[1]
	}
	switch freed := reportedHeap.FindStringSubmatch(e.failure.message); {
	case freed != nil:
		e.Next = view.Call{Tool: "allocation", Arguments: view.Arguments{Expression: freed[1]}, Why: "To see where that memory was allocated and freed."}
	case e.fault != nil:
		err = e.suggestForFault(mentions)
	case strings.Contains(e.failure.message, "stack smashing"):
		err = e.suggestCanary(user)
	case heapComplaint.MatchString(e.failure.message):
		err = e.suggestFreed(mentions)
	case e.Kind != "exit":
		err = e.suggestOperands(mentions)
	}
	if e.Next.Tool != traceTheCall.Tool && user.User {
		e.Alternatives = append(e.Alternatives, traceTheCall)
	}
	return err
}

// culprit is where a faulting instruction took its bad value from.
type culprit struct {
	location x86.Location
	what     string
}

func suspect(in x86.Instruction, m x86.Machine) (culprit, bool) {
	switch in.Mnemonic {
	case "ret":
		return culprit{x86.Location{Kind: x86.Memory, Start: m.Regs[rsp.RSP], Size: 8}, "return address"}, true
	case "div", "idiv":
		return culprit{in.Operands[0].Resolve(m), "divisor"}, true
	case "call", "jmp":
		if target := in.Operands[0]; target.Kind == x86.General {
			return culprit{target.Location, "function pointer"}, true
		}
	}
	for _, operand := range in.Operands {
		if operand.Kind != x86.Memory || (operand.Base < 0 && operand.Index < 0) {
			continue
		}
		if operand.Base < 0 || (operand.Index >= 0 && isPlausible(m.Regs[operand.Base])) {
			return culprit{x86.Location{Kind: x86.General, Register: operand.Index, Size: 8}, "index"}, true
		}
		return culprit{x86.Location{Kind: x86.General, Register: operand.Base, Size: 8}, "pointer"}, true
	}
	return culprit{}, false
}

// isPlausible reports whether a number could be an address in user space.
func isPlausible(address uint64) bool { return address >= 1<<16 && address < 1<<47 }

func (e *examiner) valueAt(l x86.Location, m x86.Machine) (uint64, error) {
	if l.Kind == x86.General {
		return bytesOf(m.Regs, l), nil
	}
	raw, err := e.Read(l.Start, l.Size)
	return littleEndian(raw), err
}

func (e *examiner) suggestForFault(mentions []mention) error {
	in, machine, err := e.current()
	if err != nil {
		return err
	}
	if e.overflowed(machine.Regs) {
		e.Next = view.Call{Tool: "backtrace", Why: "To see the recursion. Then call calls on that function to see its arguments from the start."}
		return nil
	}
	bad, ok := suspect(in, machine)
	if !ok {
		return e.suggestOperands(mentions)
	}
	if in.Mnemonic == "call" && in.Operands[0].Kind == x86.Memory && e.fault.Address != in.Operands[0].Resolve(machine).Start {
		bad = culprit{in.Operands[0].Resolve(machine), "function pointer"}
	}
	value, err := e.valueAt(bad.location, machine)
	if err != nil {
		return err
	}
	why := fmt.Sprintf("To find where the bad %s came from.", bad.what)
	named := e.match(mentions, bad, value)
	switch {
	case named != nil:
		e.Next = origin(named.expression, why)
		if holder, _, ok := cutLast(named.expression, "->"); ok && value >= nullPage {
			e.finding.holder = holder
		} else if named.Address != 0 && value >= nullPage && bad.what == "pointer" && named.Address < machine.Regs[rsp.RSP]-1<<24 {
			e.finding.holder = "&(" + named.expression + ")"
		}
	case bad.location.Kind == x86.Memory:
		e.Next = origin(e.wordAt(bad.location), why)
	default:
		e.Next = origin("$"+bad.location.Name(), why)
		e.Next.Arguments.FrameNum = new(0)
		e.Alternatives = operandCalls(mentions)
	}
	return nil
}

func cutLast(text, separator string) (before, after string, found bool) {
	at := strings.LastIndex(text, separator)
	if at < 0 {
		return text, "", false
	}
	return text[:at], text[at+len(separator):], true
}

// wordAt names memory in the language of the user's frame.
func (e *examiner) wordAt(l x86.Location) string {
	switch file := string(e.File); {
	case strings.HasSuffix(file, ".rs"):
		return fmt.Sprintf("*(%#x as *mut u%d)", l.Start, 8*l.Size)
	case l.Size == 8:
		return fmt.Sprintf("*(void**)%#x", l.Start)
	}
	return fmt.Sprintf("*(int*)%#x", l.Start)
}

// match finds the name that the user's line has for a bad value.
func (e *examiner) match(mentions []mention, bad culprit, value uint64) *mention {
	if this, err := e.Locate(e.ctx, "this"); err == nil && bad.what == "pointer" && e.FrameNum == 0 {
		mentions = append(slices.Clone(mentions), mention{Value: this, expression: "this", after: "->"})
	}
	equal := func(m mention) bool {
		return m.Size > 0 && m.Number == value&(1<<(8*min(m.Size, 8))-1) && (m.Scalar || isSmartPointer(m.Value))
	}
	// The instruction may use a pointer after a member's offset or a library's alignment has been applied.
	near := func(m mention) bool {
		return m.Pointer && e.fault.Address-m.Number+64 < nullPage && e.fault.Number != int(syscall.SIGFPE)
	}
	tests := map[string][]func(mention) bool{
		"divisor": {func(m mention) bool { return equal(m) && m.divides() }},
		"index":   {func(m mention) bool { return equal(m) && !m.Pointer }},
		"pointer": {
			func(m mention) bool { return equal(m) && m.dereferenced() && (m.Pointer || !m.Scalar) },
			func(m mention) bool { return near(m) && m.dereferenced() },
			near,
		},
	}
	for _, test := range tests[bad.what] {
		if at := slices.IndexFunc(mentions, func(m mention) bool { return test(m) && !m.OptimizedOut && m.Size <= maxTracked }); at >= 0 {
			return &mentions[at]
		}
	}
	return nil
}

// suggestCanary points at the guard word that the function found overwritten.
func (e *examiner) suggestCanary(user replay.Frame) error {
	code, err := e.FunctionCode(e.ctx, user.Address)
	if err != nil {
		return err
	}
	for i, in := range code {
		if !in.NeedsFSBase() || in.Mnemonic != "mov" {
			continue
		}
		// The prologue loads the guard from thread-local memory, and soon stores it in the frame.
		for _, store := range code[i+1 : min(i+6, len(code))] {
			if store.Mnemonic != "mov" || store.Operands[0].Kind != x86.Memory || store.Operands[1] != in.Operands[0] {
				continue
			}
			slot := store.Operands[0]
			base, err := e.register("$" + x86.Location{Register: slot.Base}.Name())
			e.Next = origin(e.wordAt(x86.Location{Start: base + slot.Displacement, Size: 8}), "To find the write that overran a buffer into the stack's guard word.")
			return err
		}
	}
	return nil
}

// suggestFreed asks about the pointer that free refused.
func (e *examiner) suggestFreed(mentions []mention) error {
	if found, err := e.backToCall("free", "realloc"); err != nil || !found {
		return err
	}
	regs, err := e.Registers()
	expression := view.Hex(regs[rsp.RDI])
	if at := slices.IndexFunc(mentions, func(m mention) bool { return m.Pointer && m.Number == regs[rsp.RDI] }); at >= 0 {
		expression = mentions[at].expression
		e.Alternatives = append(e.Alternatives, origin(expression, "To find where that pointer came from."))
	}
	e.FaultAddress = view.Hex(regs[rsp.RDI])
	e.Next = view.Call{Tool: "allocation", Arguments: view.Arguments{Expression: expression}, Why: "To see where the block that free refused was allocated and freed."}
	if strings.Contains(e.failure.message, "double free detected") || strings.Contains(e.failure.message, "(fasttop)") {
		return err
	}
	header := x86.Location{Start: regs[rsp.RDI] - 8, Size: 8}
	e.Alternatives = append(e.Alternatives, origin(e.wordAt(header), "To see whether the block before it overflowed into its header."))
	return err
}

// suggestOperands asks about the values on the failing line or, if it has none, in the condition above it.
func (e *examiner) suggestOperands(mentions []mention) (err error) {
	above := e.frames.User()
	for lines := 0; len(operandCalls(mentions)) == 0 && lines < 3 && above.Line > 1 && err == nil; lines++ {
		above.Line--
		mentions, err = e.mentions(above)
	}
	if calls := operandCalls(mentions); len(calls) > 0 {
		e.Next, e.Alternatives = calls[0], calls[1:]
	}
	return err
}

// operandCalls asks about the whole values that a line reads, numbers first.
func operandCalls(mentions []mention) (calls []view.Call) {
	whole := slices.DeleteFunc(slices.Clone(mentions), func(m mention) bool { return !m.followable() || !m.Scalar || m.dereferenced() })
	slices.SortStableFunc(whole, func(a, b mention) int { return rank(a) - rank(b) })
	for _, m := range whole[:min(len(whole), 3)] {
		calls = append(calls, origin(m.expression, fmt.Sprintf("To find why %s is %s.", m.expression, view.Shorten(m.Value.Value, 60))))
	}
	return calls
}

func rank(m mention) int {
	switch {
	case m.Pointer && m.Number == 0, strings.HasSuffix(m.before, "["):
		return 0
	case m.Pointer:
		return 2
	}
	return 1
}
