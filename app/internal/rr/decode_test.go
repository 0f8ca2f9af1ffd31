package rr_test

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

func decode(t *testing.T, c *rr.Cursor, lines []string) []x86.Instruction {
	t.Helper()
	object := filepath.Join(t.TempDir(), "code.o")
	assembler := exec.Command("as", "-o", object)
	assembler.Stdin = strings.NewReader(".intel_syntax noprefix\n" + strings.Join(lines, "\n") + "\n")
	if said, err := assembler.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	code := must(x86.Decode(must(c.Decode(0x100, must(must(elf.Open(object)).Section(".text").Data())))))
	if len(code) != len(lines) {
		t.Fatalf("%d instructions for %d lines", len(code), len(lines))
	}
	return code
}

func machine() x86.Machine {
	m := x86.Machine{FSBase: 0x9000, Flags: 1 << 6}
	m.Regs[rsp.RAX], m.Regs[rsp.RDI], m.Regs[rsp.RSI], m.Regs[rsp.RBP], m.Regs[rsp.RSP] = 2, 0x2000, 0x3000, 0x7100, 0x7000
	return m
}

// The tests of package x86 give the right sources for instructions that are parsed from text.
func testDecodingAgreesWithText(t *testing.T, r recording) {
	lines := []string{
		"mov QWORD PTR [rbp-0x18],rdi", "mov eax,DWORD PTR [rsi+rax*4+0x8]", "mov rax,QWORD PTR [rip+0x10]", "mov rax,QWORD PTR fs:0x28",
		"movsxd rdx,eax", "cdqe", "xor eax,eax", "vpxor xmm0,xmm1,xmm1", "lock add DWORD PTR [rdi],0x1", "push rbx", "pop r12", "leave",
		"cmove rax,rdx", "cmovne rax,rdx", "cmova rax,rdx", "cmovge rax,rdx", "cmovle rax,rdx", "xchg QWORD PTR [rdi],rdx", "lea rax,[rbp-0x20]", "lea eax,[rdi+0x1]",
		"vmovdqu64 ZMMWORD PTR [rdi+0x40]{k1},zmm17", "movq xmm0,rax", "vpinsrq xmm0,xmm2,rdx,0x1", "pextrd eax,xmm3,0x2", "vpbroadcastb zmm16,esi",
		"rep movs BYTE PTR es:[rdi],BYTE PTR ds:[rsi]", "rep stos QWORD PTR es:[rdi],rax", "pshufd xmm0,xmm3,0xe5", "syscall", "call rax", "movabs rax,0x123456789",
		"cmp QWORD PTR [rdi],0x0", "nop WORD PTR [rax+rax*1+0x0]", "fld TBYTE PTR [rdi]", "ret", "idiv ecx",
	}
	for i, in := range decode(t, r.open(t), lines) {
		parsed := x86.Parse(in.Address, in.Length, lines[i]) //nolint:staticcheck // released programs still call it
		if len(in.Writes(machine())) == 0 != (len(parsed.Writes(machine())) == 0) || in.Masked != parsed.Masked || in.Repeated != parsed.Repeated {
			t.Errorf("%s was decoded as %+v", lines[i], in)
		}
		for _, l := range parsed.Writes(machine()) {
			if l.Kind == x86.General && in.Mnemonic == "stos" && l.Register != int(rsp.RDI) {
				continue
			}
			if in.Written(l, machine()) != l || in.SourceOf(l, machine()) != parsed.SourceOf(l, machine()) {
				t.Errorf("%s writes %+v of %+v, from %+v", lines[i], in.Written(l, machine()), l, in.SourceOf(l, machine()))
			}
		}
	}
}

func testDecodedInputs(t *testing.T, r recording) {
	lines := []string{"or rax,rcx", "idiv DWORD PTR [rdi]", "lea eax,[rdi+rsi*2+1]", "shl eax,cl", "mov eax,DWORD PTR [rsi]", "pop rbx", "jbe .+9", "lock xadd [rdi],eax"}
	inputs := [][]string{{"rax", "rcx"}, {"0x2000", "rax", "rdx"}, {"rdi", "rsi"}, {"rax", "rcx"}, {"0x3000"}, {"0x7000"}, {"constant"}, {"0x2000", "rax"}}
	code := decode(t, r.open(t), lines)
	for i, in := range code {
		var names []string
		for _, input := range in.Inputs() {
			if words := strings.Fields(input.Resolve(machine()).Describe()); input.Kind == x86.Immediate {
				names = append(names, "constant")
			} else {
				names = append(names, words[len(words)-1])
			}
		}
		if !slices.Equal(names, inputs[i]) {
			t.Errorf("%s reads %v, want %v", lines[i], names, inputs[i])
		}
	}
	branch := code[6]
	if target, _ := branch.Target(); branch.Flow != x86.Branch || target != branch.Address+9 || !branch.Taken(1<<6) || branch.Taken(0) || branch.Tests&^code[0].Changes != 0 || branch.Tests == 0 {
		t.Errorf("the branch is %+v", branch)
	}
	if !code[7].Atomic || code[0].Atomic {
		t.Errorf("only the last is atomic: %+v", code)
	}
}
