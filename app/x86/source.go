package x86

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

// How is the way in which an instruction made some bytes.
type How int

// The ways.
const (
	Computed How = iota
	Copied
	Converted // between an integer, a float and a double
	Constant
	AddressOf // of a global or of something on the stack
	FromKernel
	FromProcessor // the clock, a random number or cpuid
)

// Source is where written bytes came from. From is set if they were Copied or Converted.
// It is smaller than the bytes asked about if only some of them carry the value.
type Source struct {
	How      How
	From     Location
	Floating bool // what was Converted is a float or a double
}

var (
	moves     = regexp.MustCompile(`^v?(mov|movs|stos|movabs|movzx|movsxd?|movnti|mov[dq]|movs[sd]|movlp[sd]|mov(a|u|nt)p[sd]|movdq[au]\d*|movntdqa?|lddqu)$`)
	clears    = regexp.MustCompile(`^(xor|sub|v?pxor[dq]?|v?xorp[sd])$`)
	joins     = regexp.MustCompile(`^v?(punpcklqdq|unpcklpd|movlhps|movhp[sd])$`)
	inserts   = regexp.MustCompile(`^v?(pinsr[bwdq]|insert[if](128|32x4|64x2|64x4|32x8))$`)
	extracts  = regexp.MustCompile(`^v?(pextr[bwdq]|extract[if](128|32x4|64x2|64x4|32x8))$`)
	spreads   = regexp.MustCompile(`^v?(pbroadcast[bwdq]|broadcasts[sd]|movddup)$`)
	converts  = regexp.MustCompile(`^v?cvtt?(si|ss|sd)2(si|ss|sd)$`)
	laneSizes = map[byte]int{'b': 1, 'w': 2, 'd': 4, 'q': 8}
)

// SourceOf says where the instruction takes a location's bytes from. It must write all of them.
func (in Instruction) SourceOf(l Location, m Machine) Source {
	name, operands := in.Mnemonic, in.Operands
	switch name {
	case "syscall":
		return Source{How: FromKernel}
	case "rdtsc", "rdtscp", "cpuid", "rdrand", "rdseed":
		return Source{How: FromProcessor}
	case "call":
		return Source{How: AddressOf}
	case "push":
		return copyOf(operands[0], m, l.Start-(m.Regs[rsp.RSP]-8), l.Size)
	case "pop":
		return within(Location{Kind: Memory, Start: m.Regs[rsp.RSP], Size: 8}, l.Start-operands[0].Resolve(m).Start, l.Size)
	case "leave":
		return within(Location{Kind: Memory, Start: m.Regs[rsp.RBP], Size: 8}, l.Start, l.Size)
	case "cdqe":
		return within(general(rsp.RAX, 4), l.Start, l.Size)
	case "cwde":
		return within(general(rsp.RAX, 2), l.Start, l.Size)
	}
	if len(operands) < 2 {
		return Source{}
	}
	if in.Repeated && l.Kind == Memory {
		return in.repeatedSource(l, m)
	}
	if name == "xchg" && l.Overlap(operands[0].Resolve(m)).Size == 0 {
		operands = []Operand{operands[1], operands[0]}
	}
	to := operands[0].Resolve(m)
	if to.Kind != l.Kind || to.Register != l.Register {
		return Source{} // a register that it writes without naming
	}
	return in.transfer(operands, l, l.Start-to.Start, m)
}

// transfer handles an instruction that names its destination first. The bytes are at an offset within that.
func (in Instruction) transfer(operands []Operand, l Location, offset uint64, m Machine) Source {
	name, last := in.Mnemonic, operands[len(operands)-1]
	switch {
	case name == "lea":
		return addressSource(last, m, offset, l.Size)
	case clears.MatchString(name) && last.Kind != Immediate && last == operands[len(operands)-2]:
		return Source{How: Constant}
	case in.NeedsFlags() && !holds(name[len("cmov"):], m.Flags):
		return within(operands[0].Location, offset, l.Size)
	case converts.MatchString(name):
		return conversion(converts.FindStringSubmatch(name)[1], last.Resolve(m), offset)
	case name == "xchg" || in.NeedsFlags():
		return copyOf(last, m, offset, l.Size)
	case name == "cmpxchg" && l.Kind == Memory:
		return copyOf(last, m, offset, l.Size)
	case l.Kind == Vector || last.Kind == Vector || extracts.MatchString(name):
		return in.vectorTransfer(operands, l, offset, m)
	case moves.MatchString(name):
		source := copyOf(last, m, offset, l.Size)
		if source.How == Constant && last.Kind != Immediate && strings.HasPrefix(name, "movsx") {
			return Source{} // copies of the sign bit
		}
		return source
	}
	return Source{}
}

func (in Instruction) vectorTransfer(operands []Operand, l Location, offset uint64, m Machine) Source {
	name, last := strings.TrimPrefix(in.Mnemonic, "v"), operands[len(operands)-1]
	if source, ok := in.shuffle(l, offset, m); ok {
		return source
	}
	// The two-operand forms keep the rest of their destination; the longer ones take it from the next operand.
	kept := operands[len(operands)-2]
	switch {
	case joins.MatchString(name) && l.Kind == Memory:
		return copyOf(last, m, offset+8, l.Size)
	case joins.MatchString(name) && offset < 8:
		return copyOf(kept, m, offset, min(l.Size, int(8-offset)))
	case joins.MatchString(name) && offset < 16:
		return copyOf(last, m, offset-8, l.Size)
	case inserts.MatchString(name) && len(operands) > 2:
		size := laneSize(name, kept)
		if start := last.Displacement * uint64(size); offset >= start && offset < start+uint64(size) {
			return copyOf(kept, m, offset-start, min(l.Size, size-int(offset-start)))
		}
		return copyOf(operands[len(operands)-3], m, offset, l.Size)
	case extracts.MatchString(name) && len(operands) == 3:
		size := laneSize(name, operands[0])
		return within(Location{Kind: Vector, Register: kept.Register, Start: last.Displacement * uint64(size), Size: size}, offset, l.Size)
	case spreads.MatchString(name):
		size := map[string]int{"broadcastss": 4, "broadcastsd": 8, "movddup": 8}[name]
		if size == 0 {
			size = laneSize(name, last)
		}
		return copyOf(last, m, offset%uint64(size), min(l.Size, size-int(offset%uint64(size))))
	case moves.MatchString(name):
		size := map[string]uint64{"movd": 4, "movss": 4, "movq": 8, "movsd": 8, "movlps": 8, "movlpd": 8}[name]
		merges := strings.HasPrefix(name, "movl") || (strings.HasPrefix(name, "movs") && last.Kind == Vector)
		switch {
		case size == 0:
			return copyOf(last, m, offset, l.Size)
		case offset < size:
			return copyOf(last, m, offset, min(l.Size, int(size-offset)))
		case merges:
			return copyOf(kept, m, offset, l.Size)
		}
		return Source{How: Constant}
	}
	return Source{}
}

// conversion takes the kind of number that is converted, as the mnemonic spells it.
func conversion(kind string, from Location, offset uint64) Source {
	if offset != 0 || from.Kind == Other || from.Register > 15 { // rr cannot show the AVX-512 registers
		return Source{}
	}
	if size, floating := map[string]int{"ss": 4, "sd": 8}[kind]; floating {
		from.Size = size
	}
	return Source{How: Converted, From: from, Floating: kind != "si"}
}

func laneSize(mnemonic string, operand Operand) int {
	if size, ok := laneSizes[mnemonic[len(mnemonic)-1]]; ok {
		return size
	}
	return operand.Size
}

func copyOf(operand Operand, m Machine, offset uint64, size int) Source {
	switch operand.Kind {
	case Immediate:
		return Source{How: Constant}
	case Other:
		return Source{}
	}
	return within(operand.Resolve(m), offset, size)
}

// within returns the bytes at an offset in a source. Those past its end are the zeros that widen it.
func within(from Location, offset uint64, size int) Source {
	if offset >= uint64(from.Size) {
		return Source{How: Constant}
	}
	from.Start, from.Size = from.Start+offset, min(size, from.Size-int(offset))
	return Source{How: Copied, From: from}
}

func addressSource(operand Operand, m Machine, offset uint64, size int) Source {
	switch {
	case operand.Index >= 0:
		return Source{}
	case operand.Base < 0 || m.IsStackBase(general(rsp.Register(operand.Base), 8)):
		return Source{How: AddressOf}
	case operand.Displacement == 0:
		return within(general(rsp.Register(operand.Base), 8), offset, size)
	}
	return Source{}
}

// Taken reports whether a branch on the flags jumps.
func (in Instruction) Taken(flags uint64) bool {
	return holds(strings.TrimPrefix(in.Mnemonic, "j"), flags)
}

// holds evaluates the condition at the end of a mnemonic.
func holds(condition string, flags uint64) bool {
	bit := func(n int) bool { return flags>>n&1 != 0 }
	carry, parity, zero, sign, overflow := bit(0), bit(2), bit(6), bit(7), bit(11)
	positive, negated := strings.CutPrefix(condition, "n")
	return negated != map[string]bool{
		"o": overflow, "s": sign, "p": parity, "e": zero, "z": zero,
		"b": carry, "ae": !carry, "be": carry || zero, "a": !carry && !zero,
		"l": sign != overflow, "ge": sign == overflow, "le": zero || sign != overflow, "g": !zero && sign == overflow,
	}[positive]
}

// Describe names a location in a sentence.
func (l Location) Describe() string {
	if l.Kind == Memory {
		return "memory at 0x" + strconv.FormatUint(l.Start, 16)
	}
	return "register " + l.Name()
}

// Offsets returns the register to which the instruction adds a constant, if that is all that it does.
func (in Instruction) Offsets() (base Location, ok bool) {
	if len(in.Operands) != 2 || in.Operands[0].Kind != General {
		return base, false
	}
	switch last := in.Operands[1]; {
	case in.Mnemonic == "add" && last.Kind == Immediate:
		return in.Operands[0].Location, true
	case in.Mnemonic == "lea" && last.Base >= 0 && last.Index < 0:
		return general(rsp.Register(last.Base), 8), true
	}
	return base, false
}
