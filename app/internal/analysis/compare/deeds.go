package compare

import (
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/x86"
)

// This file tells apart the things that one instruction can do from run to run.

// deeds is a set of them.
type deeds uint8

const (
	jumped   deeds = 1 << iota // a branch was taken
	fell                       // it was not
	tied                       // it asked which of two values is greater, and they were equal
	lost                       // a conversion changed a number
	doubtful                   // it did if the narrow number has a sign
)

const zeroFlag = 1 << 6

// narrowing is an instruction that moves the low part of a register. Its size is 0 for any other.
type narrowing struct {
	register, size int
	signed         bool
}

func narrowingOf(in x86.Instruction) narrowing {
	inputs := in.Inputs()
	moves := in.Mnemonic == "mov" || in.Mnemonic == "movzx" || strings.HasPrefix(in.Mnemonic, "movsx") || in.Mnemonic == "cdqe"
	if !moves || len(inputs) != 1 || inputs[0].Kind != x86.General || inputs[0].Size == 8 || inputs[0].Start != 0 {
		return narrowing{}
	}
	return narrowing{inputs[0].Register, inputs[0].Size, in.Mnemonic != "mov" && in.Mnemonic != "movzx"}
}

// of says what it does to a number of some width.
func (n narrowing) of(value uint64, width int) deeds {
	wide, narrow := analysis.SignExtend(value, 8*uint64(width)), analysis.SignExtend(value, 8*uint64(n.size))
	switch {
	case width <= n.size || wide == narrow:
		return 0
	case !n.signed && wide>>(8*n.size) == 0:
		return doubtful
	}
	return lost
}

func branchDeeds(in *x86.Instruction, flags uint64) deeds {
	const carry, sign = 1 << 0, 1 << 7
	d := fell
	if in.Taken(flags) {
		d = jumped
	}
	if in.Tests&(carry|sign) != 0 && flags&zeroFlag != 0 {
		d |= tied
	}
	return d
}

// widths holds how many bytes wide the number in each general register is.
type widths [16]uint8

// observe returns what an instruction is about to do.
func (w *widths) observe(in *instruction, m *x86.Machine) (d deeds) {
	switch {
	case in.piece == nil:
	case in.Flow == x86.Branch && in.Tests != 0:
		d = branchDeeds(&in.Instruction, m.Flags)
	case in.narrows.size > 0:
		if d = in.narrows.of(m.Regs[in.narrows.register], int(w[in.narrows.register])); d != 0 {
			in.width = int(w[in.narrows.register])
		}
	}
	for i := range in.Outputs() {
		if to := &in.Outputs()[i]; to.Kind == x86.General {
			w[to.Register] = uint8(min(to.Size, in.reach))
		}
	}
	return d
}

// reachOf returns how wide a number an instruction can make. One that extends a narrow number makes it no wider.
func reachOf(in x86.Instruction) int {
	if extends := in.Mnemonic == "movzx" || strings.HasPrefix(in.Mnemonic, "movsx"); extends && len(in.Inputs()) == 1 {
		return in.Inputs()[0].Size
	}
	return 8
}

// tally is an instruction's part in a failure.
type tally struct {
	runs, needed int
	nearest      use // of the runs that were needed
	// byDeed has the same for each deed that such a run did, and that the passing run is not known to have done.
	byDeed map[deeds]use
	width  int // of the number that it narrowed
}

// use is one run of an instruction that a failure depends on.
type use struct {
	fromEnd  int // 1 for its last run
	distance int
}

func (t *tally) count(did deeds, distance int) {
	this := use{t.runs, distance}
	if t.needed++; t.needed == 1 || distance < t.nearest.distance {
		t.nearest = this
	}
	for ; did != 0; did &= did - 1 {
		if t.byDeed == nil {
			t.byDeed = map[deeds]use{}
		}
		if old, known := t.byDeed[did&-did]; !known || distance < old.distance {
			t.byDeed[did&-did] = this
		}
	}
}
