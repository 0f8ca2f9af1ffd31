package timeline

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

// Program is code in gdb's agent bytecode, with no end mark. Jumps count from its start,
// so code from gdb goes first. Each method returns a longer copy.
type Program []byte

// Opcodes. The last two are softticks' own.
const (
	opAdd          = 0x02
	opRef64        = 0x1a
	opConst64      = 0x25
	opReg          = 0x26
	opEnd          = 0x27
	opRequire      = 0xe0
	opExpectReturn = 0xe1
)

// Flags stands for the flags register in Register.
const Flags = rsp.RIP + 1

// XMM0 and the fifteen after it stand for the low words of the vector registers. Only the log can read them.
const XMM0 rsp.Register = 40

func (p Program) then(code ...byte) Program { return append(slices.Clip(p), code...) }

// Register pushes registers.
func (p Program) Register(registers ...rsp.Register) Program {
	for _, register := range registers {
		p = p.then(opReg, 0, byte(register))
	}
	return p
}

// Word pushes the word at an offset from a register.
func (p Program) Word(base rsp.Register, offset int64) Program {
	return p.Register(base).then(binary.BigEndian.AppendUint64([]byte{opConst64}, uint64(offset))...).then(opAdd, opRef64)
}

// Require makes no record of a hit unless a condition holds. An empty one always does.
func (p Program) Require(condition rsp.Condition) Program {
	if len(condition) == 0 {
		return p
	}
	return p.then(condition...).then(opRequire)
}

// ExpectReturn marks the call that is being entered, for a query that watches Returns.
func (p Program) ExpectReturn() Program { return p.then(opExpectReturn) }

// Conditions returns those of a trap, which is hit if any holds. One with none has an empty one.
func Conditions(encoded string) []rsp.Condition {
	var conditions []rsp.Condition
	for part := range strings.FieldsFuncSeq(encoded, func(c rune) bool { return c == ';' || c == 'X' }) {
		_, digits, _ := strings.Cut(part, ",")
		if code, err := hex.DecodeString(digits); err == nil && len(code) > 0 && code[len(code)-1] == opEnd {
			conditions = append(conditions, code[:len(code)-1])
		}
	}
	if len(conditions) == 0 {
		return []rsp.Condition{nil}
	}
	return conditions
}

// SitesOf returns sites that are hit where the breakpoints among some traps would be.
func SitesOf(traps rsp.Traps) (sites []Site) {
	for trap, encoded := range traps {
		if trap.Kind != rsp.Breakpoint {
			continue
		}
		for _, condition := range Conditions(encoded) {
			sites = append(sites, Site{Address: trap.Address, Program: Program{}.Require(condition)})
		}
	}
	// softticks translates code again when a site's index changes.
	slices.SortStableFunc(sites, func(a, b Site) int { return cmp.Compare(a.Address, b.Address) })
	return sites
}
