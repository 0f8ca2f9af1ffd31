package flow

import (
	"encoding/binary"
	"slices"

	"github.com/rrscope/rrscope/app/x86"
)

const (
	maxCases = 4096
	// dispatchLength is the most instructions that a compiler takes from a switch's range check to its jump.
	dispatchLength = 12
)

// readTables finds where the jump of each switch can lead.
func (b *builder) readTables() error {
	for i, in := range b.code {
		if _, direct := in.Target(); in.Flow != x86.Jump || direct {
			continue
		}
		table, width := tableOf(b.code[:i+1])
		if width == 0 {
			continue
		}
		raw, err := b.program.Read(table, b.tableSize(table, width))
		if err != nil {
			return err
		}
		for entry := range slices.Chunk(raw[:len(raw)/width*width], width) {
			target := table + uint64(int32(binary.LittleEndian.Uint32(entry)))
			if width == 8 {
				target = binary.LittleEndian.Uint64(entry)
			}
			if !b.isInstruction(target) {
				break
			}
			b.tables[in.Address] = append(b.tables[in.Address], target)
		}
	}
	return nil
}

// tableSize ends a table where the next thing that the function refers to begins.
func (b *builder) tableSize(table uint64, width int) int {
	size := uint64(maxCases * width)
	for _, in := range b.code {
		for _, o := range in.Operands {
			if o.Kind == x86.Memory && o.Base < 0 && o.Displacement > table {
				size = min(size, o.Displacement-table)
			}
		}
	}
	return int(size)
}

// tableOf returns the table of the jump that ends some code. Its entries are 8 bytes wide if they
// are addresses, and 4 if they count from the table. The width is 0 if there is no table.
func tableOf(code []x86.Instruction) (table uint64, width int) {
	for i := len(code) - 1; i >= max(0, len(code)-dispatchLength) && (i == len(code)-1 || code[i].Flow == x86.Onward); i-- {
		in := code[i]
		for _, o := range in.Operands {
			if o.Kind != x86.Memory || o.Index < 0 || in.Mnemonic == "lea" || (o.Size != 4 && o.Size != 8) {
				continue
			}
			if o.Base < 0 {
				return o.Displacement, o.Size
			}
			// Unoptimised code scales the index first, and may use it as the base.
			for _, register := range []int{o.Base, o.Index} {
				if address, found := addressIn(code[:i], register); found {
					return address + o.Displacement, o.Size
				}
			}
		}
	}
	return 0, 0
}

// addressIn returns the constant address that was last loaded into a register. That may have been hoisted out
// of a loop, and other paths may lie in between, so only a write in the same run of instructions rules it out.
func addressIn(code []x86.Instruction, register int) (uint64, bool) {
	straight := true
	for _, in := range slices.Backward(code) {
		straight = straight && in.Flow == x86.Onward
		if in.Flow != x86.Onward || len(in.Operands) != 2 || in.Operands[0].Kind != x86.General || in.Operands[0].Register != register {
			continue
		}
		if from := in.Operands[1]; in.Mnemonic == "lea" && from.Base < 0 && from.Index < 0 {
			return from.Displacement, true
		} else if straight {
			break
		}
	}
	return 0, false
}
