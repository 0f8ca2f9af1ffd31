package x86

import (
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

// AllBits is the mask of a value that matters as a whole.
const AllBits = ^uint64(0)

// Dependency is an input of an instruction, and which bits of its first 8 bytes can reach the result.
type Dependency struct {
	Location
	Bits uint64
}

var (
	cancels = regexp.MustCompile(`^(sbb|v?pcmpeq[bwdq])$`)
	byLane  = regexp.MustCompile(`^v?(p(add|sub|mull|and|or|xor|min|max)\w*|(add|sub|mul|div|sqrt|andn?|or|xor|min|max)p[sd])$`)
	scalar  = regexp.MustCompile(`^v?[^pv]\w*s([sd])$`)
)

// MaskOf returns the bits of so many bytes.
func MaskOf(size int) uint64 { return 1<<(8*size) - 1 }

// Dependencies returns what some bits of a location that the instruction computes are made from.
// complete is false if there is more, in registers that have no Location.
func (in Instruction) Dependencies(l Location, wanted uint64, m Machine) (all []Dependency, complete bool) {
	if in.Tests != 0 && !in.Repeated {
		all = append(all, Dependency{Location{Kind: Flags, Size: 8}, in.Tests})
	}
	if n := len(in.Operands); n >= 2 && in.Operands[n-1] == in.Operands[n-2] && cancels.MatchString(in.Mnemonic) {
		return all, true
	}
	wanted, complete = in.inputBits(l, wanted, m), !in.IsX87()
	for _, o := range in.reads {
		if o.Kind == Other {
			complete = false
		} else if o.Kind != Immediate && wanted != 0 {
			all = append(all, Dependency{in.laneOf(o.Resolve(m), l), wanted})
		}
	}
	return all, complete
}

// IsX87 reports whether the instruction works on the stack of long doubles, which its operands do not show.
func (in Instruction) IsX87() bool { return strings.HasPrefix(in.Mnemonic, "f") }

// laneOf narrows an input of a vector instruction to the part that reaches a location.
func (in Instruction) laneOf(input, l Location) Location {
	if input.Size <= 8 {
		return input
	}
	if kind := scalar.FindStringSubmatch(in.Mnemonic); kind != nil {
		input.Size = map[string]int{"s": 4, "d": 8}[kind[1]]
	} else if l.Kind == Vector && int(l.Start)+l.Size <= input.Size && byLane.MatchString(in.Mnemonic) {
		input.Start, input.Size = input.Start+l.Start, l.Size
	}
	return input
}

// inputBits follows a mask back through the instructions that pack and unpack bit-fields.
func (in Instruction) inputBits(l Location, wanted uint64, m Machine) uint64 {
	if len(in.Operands) != 2 || in.Operands[0].Kind == Vector || in.Operands[0].Size > 8 {
		return AllBits
	}
	to, last := in.Operands[0].Resolve(m), in.Operands[1]
	whole := MaskOf(to.Size)
	if l.Kind == Flags {
		wanted = whole
	} else if wanted = (wanted & MaskOf(l.Size)) << (8 * (l.Start - to.Start)) & whole; l.Kind != to.Kind || l.Register != to.Register {
		return AllBits
	}
	switch name, constant := in.Mnemonic, last.Kind == Immediate; {
	case constant && (name == "and" || name == "test"):
		return wanted & last.Displacement
	case constant && name == "or":
		return wanted &^ last.Displacement
	case name == "and" || name == "or" || name == "xor":
		return wanted
	case constant && name == "shl":
		return wanted >> last.Displacement
	case constant && name == "shr":
		return wanted << last.Displacement & whole
	case constant && name == "sar":
		if wanted&^(whole>>last.Displacement) != 0 {
			return (wanted<<last.Displacement | whole&^(whole>>1)) & whole
		}
		return wanted << last.Displacement
	case name == "add" && last == in.Operands[0], name == "lea" && last.Displacement == 0 && last.Base == last.Index && last.Scale == 1:
		return wanted >> 1
	case name == "lea" && last.Displacement == 0 && last.Base < 0 && last.Index >= 0:
		return wanted >> bits.TrailingZeros64(last.Scale)
	}
	return AllBits
}

// IsStackBase reports whether a location is the stack pointer, or rbp while it serves as the frame pointer.
func (m Machine) IsStackBase(l Location) bool {
	const largestFrame = 1 << 20
	return l.Kind == General && (l.Register == int(rsp.RSP) ||
		(l.Register == int(rsp.RBP) && l.Size == 8 && m.Regs[rsp.RBP]-m.Regs[rsp.RSP] < largestFrame))
}

// Load returns the operand through which the instruction reads some memory.
func (in Instruction) Load(l Location, m Machine) (Operand, bool) {
	for _, o := range in.reads {
		if o.Kind == Memory && (in.Repeated || o.Resolve(m).Overlap(l).Size > 0) {
			return o, true
		}
	}
	return Operand{}, false
}

// IsFloating reports whether the instruction works on a float or a double.
func (in Instruction) IsFloating() bool {
	return scalar.MatchString(in.Mnemonic) && !strings.Contains(in.Mnemonic, "cvtsi")
}

// repeatedSource handles rep movs and rep stos, which write far more than their operand names.
func (in Instruction) repeatedSource(l Location, m Machine) Source {
	offset, element := l.Start-m.Regs[rsp.RDI], uint64(in.Operands[0].Size)
	if in.Mnemonic == "stos" {
		return within(general(rsp.RAX, int(element)), offset%element, l.Size)
	}
	// A copy onto its own source repeats the bytes in between.
	if distance := m.Regs[rsp.RDI] - m.Regs[rsp.RSI]; distance > 0 && distance <= offset && int64(offset) > 0 {
		offset %= distance
		l.Size = min(l.Size, int(distance-offset))
	}
	return Source{How: Copied, From: Location{Kind: Memory, Start: m.Regs[rsp.RSI] + offset, Size: l.Size}}
}

// Overflow says whether a result did not fit, if its operands are taken as signed and as unsigned.
type Overflow struct{ Signed, Unsigned bool }

// CanOverflow reports whether Overflowed knows the instruction.
func (in Instruction) CanOverflow() bool {
	return slices.Contains([]string{"add", "sub", "imul", "inc", "dec", "lea"}, in.Mnemonic)
}

// Overflowed reads the flags that arithmetic has left.
func (in Instruction) Overflowed(m Machine, flags uint64) Overflow {
	carry, overflow := flags&1 != 0, flags>>11&1 != 0
	switch in.Mnemonic {
	case "add", "sub":
		if last := in.Operands[1]; last.Kind == Immediate && int64(last.Displacement) < 0 {
			carry = !carry // the compiler adds -1 to subtract 1
		}
		return Overflow{overflow, carry}
	case "imul", "inc", "dec":
		return Overflow{Signed: overflow}
	case "lea":
		o, sum := in.Operands[1], int64(in.Operands[1].Displacement)
		if o.Base >= 0 {
			sum += int64(int32(m.Regs[o.Base]))
		}
		if o.Index >= 0 {
			sum += int64(int32(m.Regs[o.Index])) * int64(o.Scale)
		}
		return Overflow{Signed: in.Operands[0].Size == 4 && sum != int64(int32(sum))}
	}
	return Overflow{}
}
