package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// loadSteps is how many instructions a bad pointer is followed back to the memory that it was loaded from.
const loadSteps = 12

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
		if operand.Base < 0 || (operand.Index >= 0 && analysis.IsPlausible(m.Regs[operand.Base])) {
			return culprit{x86.Location{Kind: x86.General, Register: operand.Index, Size: 8}, "index"}, true
		}
		return culprit{x86.Location{Kind: x86.General, Register: operand.Base, Size: 8}, "pointer"}, true
	}
	return culprit{}, false
}

func (e *examiner) valueAt(l x86.Location, m x86.Machine) (uint64, error) {
	if l.Kind == x86.General {
		return analysis.BytesOf(m.Regs, l), nil
	}
	raw, err := e.Read(l.Start, l.Size)
	return analysis.LittleEndian(raw), err
}

func (e *examiner) suggestForFault(mentions []analysis.Mention) error {
	in, machine, err := e.Current()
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
	if this, err := e.Locate(e.Ctx, "this"); err == nil && this.Pointer && e.FrameNum == 0 {
		mentions = append(slices.Clone(mentions), analysis.Mention{Value: this, Expression: "this", After: "->"})
	}
	named, err := e.nameCulprit(mentions, bad, value)
	if err != nil {
		return err
	}
	e.Next = originOf(named.Expression, fmt.Sprintf("To find where the bad %s came from.", bad.what))
	switch {
	case strings.HasPrefix(named.Expression, "$"):
		e.Next.Arguments.FrameNum, e.Alternatives = new(0), operandCalls(mentions)
		if e.FrameNum > 0 && len(e.Alternatives) > 0 { // a library's register says less than the arguments that it was given
			e.Next, e.Alternatives = e.Alternatives[0], e.Alternatives[1:]
		}
		e.finding.holders = objectsUsed(mentions, machine.Regs[rsp.RSP])
	case value < analysis.NullPage || !strings.HasSuffix(bad.what, "pointer"):
	case named.Address != 0 && named.Address-machine.Regs[rsp.RSP]+analysis.StackReach > analysis.StartupStack:
		e.finding.holders = []string{holderOf(mentions, named.Address)}
	case named.Pointer && analysis.IsPlausible(value): // a large block is unmapped when it is freed
		e.finding.holders = []string{named.Expression}
	}
	return nil
}

// nameCulprit returns the best expression for a bad value: the line's own
// name for it, the memory that it was loaded from, a subscript, or the register.
func (e *examiner) nameCulprit(mentions []analysis.Mention, bad culprit, value uint64) (analysis.Mention, error) {
	if named := e.match(mentions, bad, value); named != nil {
		return *named, nil
	}
	loaded, err := e.loadedFrom(bad.location)
	if err != nil {
		return analysis.Mention{}, err
	}
	if loaded.Size > 0 {
		return e.nameMemory(mentions, loaded)
	}
	at := slices.IndexFunc(mentions, func(m analysis.Mention) bool {
		if e.fault.Address < analysis.NullPage {
			return strings.HasPrefix(m.After, "[") && !m.Scalar && !m.Array // an empty container
		}
		return m.Subscripts() && m.Scalar && !m.Pointer && m.Number >= analysis.NullPage
	})
	if at >= 0 && bad.what != "divisor" {
		return mentions[at], nil
	}
	return analysis.Mention{Expression: "$" + bad.location.Name()}, nil
}

func (e *examiner) nameMemory(mentions []analysis.Mention, l x86.Location) (analysis.Mention, error) {
	if at := slices.IndexFunc(mentions, func(m analysis.Mention) bool { return m.Address == l.Start && m.Size == l.Size }); at >= 0 {
		return mentions[at], nil
	}
	name, err := e.NameOf(e.Ctx, l.Start, l.Size)
	if err != nil {
		return analysis.Mention{}, err
	}
	values, err := e.LocateEach(e.Ctx, []string{name}) // it may be another frame's name for it
	if err == nil && values[0] != nil && values[0].Address == l.Start && values[0].Size == l.Size {
		return analysis.Mention{Value: *values[0], Expression: name}, nil
	}
	return analysis.Mention{Value: replay.Value{Address: l.Start}, Expression: e.wordAt(l)}, err
}

// loadedFrom returns the memory that a register was loaded from before any offset was added, if that is still as it was.
func (e *examiner) loadedFrom(l x86.Location) (x86.Location, error) {
	regs, err := e.Registers()
	if err != nil || l.Kind == x86.Memory {
		return l, err
	}
	var then []byte
	if err := e.visit(func() (err error) {
		if l, err = backToLoad(e.Probe, l, regs[rsp.RSP]); err == nil && l.Size > 0 {
			then, err = e.Read(l.Start, l.Size)
		}
		return err
	}); err != nil || l.Size == 0 {
		return x86.Location{}, err
	}
	now, err := e.Read(l.Start, l.Size)
	if !slices.Equal(now, then) {
		return x86.Location{}, err
	}
	return l, err
}

// backToLoad goes back to that load. It passes through the stack below sp, whose calls have returned.
func backToLoad(r *analysis.Probe, l x86.Location, sp uint64) (x86.Location, error) {
	for range loadSteps {
		w, err := origin.LastWrite(r, l)
		if err != nil || w == nil {
			return x86.Location{}, err
		}
		source := w.SourceOf(w.Part, w.Machine)
		if base, ok := w.Offsets(); ok && source.How == x86.Computed {
			source = x86.Source{How: x86.Copied, From: base}
		}
		if l = source.From; source.How != x86.Copied {
			break
		}
		if returned := analysis.IsNear(l.Start, sp) && w.Machine.Regs[rsp.RSP] < sp && l.Start < sp; l.Kind == x86.Memory && !returned {
			return l, nil
		}
	}
	return x86.Location{}, nil
}

// objectsUsed returns the first pointers that a line follows to objects that are not on the stack.
func objectsUsed(mentions []analysis.Mention, sp uint64) (pointers []string) {
	for _, m := range mentions {
		if m.Pointer && m.Dereferenced() && analysis.IsPlausible(m.Number) && m.Number-sp+analysis.StackReach > analysis.StartupStack && len(pointers) < 3 {
			pointers = append(pointers, m.Expression)
		}
	}
	return pointers
}

// holderOf returns the line's pointer to the object that holds an address, or else the address.
func holderOf(mentions []analysis.Mention, address uint64) string {
	best, nearest := view.Hex(address), uint64(analysis.NullPage)
	for _, m := range mentions {
		if offset := address - m.Number; m.Pointer && m.Dereferenced() && offset < nearest {
			best, nearest = m.Expression, offset
		}
	}
	return best
}

// wordAt names memory in the language of the user's frame.
func (e *examiner) wordAt(l x86.Location) string {
	return origin.MemoryExpression(string(e.File), l)
}

// match finds the name that the user's line has for a bad value.
func (e *examiner) match(mentions []analysis.Mention, bad culprit, value uint64) *analysis.Mention {
	equal := func(m analysis.Mention) bool {
		return m.Size > 0 && m.Number == value&(1<<(8*min(m.Size, 8))-1) && (m.Scalar || isSmartPointer(m.Value))
	}
	// The instruction may use a pointer after a member's offset or a library's alignment has been applied.
	near := func(m analysis.Mention) bool {
		return m.Pointer && e.fault.Address-m.Number+64 < analysis.NullPage && e.fault.Number != int(syscall.SIGFPE)
	}
	tests := map[string][]func(analysis.Mention) bool{
		"divisor": {func(m analysis.Mention) bool { return equal(m) && m.Divides() }},
		"index":   {func(m analysis.Mention) bool { return equal(m) && !m.Pointer }},
		"pointer": {
			func(m analysis.Mention) bool { return equal(m) && m.Dereferenced() && (m.Pointer || !m.Scalar) },
			func(m analysis.Mention) bool { return near(m) && m.Dereferenced() },
			near,
		},
	}
	for _, test := range tests[bad.what] {
		if at := slices.IndexFunc(mentions, func(m analysis.Mention) bool { return test(m) && !m.OptimizedOut }); at >= 0 {
			return &mentions[at]
		}
	}
	return nil
}

// suggestCanary points at the guard word that the function found overwritten.
func (e *examiner) suggestCanary(user replay.Frame) error {
	code, err := e.FunctionCode(e.Ctx, user.Address)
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
			base, err := e.RegisterValue("$" + x86.Location{Register: slot.Base}.Name())
			e.Next = originOf(e.wordAt(x86.Location{Start: base + slot.Displacement, Size: 8}), "To find the write that overran a buffer into the stack's guard word.")
			return err
		}
	}
	return nil
}

func isSmartPointer(value replay.Value) bool {
	return value.Size <= 16 && (strings.Contains(value.Type, "_ptr<") || strings.Contains(value.Type, "Box<"))
}
