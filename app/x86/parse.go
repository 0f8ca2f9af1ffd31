package x86

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

var (
	prefixes    = []string{"lock", "notrack", "bnd", "data16", "addr32", "cs", "ds", "xacquire", "xrelease", "{evex}", "{vex}"}
	memorySizes = map[string]int{
		"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "TBYTE": 10, "OWORD": 16, "XMMWORD": 16, "YMMWORD": 32, "ZMMWORD": 64,
	}
	decorations = regexp.MustCompile(`\{[^}]*\}`)
	terms       = regexp.MustCompile(`[+-]?[^+-]+`)
)

// Parse decodes the text of an instruction. What it does not recognise becomes an Other operand.
//
// Deprecated: it takes gdb's Intel syntax, and guesses what is written. Decode knows.
func Parse(address uint64, length int, text string) Instruction {
	in := Instruction{Address: address, Length: length, Text: strings.Join(strings.Fields(text), " ")}
	rest, _, _ := strings.Cut(in.Text, " #")
	rest, _, _ = strings.Cut(rest, " <")
	for {
		in.Mnemonic, rest, _ = strings.Cut(rest, " ")
		repeats := strings.HasPrefix(in.Mnemonic, "rep")
		isPrefix := repeats || strings.HasPrefix(in.Mnemonic, "rex") || slices.Contains(prefixes, in.Mnemonic)
		if in.Repeated = in.Repeated || repeats; rest == "" || !isPrefix {
			break
		}
	}
	in.Masked = strings.Contains(rest, "{k")
	for operand := range strings.SplitSeq(decorations.ReplaceAllString(rest, ""), ",") {
		if operand != "" {
			in.Operands = append(in.Operands, in.parseOperand(operand))
		}
	}
	in.guessEffects()
	return in
}

func (in Instruction) parseOperand(text string) Operand {
	operand := Operand{Base: -1, Index: -1}
	if register, ok := registers[text]; ok {
		operand.Location = register
		return operand
	}
	if value, err := strconv.ParseUint(text, 0, 64); err == nil {
		operand.Kind, operand.Displacement = Immediate, value
		return operand
	}
	if !strings.ContainsAny(text, "[:") {
		return operand
	}
	words := strings.Fields(text)
	operand.Kind, operand.Size = Memory, memorySizes[words[0]]
	address := words[len(words)-1]
	operand.ThreadLocal = strings.HasPrefix(address, "fs:")
	for _, term := range terms.FindAllString(strings.Trim(address[strings.IndexByte(address, ':')+1:], "[]"), -1) {
		in.addTerm(&operand, term)
	}
	return operand
}

func (in Instruction) addTerm(operand *Operand, term string) {
	name, scale, scaled := strings.Cut(strings.TrimLeft(term, "+-"), "*")
	register, isRegister := registers[name]
	switch number, _ := strconv.ParseUint(name, 0, 64); {
	case name == "rip":
		operand.Displacement += in.Next()
	case isRegister && register.Kind != General:
		operand.Kind = Other // a gather or scatter has many addresses
	case isRegister && scaled:
		operand.Index = register.Register
		operand.Scale, _ = strconv.ParseUint(scale, 10, 64)
	case isRegister:
		operand.Base = register.Register
	case term[0] == '-':
		operand.Displacement -= number
	default:
		operand.Displacement += number
	}
}

// Instructions whose first operand is only read.
var readsOnly = regexp.MustCompile(
	`^(cmp|cmps|scas|test|bt|push|call|j\w+|ret|nop|prefetch\w*|clflush\w*|mul|i?div|v?u?comis[sd]|v?ptest|k(or)?test\w|` +
		`v?pcmp[ie]str[im]|v?ldmxcsr|f?xrstor\w*|fi?(ld|add|sub|mul|div|com)\w*|fucom\w*)$`)

// The registers that instructions write without naming them.
var implicit = map[string][]rsp.Register{
	"mul": {rsp.RAX, rsp.RDX}, "div": {rsp.RAX, rsp.RDX}, "idiv": {rsp.RAX, rsp.RDX},
	"cdqe": {rsp.RAX}, "cwde": {rsp.RAX}, "cbw": {rsp.RAX}, "cqo": {rsp.RDX}, "cdq": {rsp.RDX}, "cwd": {rsp.RDX},
	"cmpxchg": {rsp.RAX}, "leave": {rsp.RBP}, "syscall": {rsp.RAX, rsp.RCX, rsp.R11},
	"rdtsc": {rsp.RAX, rsp.RDX}, "rdtscp": {rsp.RAX, rsp.RDX, rsp.RCX}, "cpuid": {rsp.RAX, rsp.RBX, rsp.RCX, rsp.RDX},
	"movs": {rsp.RSI, rsp.RDI, rsp.RCX}, "stos": {rsp.RDI, rsp.RCX},
}

// destinations returns the operands that the instruction writes.
func (in Instruction) destinations() []Operand {
	switch {
	case len(in.Operands) == 0 || readsOnly.MatchString(in.Mnemonic) || in.isWideMultiply():
		return nil
	case slices.Contains([]string{"xchg", "xadd", "mulx"}, in.Mnemonic):
		return in.Operands[:min(2, len(in.Operands))]
	}
	return in.Operands[:1]
}

func (in Instruction) isWideMultiply() bool { return in.Mnemonic == "imul" && len(in.Operands) == 1 }

func (in *Instruction) guessEffects() {
	in.writes = slices.Clone(in.destinations())
	named := implicit[in.Mnemonic]
	if in.isWideMultiply() {
		named = implicit["mul"]
	}
	for _, register := range named {
		in.writes = append(in.writes, Operand{Location: general(register, 8)})
	}
	if in.Mnemonic == "push" || in.Mnemonic == "call" {
		in.writes = append(in.writes, Operand{Location: Location{Kind: Memory, Size: 8}, Base: int(rsp.RSP), Index: -1, Displacement: 1<<64 - 8})
	}
}
