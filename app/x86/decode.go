package x86

import (
	"slices"
	"strings"

	"github.com/segmentio/encoding/json" // several times as quick as the standard one, and an analysis may decode a whole program

	"github.com/rrscope/rrscope/app/rsp"
)

// described is an instruction as Zydis decoded it, in docker/softticks/describe.cc.
type described struct {
	Address                  uint64
	Length, Repeats, Locked  int
	Text, Mnemonic, Category string
	Tests, Changes           uint64
	Operands                 []describedOperand
}

type describedOperand struct {
	Type, Base, Index, Segment string
	Size, Actions, Visibility  int
	Scale, Value               uint64
}

// Zydis's numbers.
const (
	reading = 1 | 4 // always, or on a condition
	writing = 2 | 8
	hidden  = 3

	statusFlags = 0x8d5
)

var flows = map[string]Flow{"COND_BR": Branch, "UNCOND_BR": Jump, "CALL": Call, "RET": Return}

// Decode reads softticks' description of some code.
func Decode(description []byte) ([]Instruction, error) {
	var list []described
	err := json.Unmarshal(description, &list)
	code := make([]Instruction, len(list))
	for i, d := range list {
		code[i] = d.instruction()
	}
	return code, err
}

func (d described) instruction() Instruction {
	in := Instruction{
		Address: d.Address, Length: d.Length, Text: d.Text, Mnemonic: d.Mnemonic, Repeated: d.Repeats != 0,
		Flow: flows[d.Category], Atomic: d.Locked != 0, Tests: d.Tests & statusFlags, Changes: d.Changes & statusFlags,
	}
	onStrings := d.Category == "STRINGOP"
	if onStrings {
		in.Mnemonic = d.Mnemonic[:len("movs")]
	}
	for i, o := range d.Operands {
		operand := o.operand()
		switch unnamed := o.Visibility == hidden && (!onStrings || i > 1); {
		case o.Type == "mask":
			in.Masked = o.Base != "k0"
		case !unnamed:
			in.Operands = append(in.Operands, operand)
			in.noteEffects(operand, o.Actions)
		case operand.Kind != Other && o.Base != "rsp":
			in.noteEffects(operand, o.Actions)
		case operand.Kind == Memory:
			if o.Actions&writing != 0 {
				operand.Displacement -= uint64(o.Size) // Zydis gives a push's address as of afterwards
			}
			in.noteEffects(operand, o.Actions)
		}
	}
	in.correct(d.Category)
	return in
}

func (in *Instruction) noteEffects(operand Operand, actions int) {
	if actions&reading != 0 {
		in.reads = append(in.reads, operand)
	}
	if actions&writing != 0 {
		in.writes = append(in.writes, operand)
	}
}

// correct handles the instructions whose operands do not say what they do.
func (in *Instruction) correct(category string) {
	switch {
	case strings.HasSuffix(category, "NOP") || strings.HasPrefix(category, "PREFETCH"):
		in.reads, in.writes = nil, nil
	case in.Mnemonic == "syscall":
		in.writes = append(in.writes, Operand{Location: general(rsp.RAX, 8)})
	case in.Mnemonic == "xchg":
		in.Atomic = slices.ContainsFunc(in.Operands, func(o Operand) bool { return o.Kind == Memory })
	case in.Mnemonic == "lea":
		for _, register := range []int{in.Operands[1].Base, in.Operands[1].Index} {
			if register >= 0 {
				in.reads = append(in.reads, Operand{Location: general(rsp.Register(register), in.Operands[0].Size), Base: -1, Index: -1})
			}
		}
	}
}

func (o describedOperand) operand() Operand {
	operand := Operand{Base: -1, Index: -1, Displacement: o.Value}
	switch o.Type {
	case "register":
		operand.Location = registers[o.Base]
	case "immediate":
		operand.Kind = Immediate
	case "memory":
		operand.Kind, operand.Size, operand.ThreadLocal = Memory, o.Size, o.Segment == "fs"
		if base, ok := registers[o.Base]; ok {
			operand.Base = base.Register
		}
		if index := registers[o.Index]; index.Kind == Vector {
			operand.Kind = Other // a gather or scatter has many addresses
		} else if index.Kind == General {
			operand.Index, operand.Scale = index.Register, o.Scale
		}
	}
	return operand
}

// Syscall returns the instruction that makes a system call.
func Syscall(address uint64) Instruction {
	return described{Address: address, Length: 2, Text: "syscall", Mnemonic: "syscall"}.instruction()
}
