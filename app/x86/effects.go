package x86

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

// Instructions whose first operand is only read.
var readsOnly = regexp.MustCompile(
	`^(cmp|cmps|scas|test|bt|push|call|j\w+|ret|nop|prefetch\w*|clflush\w*|mul|i?div|v?u?comis[sd]|v?ptest|k(or)?test\w|` +
		`v?pcmp[ie]str[im]|v?ldmxcsr|f?xrstor\w*|fi?(ld|add|sub|mul|div|com)\w*|fucom\w*)$`)

// The registers that instructions write without naming them.
var implicit = map[string][]rsp.Register{
	"mul": {rsp.RAX, rsp.RDX}, "div": {rsp.RAX, rsp.RDX}, "idiv": {rsp.RAX, rsp.RDX},
	"cdqe": {rsp.RAX}, "cwde": {rsp.RAX}, "cbw": {rsp.RAX}, "cqo": {rsp.RDX}, "cdq": {rsp.RDX}, "cwd": {rsp.RDX},
	"cmpxchg": {rsp.RAX}, "leave": {rsp.RBP}, "syscall": {rsp.RAX, rsp.RCX, rsp.R11},
	"rdtsc": {rsp.RAX, rsp.RDX}, "rdtscp": {rsp.RAX, rsp.RDX, rsp.RCX}, "cpuid": {rsp.RAX, rsp.RBX, rsp.RCX, rsp.RDX},
	"movs": {rsp.RSI, rsp.RDI, rsp.RCX}, "stos": {rsp.RDI, rsp.RCX},
}

func general(register rsp.Register, size int) Location {
	return Location{Kind: General, Register: int(register), Size: size}
}

func (in Instruction) pushes() bool { return in.Mnemonic == "push" || in.Mnemonic == "call" }

// destinations returns the operands that the instruction writes.
func (in Instruction) destinations() []Operand {
	switch {
	case len(in.Operands) == 0 || readsOnly.MatchString(in.Mnemonic) || in.isWideMultiply():
		return nil
	case slices.Contains([]string{"xchg", "xadd", "mulx"}, in.Mnemonic):
		return in.Operands[:min(2, len(in.Operands))]
	}
	return in.Operands[:1]
}

func (in Instruction) isWideMultiply() bool { return in.Mnemonic == "imul" && len(in.Operands) == 1 }

// Writes returns every location that the instruction writes, apart from the flags and the stack pointer.
func (in Instruction) Writes(m Machine) (written []Location) {
	for _, operand := range in.destinations() {
		location := operand.Resolve(m)
		switch {
		case location.Kind == General && location.Size == 4:
			location.Size = 8 // the upper half is cleared
		case location.Kind == Vector && strings.HasPrefix(in.Mnemonic, "v"):
			location.Size = 64
		}
		written = append(written, location)
	}
	named := implicit[in.Mnemonic]
	if in.isWideMultiply() {
		named = implicit["mul"]
	}
	for _, register := range named {
		written = append(written, general(register, 8))
	}
	if in.pushes() {
		written = append(written, Location{Kind: Memory, Start: m.Regs[rsp.RSP] - 8, Size: 8})
	}
	return written
}

// Written returns the part of a location that the instruction writes. Its Size is 0 if there is none.
func (in Instruction) Written(l Location, m Machine) Location {
	for _, written := range in.Writes(m) {
		if part := l.Overlap(written); part.Size > 0 {
			return part
		}
	}
	return Location{}
}

// WritesMemory reports whether the instruction can write to memory at all.
func (in Instruction) WritesMemory() bool {
	return in.pushes() || in.Mnemonic == "syscall" || slices.ContainsFunc(in.destinations(), func(o Operand) bool { return o.Kind == Memory })
}

// IsCalleeSaved reports whether a call leaves the register as it found it.
func (l Location) IsCalleeSaved() bool {
	return l.Kind == General && (l.Register == int(rsp.RBX) || l.Register == int(rsp.RBP) || l.Register >= 12)
}
