package compare

import (
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// This file notices the conversions that change a number.

// narrowing is an instruction that takes the low part of a register, or of what may be a wider number in memory.
// Its Size is 0 for any other.
type narrowing struct {
	x86.Operand
	signed bool
}

func narrowingOf(in x86.Instruction) narrowing {
	inputs, extends := in.Inputs(), strings.HasPrefix(in.Mnemonic, "movsx") || in.Mnemonic == "cdqe"
	moves := (extends || in.Mnemonic == "mov" || in.Mnemonic == "movzx") && len(inputs) == 1
	compares := in.Mnemonic == "cmp" && in.Operands[0].Kind == x86.Memory && in.Operands[1].Kind == x86.Immediate
	if !moves && !compares {
		return narrowing{}
	}
	from := inputs[0]
	if from.Size >= 8 || from.ThreadLocal || (from.Kind != x86.Memory && (from.Kind != x86.General || from.Start != 0)) {
		return narrowing{}
	}
	return narrowing{from, extends}
}

// of says what it does to a number of some width.
func (n narrowing) of(value uint64, width int) deeds {
	wide, narrow := analysis.SignExtend(value, 8*uint64(width)), analysis.SignExtend(value, 8*uint64(n.Size))
	switch {
	case width <= n.Size || wide == narrow:
		return 0
	case !n.signed && wide>>(8*n.Size) == 0:
		return doubtful
	}
	return lost
}

// source returns a program that pushes the wider number.
func (n narrowing) source() timeline.Program {
	if n.Kind == x86.General {
		return timeline.Program{}.Register(rsp.Register(n.Register))
	}
	return routine.WordAt(nil, n.Operand)
}

// numbers knows how many bytes wide the number in each general register is, and the numbers that the user's code stored lately.
type numbers struct {
	widths [16]uint8
	stored [1 << 14]storedNumber // by the low bits of the address, in fours
}

type storedNumber struct {
	address, value uint64
	width          int
}

func (n *numbers) at(address uint64) *storedNumber { return &n.stored[address/4%uint64(len(n.stored))] }

// forget drops the numbers that a write may have touched.
func (n *numbers) forget(start, size uint64) {
	for at := start&^3 - 4; at < start+min(size, 4*uint64(len(n.stored))); at += 4 {
		if old := n.at(at); size >= 4*uint64(len(n.stored)) || (old.address < start+size && start < old.address+uint64(old.width)) {
			*old = storedNumber{}
		}
	}
}

// narrowed returns what a narrowing instruction is about to do.
func (n *numbers) narrowed(in *instruction, m *x86.Machine, addresses []uint64) deeds {
	var from storedNumber
	if in.narrows.Kind == x86.General {
		from = storedNumber{value: m.Regs[in.narrows.Register], width: int(n.widths[in.narrows.Register])}
	} else if from = *n.at(addresses[0]); from.address != addresses[0] {
		return 0
	}
	d := in.narrows.of(from.value, from.width)
	if d != 0 {
		in.width = from.width
	}
	return d
}

// observe follows an instruction that is about to run, with the addresses of its memory operands.
func (n *numbers) observe(in *instruction, m *x86.Machine, addresses []uint64) {
	outputs := in.Outputs()
	for i := len(outputs) - 1; i >= 0; i-- {
		switch to := &outputs[i]; to.Kind {
		case x86.General:
			n.widths[to.Register] = uint8(min(to.Size, in.reach))
		case x86.Memory:
			n.store(in, m, addresses[len(addresses)-1], to.Size)
			addresses = addresses[:len(addresses)-1]
		}
	}
}

func (n *numbers) store(in *instruction, m *x86.Machine, address uint64, size int) {
	if in.Repeated {
		n.forget(address, uint64(size)*min(m.Regs[rsp.RCX], 1<<32))
		return
	}
	n.forget(address, uint64(size))
	if in.piece != nil && in.Mnemonic == "mov" && in.Operands[1].Kind == x86.General && size >= 4 && address%4 == 0 {
		*n.at(address) = storedNumber{address, m.Regs[in.Operands[1].Register], size}
	}
}

// reachOf returns how wide a number an instruction can make. One that extends a narrow number makes it no wider.
func reachOf(in x86.Instruction) int {
	if extends := in.Mnemonic == "movzx" || strings.HasPrefix(in.Mnemonic, "movsx"); extends && len(in.Inputs()) == 1 {
		return in.Inputs()[0].Size
	}
	return 8
}
