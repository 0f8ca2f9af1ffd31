package history

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
)

// arithmetic is an agent expression that reads only the first three registers.
// gdb has compiled it, so it follows C's rules, and it runs a thousand times quicker than gdb would.
type arithmetic struct {
	steps []step
	stack []uint64
}

type step struct {
	operand uint64
	binary  func(a, b uint64) uint64
	op      operation
}

type operation int

const (
	combine operation = iota
	divide
	constant
	register
	extend
	truncate
	not
	complement
	swap
	jump
	jumpIf
	end
)

var operations = map[string]step{
	"const8": {op: constant}, "const16": {op: constant}, "const32": {op: constant}, "const64": {op: constant},
	"reg": {op: register}, "ext": {op: extend}, "zero_ext": {op: truncate}, "log_not": {op: not}, "bit_not": {op: complement},
	"swap": {op: swap}, "goto": {op: jump}, "if_goto": {op: jumpIf}, "end": {op: end},

	"add":           {binary: func(a, b uint64) uint64 { return a + b }},
	"sub":           {binary: func(a, b uint64) uint64 { return a - b }},
	"mul":           {binary: func(a, b uint64) uint64 { return a * b }},
	"lsh":           {binary: func(a, b uint64) uint64 { return a << b }},
	"rsh_signed":    {binary: func(a, b uint64) uint64 { return uint64(int64(a) >> b) }},
	"rsh_unsigned":  {binary: func(a, b uint64) uint64 { return a >> b }},
	"bit_and":       {binary: func(a, b uint64) uint64 { return a & b }},
	"bit_or":        {binary: func(a, b uint64) uint64 { return a | b }},
	"bit_xor":       {binary: func(a, b uint64) uint64 { return a ^ b }},
	"equal":         {binary: func(a, b uint64) uint64 { return truth(a == b) }},
	"less_signed":   {binary: func(a, b uint64) uint64 { return truth(int64(a) < int64(b)) }},
	"less_unsigned": {binary: func(a, b uint64) uint64 { return truth(a < b) }},
	"div_signed":    {op: divide, binary: func(a, b uint64) uint64 { return uint64(int64(a) / int64(b)) }},
	"rem_signed":    {op: divide, binary: func(a, b uint64) uint64 { return uint64(int64(a) % int64(b)) }},
	"div_unsigned":  {op: divide, binary: func(a, b uint64) uint64 { return a / b }},
	"rem_unsigned":  {op: divide, binary: func(a, b uint64) uint64 { return a % b }},
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

// parseArithmetic reads gdb's listing, of lines such as "5 ext 32". It returns nil if that does anything else.
func parseArithmetic(listing []string) *arithmetic {
	var offsets []string
	for _, line := range listing {
		offsets = append(offsets, strings.Fields(line)[0])
	}
	a := &arithmetic{}
	for _, line := range listing {
		words := append(strings.Fields(line), "0")
		s, known := operations[words[1]]
		operand, err := strconv.ParseInt(words[2], 10, 64)
		if s.op == jump || s.op == jumpIf {
			operand = int64(slices.Index(offsets, words[2]))
		}
		if !known || err != nil || (s.op == register && operand > 2) || (s.op != constant && operand < 0) {
			return nil
		}
		s.operand = uint64(operand)
		a.steps = append(a.steps, s)
	}
	if len(a.steps) == 0 || a.steps[len(a.steps)-1].op != end {
		return nil
	}
	return a
}

// run reports false for a division by zero.
func (a *arithmetic) run(registers [3]uint64) (result uint64, ok bool) {
	stack := a.stack[:0]
	for at := 0; ; at++ {
		s, top := &a.steps[at], len(stack)-1
		switch s.op {
		case constant:
			stack = append(stack, s.operand)
		case register:
			stack = append(stack, registers[s.operand])
		case extend:
			stack[top] = uint64(analysis.SignExtend(stack[top], s.operand))
		case truncate:
			stack[top] &= 1<<s.operand - 1
		case not:
			stack[top] = truth(stack[top] == 0)
		case complement:
			stack[top] = ^stack[top]
		case swap:
			stack[top], stack[top-1] = stack[top-1], stack[top]
		case jump:
			at = int(s.operand) - 1
		case jumpIf:
			if stack[top] != 0 {
				at = int(s.operand) - 1
			}
			stack = stack[:top]
		case combine, divide:
			if s.op == divide && stack[top] == 0 {
				return 0, false
			}
			stack = append(stack[:top-1], s.binary(stack[top-1], stack[top]))
		case end:
			a.stack = stack
			return stack[top], true
		}
	}
}
