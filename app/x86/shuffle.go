package x86

import "strings"

// shuffle handles the instructions that rearrange the lanes of 16-byte vectors. It reports whether this is one.
func (in Instruction) shuffle(l Location, offset uint64, m Machine) (Source, bool) {
	operands, control := in.Operands, uint64(0)
	if last := operands[len(operands)-1]; last.Kind == Immediate {
		operands, control = operands[:len(operands)-1], last.Displacement
	}
	if len(operands) < 2 || operands[0].Size != 16 || offset >= 16 {
		return Source{}, false
	}
	first, second := operands[len(operands)-2], operands[len(operands)-1]
	either := func(choice uint64) Operand { return []Operand{first, second}[choice] }
	lane := func(from Operand, number, size uint64) (Source, bool) {
		return copyOf(from, m, number*size+offset%size, min(l.Size, int(size-offset%size))), true
	}
	switch half, quarter := offset/8, offset/4; strings.TrimPrefix(in.Mnemonic, "v") {
	case "unpckhpd", "punpckhqdq":
		return lane(either(half), 1, 8)
	case "movhlps":
		return lane(either(1-half), 1, 8)
	case "shufpd":
		return lane(either(half), control>>half&1, 8)
	case "unpcklps", "punpckldq":
		return lane(either(quarter%2), half, 4)
	case "unpckhps", "punpckhdq":
		return lane(either(quarter%2), 2+half, 4)
	case "shufps":
		return lane(either(half), control>>(2*quarter)&3, 4)
	case "pshufd":
		return lane(second, control>>(2*quarter)&3, 4)
	}
	return Source{}, false
}
