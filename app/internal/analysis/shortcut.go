package analysis

import (
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// Shortcut gets a simple value from registers and memory, by running the agent
// expression that gdb compiled for it. Asking gdb at each hit would halve the speed of a scan.
type Shortcut struct {
	replay.Shortcut
	program []operation // nil if only gdb can show the value
}

type operation struct {
	name    string
	operand uint64
}

var binaryOperations = map[string]func(a, b uint64) uint64{
	"add": func(a, b uint64) uint64 { return a + b }, "sub": func(a, b uint64) uint64 { return a - b },
	"mul": func(a, b uint64) uint64 { return a * b }, "bit_and": func(a, b uint64) uint64 { return a & b },
	"equal":         func(a, b uint64) uint64 { return truth(a == b) },
	"less_signed":   func(a, b uint64) uint64 { return truth(int64(a) < int64(b)) },
	"less_unsigned": func(a, b uint64) uint64 { return truth(a < b) },
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

func RegisterShortcut(name string, register rsp.Register) Shortcut {
	return Shortcut{replay.Shortcut{Name: name, Kind: "pointer"}, []operation{{"reg", uint64(register)}}}
}

// Compile compiles the selected frame's arguments, or else the expressions. It keeps a
// program only if that agrees with gdb here, because gdb's compiler has had bugs.
func (r *Probe) Compile(here replay.Position, arguments bool, expressions ...string) ([]Shortcut, error) {
	descriptions, err := r.Shortcuts(r.Ctx, arguments, expressions)
	if err != nil {
		return nil, err
	}
	compiled := make([]Shortcut, len(descriptions))
	for i, description := range descriptions {
		compiled[i] = compile(description)
		text, ok, err := compiled[i].run(r, here)
		if err != nil {
			return nil, err
		} else if !ok {
			continue
		}
		values, err := r.EvaluateEach(r.Ctx, []string{description.Name})
		if err != nil {
			return nil, err
		}
		if words := strings.FieldsFunc(string(values[0].Value), func(c rune) bool { return c == ' ' || c == ':' }); len(words) == 0 || words[0] != text {
			compiled[i].program = nil
		}
	}
	return compiled, nil
}

var loadSizes = map[string]int{"ref8": 1, "ref16": 2, "ref32": 4, "ref64": 8}

func compile(description replay.Shortcut) Shortcut {
	compiled, depth := Shortcut{Shortcut: description}, 0
	var program []operation
	for _, line := range description.Code {
		name, argument, _ := strings.Cut(line, " ")
		operand, err := strconv.ParseInt(strings.TrimSpace(argument), 10, 64)
		switch _, binary := binaryOperations[name]; {
		case strings.HasPrefix(name, "const") && err == nil, name == "reg" && operand <= int64(rsp.RIP):
			depth++
		case binary && depth >= 2:
			depth--
		case name == "swap" && depth >= 2, name == "log_not" && depth >= 1:
		case name == "end" && depth >= 1:
			compiled.program = program
			return compiled
		case (loadSizes[name] == 0 && name != "ext" && name != "zero_ext") || depth == 0:
			return compiled
		}
		program = append(program, operation{name, uint64(operand)})
	}
	return compiled
}

// run reports false if gdb must be asked after all, as for memory that cannot be read.
func (s Shortcut) run(r *Probe, here replay.Position) (text string, ok bool, err error) {
	stack := make([]uint64, 0, 8)
	for _, op := range s.program {
		top := len(stack) - 1
		switch size := loadSizes[op.name]; {
		case op.name == "reg":
			stack = append(stack, here.Regs[op.operand])
		case op.name[0] == 'c':
			stack = append(stack, op.operand)
		case op.name == "swap":
			stack[top], stack[top-1] = stack[top-1], stack[top]
		case op.name == "log_not":
			stack[top] = truth(stack[top] == 0)
		case op.name == "ext":
			stack[top] = uint64(SignExtend(stack[top], op.operand))
		case op.name == "zero_ext":
			stack[top] &= 1<<op.operand - 1
		case size > 0:
			raw, err := r.ReadNear(here, stack[top], size)
			if err != nil || len(raw) < size {
				return "", false, err
			}
			stack[top] = LittleEndian(raw)
		default:
			stack = append(stack[:top-1], binaryOperations[op.name](stack[top-1], stack[top]))
		}
	}
	if len(stack) == 0 {
		return "", false, nil
	}
	return s.Format(stack[len(stack)-1]), true, nil
}

func SignExtend(value, bits uint64) int64 { return int64(value<<(64-bits)) >> (64 - bits) }

func (s Shortcut) Format(value uint64) string {
	bits := uint64(8 * s.Size)
	switch s.Kind {
	case "signed":
		return strconv.FormatInt(SignExtend(value, bits), 10)
	case "unsigned":
		return strconv.FormatUint(value&(1<<bits-1), 10)
	case "bool":
		return strconv.FormatBool(value&0xff != 0)
	case "reference":
		return "@" + view.Hex(value)
	}
	return view.Hex(value)
}

// Values returns the values of shortcuts by name, asking gdb for those that it must.
func (r *Probe) Values(shortcuts []Shortcut, here replay.Position) (map[string]string, error) {
	values := make(map[string]string, len(shortcuts))
	var rest []string
	for _, s := range shortcuts {
		text, ok, err := s.run(r, here)
		if err != nil {
			return nil, err
		}
		if values[s.Name] = text; !ok {
			rest = append(rest, s.Name)
		}
	}
	if len(rest) == 0 {
		return values, nil
	}
	vars, err := r.EvaluateEach(r.Ctx, rest)
	for name, text := range ValuesOf(vars, MaxHitValue) {
		values[name] = text
	}
	return values, err
}
