package rsp

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
)

// Condition is an agent expression, which rr evaluates at a trap without a round trip.
type Condition []byte

// Opcodes of gdb's agent expressions.
const (
	opAdd          = 0x02
	opSub          = 0x03
	opLogNot       = 0x0e
	opBitAnd       = 0x0f
	opLessUnsigned = 0x15
	opExt          = 0x16
	opConst8       = 0x22
	opConst64      = 0x25
	opReg          = 0x26
	opEnd          = 0x27
	opDup          = 0x28
	opPop          = 0x29
	opZeroExt      = 0x2a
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

// The bytes that follow each opcode that has any.
var operandSizes = map[byte]int{
	0x0d: 1, opExt: 1, opConst8: 1, opZeroExt: 1, 0x32: 1,
	0x20: 2, 0x21: 2, 0x23: 2, opReg: 2, 0x2c: 2, 0x2d: 2, 0x2e: 2, 0x30: 2,
	0x24: 4, opConst64: 8,
}

var encodedCondition = regexp.MustCompile(`,[0-9a-f]+`)

// WithoutIdleExtensions replaces each extension to 64 bits in gdb's conditions by
// another way of doing nothing. To allow for an old bug in gdb, rr also tries narrower
// extensions and stops if any of those fails, as it always does on a pointer.
func WithoutIdleExtensions(conditions string) string {
	return encodedCondition.ReplaceAllStringFunc(conditions, func(encoded string) string {
		code, err := hex.DecodeString(encoded[1:])
		if err != nil {
			return encoded
		}
		for at := 0; at+1 < len(code); at += 1 + operandSizes[code[at]] {
			if isExtension(code[at]) && code[at+1] == 64 {
				code[at], code[at+1] = opDup, opPop
			} else if narrowsFrameBase(code[at:]) {
				code[at+3], code[at+4] = opDup, opPop
			}
		}
		return "," + hex.EncodeToString(code)
	})
}

func isExtension(op byte) bool { return op == opExt || op == opZeroExt }

// narrowsFrameBase spots that bug, which gdb still has where a frame's base is a register, as with clang and rustc:
// it cuts the register to the size of the variable. A real sum would be extended again.
func narrowsFrameBase(code []byte) bool {
	if len(code) < 7 || code[0] != opReg || code[1] != 0 || !isExtension(code[3]) {
		return false
	} else if Register(code[2]) != RBP {
		return Register(code[2]) == RSP
	}
	at := 5
	if code[at] < opConst8 || code[at] > opConst64 {
		return false
	}
	if at += 1 + operandSizes[code[at]]; at < len(code) && code[at] == opExt {
		at += 2
	}
	return at+1 < len(code) && code[at] == opAdd && !isExtension(code[at+1])
}

// ReadsOnlyGeneralRegisters reports whether it needs no vector register, as optimised code may have an integer in one.
func (c Condition) ReadsOnlyGeneralRegisters() bool {
	for at := 0; at+2 < len(c); at += 1 + operandSizes[c[at]] {
		if c[at] == opReg && Register(binary.BigEndian.Uint16(c[at+1:])) > RIP {
			return false
		}
	}
	return true
}
