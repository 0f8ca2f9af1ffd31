package rsp

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
)

// Register is a general register's place in the protocol's x86-64 layout.
type Register int

// The registers that have a role. R8 to R15 follow RSP.
const (
	RAX Register = iota
	RBX
	RCX
	RDX
	RSI
	RDI
	RBP
	RSP
	R8
	R11 Register = 11
	RIP Register = 16
)

// Registers holds the general registers and the program counter.
type Registers [RIP + 1]uint64

// ParseRegisters reads the reply to a g packet.
func ParseRegisters(reply string) (regs Registers, err error) {
	const size = len(regs) * 8
	raw, _ := hex.DecodeString(reply[:min(len(reply), 2*size)])
	if len(raw) < size {
		return regs, lost(fmt.Errorf("expected registers, not %.40q", reply))
	}
	for i := range regs {
		regs[i] = binary.LittleEndian.Uint64(raw[8*i:])
	}
	return regs, nil
}

// WithoutResumeFlag clears RF in the reply to a g packet. The processor sets it
// by how the debugger stopped the thread, so it differs between visits to one moment.
func WithoutResumeFlag(reply string) string {
	const digit = len(Registers{})*16 + 5 // the low half of the third byte of eflags
	if len(reply) <= digit {
		return reply
	}
	value, _ := strconv.ParseUint(reply[digit:digit+1], 16, 8)
	return reply[:digit] + strconv.FormatUint(value&^1, 16) + reply[digit+1:]
}

// GeneralPart cuts the reply to a g packet after the general and segment registers.
func GeneralPart(reply string) string {
	const digits = 2 * (len(Registers{})*8 + 7*4)
	return reply[:min(len(reply), digits)]
}

// WithRegisters replaces the general registers and the flags in the reply to a g packet.
func WithRegisters(reply string, regs Registers, flags uint64) string {
	raw, _ := binary.Append(nil, binary.LittleEndian, regs) // its size is fixed
	head := hex.EncodeToString(binary.LittleEndian.AppendUint32(raw, uint32(flags)))
	return head + reply[min(len(reply), len(head)):]
}
