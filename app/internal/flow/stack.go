package flow

import (
	"math"

	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// stack is how far rsp and rbp are below the slot that holds the return address.
type stack struct{ depth, frame int64 }

const unknown = math.MinInt64

func plus(a, b int64) int64 {
	if a == unknown {
		return unknown
	}
	return a + b
}

func (s stack) after(in x86.Instruction) stack {
	switch in.Mnemonic {
	case "push", "pushfq":
		s.depth = plus(s.depth, 8)
	case "pop", "popfq":
		s.depth = plus(s.depth, -8)
	case "leave":
		return stack{plus(s.frame, -8), unknown}
	}
	for _, to := range in.Outputs() {
		if isRegister(to, rsp.RSP) {
			s.depth = s.resultOf(in)
		} else if isRegister(to, rsp.RBP) {
			s.frame = s.resultOf(in)
		}
	}
	return s
}

func (s stack) resultOf(in x86.Instruction) int64 {
	if len(in.Operands) != 2 {
		return unknown
	}
	switch to, from := in.Operands[0], in.Operands[1]; {
	case in.Mnemonic == "sub" && from.Kind == x86.Immediate:
		return plus(s.of(to.Register), int64(from.Displacement))
	case in.Mnemonic == "add" && from.Kind == x86.Immediate:
		return plus(s.of(to.Register), -int64(from.Displacement))
	case in.Mnemonic == "mov" && from.Kind == x86.General:
		return s.of(from.Register)
	case in.Mnemonic == "lea" && from.Index < 0:
		return plus(s.of(from.Base), -int64(from.Displacement))
	}
	return unknown
}

func (s stack) of(register int) int64 {
	switch rsp.Register(register) {
	case rsp.RSP:
		return s.depth
	case rsp.RBP:
		return s.frame
	default:
		return unknown
	}
}

func (s stack) meet(other stack) stack {
	if s.depth != other.depth {
		s.depth = unknown
	}
	if s.frame != other.frame {
		s.frame = unknown
	}
	return s
}

func (b *Block) stackAt(address uint64) stack {
	s := b.stack
	for _, in := range b.Code {
		if in.Address == address {
			break
		}
		s = s.after(in)
	}
	return s
}

// measureStack follows rsp and rbp through the function. A handler starts with the stack as it is between calls.
func (g *Graph) measureStack() {
	measured := map[*Block]bool{}
	var flow func(*Block, stack)
	flow = func(b *Block, s stack) {
		if measured[b] {
			if s = s.meet(b.stack); s == b.stack {
				return
			}
		}
		b.stack, measured[b] = s, true
		s = b.stackAt(b.Last().Next())
		for _, next := range b.Next {
			// A call that was wrongly taken to return may have left its arguments on the stack.
			if next.Unreached == b.Unreached && (!measured[next] || b.Last().Flow != x86.Call || s.frame != unknown) {
				flow(next, s)
			}
		}
	}
	flow(g.Entry, stack{0, unknown})
	usual := g.usualStack()
	for _, b := range g.ordered {
		if !measured[b] {
			flow(b, usual)
		}
	}
}

// usualStack returns the shallowest state in which the function makes a call.
func (g *Graph) usualStack() stack {
	usual, found := stack{0, unknown}, false
	for _, b := range g.Blocks {
		s := b.stack
		for _, in := range b.Code {
			if !b.Unreached && in.Flow == x86.Call && (!found || s.depth < usual.depth) {
				usual, found = s, true
			}
			s = s.after(in)
		}
	}
	return usual
}

// ReturnSlot says where the call's return address is just before an instruction: at an offset from a register.
// That tells a call from the others of the same function.
func (g *Graph) ReturnSlot(address uint64) (base rsp.Register, offset int64, known bool) {
	s := g.BlockAt(address).stackAt(address)
	if s.depth != unknown {
		return rsp.RSP, s.depth, true
	}
	return rsp.RBP, s.frame, s.frame != unknown
}

// PointsIntoFrame reports whether a register is the stack pointer or the frame pointer, just before an instruction.
func (g *Graph) PointsIntoFrame(register int, address uint64) bool {
	return register == int(rsp.RSP) || (register == int(rsp.RBP) && g.BlockAt(address).stackAt(address).frame != unknown)
}
