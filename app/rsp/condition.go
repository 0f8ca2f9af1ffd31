package rsp

import (
	"encoding/binary"
	"fmt"
)

// Condition is an agent expression, which rr evaluates at a trap without a round trip.
type Condition []byte

// Opcodes of gdb's agent expressions.
const (
	opSub          = 0x03
	opLogNot       = 0x0e
	opBitAnd       = 0x0f
	opLessUnsigned = 0x15
	opConst64      = 0x25
	opReg          = 0x26
	opEnd          = 0x27
)

func constant(value uint64) Condition {
	return binary.BigEndian.AppendUint64(Condition{opConst64}, value)
}

// Never does not hold.
var Never = constant(0)

// Within holds when low <= register < low+size.
func Within(register Register, low, size uint64) Condition {
	c := append(append(Condition{opReg, 0, byte(register)}, constant(low)...), opSub)
	return append(append(c, constant(size)...), opLessUnsigned)
}

// Equals holds when a register has a value.
func Equals(register Register, value uint64) Condition { return Within(register, value, 1) }

// Not holds when c does not.
func (c Condition) Not() Condition { return append(c[:len(c):len(c)], opLogNot) }

// And holds when both do. An empty condition always holds.
func (c Condition) And(other Condition) Condition {
	if len(c) == 0 {
		return other
	}
	return append(append(c[:len(c):len(c)], other...), opBitAnd)
}

// String is the condition as a value of Traps.
func (c Condition) String() string {
	if len(c) == 0 {
		return ""
	}
	return fmt.Sprintf(";X%x,%x%02x", len(c)+1, []byte(c), opEnd)
}
