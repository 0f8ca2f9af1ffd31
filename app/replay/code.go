package replay

import (
	"context"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/x86"
)

const (
	// readAhead holds the longest instruction, and a few of usual length.
	readAhead = 32
	// runUp is how far before an address decoding starts when no boundary is known. x86 falls into step within a few instructions.
	runUp = 96
)

// Code returns the instructions in a range of memory, up to the first that is invalid or not whole.
func (r *Replay) Code(start, end uint64) ([]x86.Instruction, error) {
	raw, err := r.Read(start, int(end-start))
	if err != nil || len(raw) == 0 {
		return nil, err
	}
	described, err := r.Decode(start, raw)
	if err != nil {
		return nil, err
	}
	return x86.Decode(described)
}

// InstructionsAt returns the instruction at an address, and some of those after it.
func (r *Replay) InstructionsAt(_ context.Context, address uint64) ([]x86.Instruction, error) {
	code, err := r.Code(address, address+readAhead)
	if err != nil || len(code) > 0 {
		return code, err
	}
	if raw, err := r.Read(address, 1); err != nil || len(raw) > 0 {
		return []x86.Instruction{{Address: address, Length: 1, Text: "(bad)", Mnemonic: "(bad)"}}, err
	}
	return nil, fault.New(fault.Invalid, "Cannot access memory at address %#x", address)
}

// InstructionsBefore returns instructions that end exactly at an address. There may be none.
func (r *Replay) InstructionsBefore(ctx context.Context, address uint64) ([]x86.Instruction, error) {
	start, err := r.LineStart(ctx, address-1)
	for next := address - runUp; err == nil && start < address; start, next = next, next+1 {
		if start == 0 {
			continue
		}
		var code []x86.Instruction
		if code, err = r.Code(start, address); len(code) > 0 && code[len(code)-1].Next() == address {
			return code, err
		}
	}
	return nil, err
}

// FunctionCode returns the instructions of the function around an address, its entry first.
// There are none if it has no symbol.
func (r *Replay) FunctionCode(ctx context.Context, address uint64) (all []x86.Instruction, err error) {
	parts, err := r.Extent(ctx, address)
	for _, part := range parts {
		code, err := r.Code(part[0], part[1])
		if err != nil {
			return nil, err
		}
		all = append(all, code...)
	}
	return all, err
}

// CalledName returns the symbol that a call or a jump names, directly or by its slot in the global offset table, or "".
func (r *Replay) CalledName(ctx context.Context, in x86.Instruction) (string, error) {
	if len(in.Operands) != 1 {
		return "", nil
	}
	if to := in.Operands[0]; to.Kind == x86.Immediate || (to.Kind == x86.Memory && to.Base < 0 && to.Index < 0) {
		return r.SymbolAt(ctx, to.Displacement)
	}
	return "", nil
}
