package timeline

import (
	"encoding/binary"
	"slices"

	"github.com/rrscope/rrscope/app/rsp"
)

// This file runs a site's program in the service, where softticks cannot. docker/softticks/bytecode.cc compiles the same operations.

const (
	opLogNot  = 0x0e
	opBitNot  = 0x12
	opExt     = 0x16
	opRef8    = 0x17
	opIfGoto  = 0x20
	opGoto    = 0x21
	opConst8  = 0x22
	opDup     = 0x28
	opPop     = 0x29
	opZeroExt = 0x2a
	opSwap    = 0x2b
	opPick    = 0x32
	opRot     = 0x33
)

var operandSizes = map[byte]int{opExt: 1, opZeroExt: 1, opPick: 1, opIfGoto: 2, opGoto: 2, opReg: 2, opConst8: 1, 0x23: 2, 0x24: 4, opConst64: 8}

var binaryOperations = map[byte]func(a, b uint64) uint64{
	opAdd: func(a, b uint64) uint64 { return a + b },
	0x03:  func(a, b uint64) uint64 { return a - b },
	0x04:  func(a, b uint64) uint64 { return a * b },
	0x09:  func(a, b uint64) uint64 { return a << (b & 63) },
	0x0a:  func(a, b uint64) uint64 { return uint64(int64(a) >> (b & 63)) },
	0x0b:  func(a, b uint64) uint64 { return a >> (b & 63) },
	0x0f:  func(a, b uint64) uint64 { return a & b },
	0x10:  func(a, b uint64) uint64 { return a | b },
	0x11:  func(a, b uint64) uint64 { return a ^ b },
	0x13:  func(a, b uint64) uint64 { return truth(a == b) },
	0x14:  func(a, b uint64) uint64 { return truth(int64(a) < int64(b)) },
	0x15:  func(a, b uint64) uint64 { return truth(a < b) },
}

var divisions = map[byte]func(a, b uint64) uint64{
	0x05: func(a, b uint64) uint64 { return uint64(int64(a) / int64(b)) },
	0x06: func(a, b uint64) uint64 { return a / b },
	0x07: func(a, b uint64) uint64 { return uint64(int64(a) % int64(b)) },
	0x08: func(a, b uint64) uint64 { return a % b },
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

// State is a stopped thread. Each function reports false for what cannot be read.
type State struct {
	Register func(rsp.Register) (uint64, bool)
	Memory   func(address uint64, size int) (uint64, bool)
}

// Outcome is what a program made of one hit.
type Outcome struct {
	Values                             []uint64
	Unwanted, Unreadable, ExpectReturn bool
}

// operation returns the opcode and the operand at an offset, and where the next begins.
func (p Program) operation(at int) (op byte, operand uint64, next int) {
	next = min(len(p), at+1+operandSizes[p[at]])
	var word [8]byte
	copy(word[8-(next-at-1):], p[at+1:next])
	return p[at], binary.BigEndian.Uint64(word[:]), next
}

// Guard returns the program's first condition, if rr can test that by itself.
func (p Program) Guard() rsp.Condition {
	for at := 0; at < len(p); {
		op, operand, next := p.operation(at)
		if op == opRequire {
			return rsp.Condition(p[:at:at])
		} else if op > opRequire || (op == opReg && operand > uint64(Flags)) {
			break
		}
		at = next
	}
	return nil
}

// Run runs the program.
func (p Program) Run(state State) (out Outcome) {
	const spare = 3 // words under the stack, so that no operation reaches past it
	stack := make([]uint64, spare)
	for at, steps := 0, 0; at < len(p); steps++ {
		op, operand, next := p.operation(at)
		top, ok := stack[len(stack)-1], true
		switch at = next; op {
		case opGoto:
			at = int(operand)
		case opIfGoto:
			if stack = stack[:len(stack)-1]; top != 0 {
				at = int(operand)
			}
		case opRequire:
			if stack = stack[:len(stack)-1]; top == 0 {
				return Outcome{Unwanted: true, ExpectReturn: out.ExpectReturn}
			}
		case opExpectReturn:
			out.ExpectReturn = true
		default:
			stack, ok = apply(op, operand, stack, state)
		}
		if !ok || len(stack) < spare || steps > len(p) {
			out.Unreadable = true
			return out
		}
	}
	out.Values = stack[spare:]
	return out
}

// apply makes an operation that only changes the stack.
func apply(op byte, operand uint64, stack []uint64, state State) (_ []uint64, ok bool) {
	last := len(stack) - 1
	top := &stack[last]
	switch {
	case binaryOperations[op] != nil:
		return append(stack[:last-1], binaryOperations[op](stack[last-1], *top)), true
	case divisions[op] != nil && *top != 0:
		return append(stack[:last-1], divisions[op](stack[last-1], *top)), true
	case opConst8 <= op && op <= opConst64:
		return append(stack, operand), true
	case opRef8 <= op && op <= opRef64:
		*top, ok = state.Memory(*top, 1<<(op-opRef8))
		return stack, ok
	case op == opReg:
		value, ok := state.Register(rsp.Register(operand))
		return append(stack, value), ok
	case op == opDup || (op == opPick && operand <= uint64(last)):
		return append(stack, stack[last-int(operand)]), true
	case op == opPop:
		return stack[:last], true
	case op == opSwap:
		slices.Reverse(stack[last-1:])
	case op == opRot:
		stack[last-2], stack[last-1], stack[last] = stack[last], stack[last-2], stack[last-1]
	case op == opLogNot:
		*top = truth(*top == 0)
	case op == opBitNot:
		*top = ^*top
	case op == opExt:
		*top = uint64(int64(*top<<(64-operand)) >> (64 - operand))
	case op == opZeroExt:
		*top &= 1<<operand - 1
	default:
		return stack, false
	}
	return stack, true
}
