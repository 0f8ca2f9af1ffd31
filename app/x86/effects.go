package x86

import (
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

func general(register rsp.Register, size int) Location {
	return Location{Kind: General, Register: int(register), Size: size}
}

// Writes returns every location that the instruction writes, apart from the flags and the stack pointer.
func (in Instruction) Writes(m Machine) (written []Location) {
	for _, operand := range in.writes {
		location := operand.Resolve(m)
		switch {
		case location.Kind == General && location.Size == 4:
			location.Size = 8 // the upper half is cleared
		case location.Kind == Vector && strings.HasPrefix(in.Mnemonic, "v"):
			location.Size = 64
		}
		written = append(written, location)
	}
	return written
}

// Inputs returns the operands whose values the instruction uses, named or not, apart from the flags, the stack
// pointer of a push or a pop, and the registers that only make up an address. For lea those are the inputs.
func (in Instruction) Inputs() []Operand { return in.reads }

// Outputs returns the operands that Writes resolves.
func (in Instruction) Outputs() []Operand { return in.writes }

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
	return in.Mnemonic == "syscall" || slices.ContainsFunc(in.writes, func(o Operand) bool { return o.Kind == Memory })
}

// IsCalleeSaved reports whether a call leaves the register as it found it.
func (l Location) IsCalleeSaved() bool {
	return l.Kind == General && (l.Register == int(rsp.RBX) || l.Register == int(rsp.RBP) || l.Register >= 12)
}
