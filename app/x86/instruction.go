// Package x86 says what an instruction reads and writes, and where it takes the bytes that it writes from.
package x86

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

// Kind says what an operand or a location is.
type Kind int

// The kinds.
const (
	Other Kind = iota // a segment, mask or x87 register
	General
	Vector
	Memory
	Immediate
	Flags // the status flags
)

// Location is a run of bytes in memory or in one register.
type Location struct {
	Kind     Kind
	Register int    // an rsp.Register, or the N of xmmN
	Start    uint64 // the address, or the offset within the register
	Size     int
}

// Operand is one operand. A memory operand's Start is not known until it is resolved.
type Operand struct {
	Location
	Base, Index  int // general registers, or -1
	Scale        uint64
	Displacement uint64 // or the value of an immediate
	ThreadLocal  bool   // relative to fs
}

// Instruction is one decoded instruction.
type Instruction struct {
	Address  uint64
	Length   int
	Text     string
	Mnemonic string
	Repeated bool
	Masked   bool      // by an AVX-512 mask register
	Operands []Operand // as Intel syntax lists them
	Flow     Flow
	Atomic   bool // locked, or an xchg with memory

	// The status flags that it tests and changes, as bits of the flags register.
	Tests, Changes uint64

	reads, writes []Operand
}

// Flow is where the processor goes after an instruction.
type Flow int

// The flows. A direct one has its target in an Immediate operand.
const (
	Onward Flow = iota
	Branch      // a conditional jump
	Jump
	Call
	Return
)

// Target returns where a direct branch, jump or call leads.
func (in Instruction) Target() (address uint64, direct bool) {
	if in.Flow == Onward || in.Flow == Return || len(in.Operands) == 0 || in.Operands[0].Kind != Immediate {
		return 0, false
	}
	return in.Operands[0].Displacement, true
}

var generalNames = [][4]string{
	{"rax", "eax", "ax", "al"}, {"rbx", "ebx", "bx", "bl"}, {"rcx", "ecx", "cx", "cl"}, {"rdx", "edx", "dx", "dl"},
	{"rsi", "esi", "si", "sil"}, {"rdi", "edi", "di", "dil"}, {"rbp", "ebp", "bp", "bpl"}, {"rsp", "esp", "sp", "spl"},
}

var registers = func() map[string]Location {
	all := map[string]Location{}
	for number := range 16 {
		r := fmt.Sprint("r", number)
		names := [4]string{r, r + "d", r + "w", r + "b"}
		if number < len(generalNames) {
			names = generalNames[number]
		}
		for i, name := range names {
			all[name] = Location{Kind: General, Register: number, Size: 8 >> i}
		}
	}
	for number, name := range []string{"ah", "bh", "ch", "dh"} {
		all[name] = Location{Kind: General, Register: number, Start: 1, Size: 1}
	}
	for number := range 32 {
		for i, prefix := range []string{"xmm", "ymm", "zmm"} {
			all[fmt.Sprint(prefix, number)] = Location{Kind: Vector, Register: number, Size: 16 << i}
		}
	}
	return all
}()

// Register returns the register with a name.
func Register(name string) (Location, bool) {
	location, ok := registers[name]
	return location, ok
}

// Name returns the name of the whole register that holds a location.
func (l Location) Name() string {
	switch {
	case l.Kind == Flags:
		return "eflags"
	case l.Kind == Vector:
		return fmt.Sprint("xmm", l.Register)
	case l.Register < len(generalNames):
		return generalNames[l.Register][0]
	}
	return fmt.Sprint("r", l.Register)
}

// GDBName names a register, or its low part, as gdb does.
func (l Location) GDBName() string {
	name := l.Name()
	switch numbered := l.Register >= 8; {
	case l.Kind == Vector:
		return "$" + name + map[int]string{4: ".v4_float[0]", 8: ".v2_double[0]"}[l.Size]
	case l.Size == 8 || l.Start != 0:
		return "$" + name
	case numbered:
		return "$" + name + map[int]string{1: "l", 2: "w", 4: "d"}[l.Size]
	case l.Size == 4:
		return "$e" + name[1:]
	case l.Size == 2:
		return "$" + name[1:]
	}
	return "$" + strings.TrimSuffix(name[1:], "x") + "l"
}

// Overlap returns the part of l that is also in other. Its Size is 0 if there is none.
func (l Location) Overlap(other Location) Location {
	start, end := max(l.Start, other.Start), min(l.Start+uint64(l.Size), other.Start+uint64(other.Size))
	if l.Kind != other.Kind || l.Register != other.Register || start >= end {
		return Location{}
	}
	return Location{Kind: l.Kind, Register: l.Register, Start: start, Size: int(end - start)}
}

// Next returns the address of the following instruction.
func (in Instruction) Next() uint64 { return in.Address + uint64(in.Length) }

// Machine is the state just before an instruction runs.
type Machine struct {
	Regs   rsp.Registers
	FSBase uint64 // needed only if NeedsFSBase
	Flags  uint64 // needed only if NeedsFlags
}

// NeedsFSBase reports whether the instruction addresses thread-local memory.
func (in Instruction) NeedsFSBase() bool {
	return slices.ContainsFunc(in.Operands, func(o Operand) bool { return o.ThreadLocal })
}

// NeedsFlags reports whether what the instruction writes depends on the flags.
func (in Instruction) NeedsFlags() bool { return strings.HasPrefix(in.Mnemonic, "cmov") }

// Resolve returns the bytes that an operand names.
func (o Operand) Resolve(m Machine) Location {
	location := o.Location
	if o.Kind != Memory {
		return location
	}
	location.Start = o.Displacement
	if o.Base >= 0 {
		location.Start += m.Regs[o.Base]
	}
	if o.Index >= 0 {
		location.Start += m.Regs[o.Index] * o.Scale
	}
	if o.ThreadLocal {
		location.Start += m.FSBase
	}
	return location
}
