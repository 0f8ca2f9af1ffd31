package query

import (
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// shortcut gets a simple value from registers and memory, by running the agent
// expression that gdb compiled for it. Asking gdb at each hit would halve the speed of a scan.
type shortcut struct {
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
}

var loadSizes = map[string]int{"ref8": 1, "ref16": 2, "ref32": 4, "ref64": 8}

func compile(description replay.Shortcut) shortcut {
	compiled, depth := shortcut{Shortcut: description}, 0
	var program []operation
	for _, line := range description.Code {
		name, argument, _ := strings.Cut(line, " ")
		operand, err := strconv.ParseInt(strings.TrimSpace(argument), 10, 64)
		switch _, binary := binaryOperations[name]; {
		case strings.HasPrefix(name, "const") && err == nil, name == "reg" && operand <= int64(rsp.RIP):
			depth++
		case binary && depth >= 2:
			depth--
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
func (s shortcut) run(r *probe, here replay.Position) (text string, ok bool, err error) {
	stack := make([]uint64, 0, 8)
	for _, op := range s.program {
		top := len(stack) - 1
		switch size := loadSizes[op.name]; {
		case op.name == "reg":
			stack = append(stack, here.Regs[op.operand])
		case op.name[0] == 'c':
			stack = append(stack, op.operand)
		case op.name == "ext":
			stack[top] = uint64(signExtend(stack[top], op.operand))
		case op.name == "zero_ext":
			stack[top] &= 1<<op.operand - 1
		case size > 0:
			raw, err := r.ReadNear(here, stack[top], size)
			if err != nil || len(raw) < size {
				return "", false, err
			}
			stack[top] = littleEndian(raw)
		default:
			stack = append(stack[:top-1], binaryOperations[op.name](stack[top-1], stack[top]))
		}
	}
	if len(stack) == 0 {
		return "", false, nil
	}
	return s.format(stack[len(stack)-1]), true, nil
}

func signExtend(value, bits uint64) int64 { return int64(value<<(64-bits)) >> (64 - bits) }

func (s shortcut) format(value uint64) string {
	bits := uint64(8 * s.Size)
	switch s.Kind {
	case "signed":
		return strconv.FormatInt(signExtend(value, bits), 10)
	case "unsigned":
		return strconv.FormatUint(value&(1<<bits-1), 10)
	case "bool":
		return strconv.FormatBool(value&0xff != 0)
	case "reference":
		return "@" + view.Hex(value)
	}
	return view.Hex(value)
}

// evaluate returns the values of shortcuts by name, asking gdb for those that it must.
func (r *probe) evaluate(shortcuts []shortcut, here replay.Position) (map[string]string, error) {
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
	vars, err := r.EvaluateEach(r.ctx, rest)
	for name, text := range valuesOf(vars, maxHitValue) {
		values[name] = text
	}
	return values, err
}
