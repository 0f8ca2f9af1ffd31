package compare

import "github.com/rrscope/rrscope/app/x86"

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

// deedsOf returns what an instruction of the user's is about to do. The addresses are those of its memory operands.
func (n *numbers) deedsOf(in *instruction, m *x86.Machine, addresses []uint64) deeds {
	switch {
	case in.Flow == x86.Branch && in.Tests != 0:
		return branchDeeds(&in.Instruction, m.Flags)
	case in.narrows.Size > 0:
		return n.narrowed(in, m, addresses)
	}
	return 0
}

// tally is an instruction's part in a failure.
type tally struct {
	runs, needed int
	nearest      use // of the runs that were needed
	// byDeed has the same for each deed that such a run did, and that the passing run is not known to have done.
	byDeed  map[deeds]use
	checked int // how many of the passing run's runs were looked at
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
