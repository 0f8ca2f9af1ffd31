package x86

import (
	"testing"

	"github.com/rrscope/rrscope/app/rsp"
)

func memory(address uint64, size int) Location {
	return Location{Kind: Memory, Start: address, Size: size}
}

func part(name string, offset uint64, size int) Location {
	location, _ := Register(name)
	location.Start, location.Size = offset, size
	return location
}

func machine() Machine {
	m := Machine{FSBase: 0x9000, Flags: 1 << 6}
	m.Regs[rsp.RAX], m.Regs[rsp.RDI], m.Regs[rsp.RSI], m.Regs[rsp.RBP], m.Regs[rsp.RSP] = 2, 0x2000, 0x3000, 0x7100, 0x7000
	return m
}

func TestWhereWrittenBytesComeFrom(t *testing.T) {
	copied := func(from Location) Source { return Source{How: Copied, From: from} }
	for text, c := range map[string]struct {
		bytes Location
		want  Source
	}{
		"mov    QWORD PTR [rbp-0x18],rdi":                    {memory(0x70ec, 4), copied(part("rdi", 4, 4))},
		"mov    QWORD PTR [rdi],0x0":                         {memory(0x2000, 8), Source{How: Constant}},
		"mov    eax,DWORD PTR [rsi+rax*4+0x8]":               {part("rax", 0, 8), copied(memory(0x3010, 4))},
		"mov    rax,QWORD PTR [rip+0x10]   # 0x117 <a<b,c>>": {part("rax", 0, 8), copied(memory(0x117, 8))},
		"mov    rax,QWORD PTR fs:0x28":                       {part("rax", 0, 8), copied(memory(0x9028, 8))},
		"mov    eax,edi":                                     {part("rax", 4, 4), Source{How: Constant}},
		"movsxd rdx,eax":                                     {part("rdx", 0, 8), copied(part("rax", 0, 4))},
		"cdqe":                                               {part("rax", 0, 8), copied(part("rax", 0, 4))},
		"xor    eax,eax":                                     {part("rax", 0, 8), Source{How: Constant}},
		"xor    eax,edx":                                     {part("rax", 0, 4), Source{How: Computed}},
		"vpxor  xmm0,xmm1,xmm1":                              {part("xmm0", 8, 8), Source{How: Constant}},
		"lock add DWORD PTR [rdi],0x1":                       {memory(0x2000, 4), Source{How: Computed}},
		"idiv   ecx":                                         {part("rdx", 0, 4), Source{How: Computed}},
		"push   rbx":                                         {memory(0x6ff8, 8), copied(part("rbx", 0, 8))},
		"pop    r12":                                         {part("r12", 0, 8), copied(memory(0x7000, 8))},
		"cmove  rax,rdx":                                     {part("rax", 0, 8), copied(part("rdx", 0, 8))},
		"cmovne rax,rdx":                                     {part("rax", 0, 8), copied(part("rax", 0, 8))},
		"xchg   QWORD PTR [rdi],rdx":                         {part("rdx", 0, 8), copied(memory(0x2000, 8))},
		"lea    rax,[rbp-0x20]":                              {part("rax", 0, 8), Source{How: AddressOf}},
		"lea    eax,[rdi+0x1]":                               {part("rax", 0, 4), Source{How: Computed}},
		"vmovdqu64 ZMMWORD PTR [rdi+0x40]{k1},zmm17":         {memory(0x2060, 8), copied(part("xmm17", 32, 8))},
		"movq   xmm0,rax":                                    {part("xmm0", 8, 8), Source{How: Constant}},
		"movsd  xmm0,xmm1":                                   {part("xmm0", 8, 8), copied(part("xmm0", 8, 8))},
		"movhps xmm0,QWORD PTR [rsi]":                        {part("xmm0", 8, 8), copied(memory(0x3000, 8))},
		"punpcklqdq xmm0,xmm1":                               {part("xmm0", 8, 4), copied(part("xmm1", 0, 4))},
		"vpinsrq xmm0,xmm2,rdx,0x1":                          {part("xmm0", 0, 8), copied(part("xmm2", 0, 8))},
		"pextrd eax,xmm3,0x2":                                {part("rax", 0, 4), copied(part("xmm3", 8, 4))},
		"vpbroadcastb zmm16,esi":                             {part("xmm16", 24, 8), copied(part("rsi", 0, 1))},
		"rep movs BYTE PTR es:[rdi],BYTE PTR ds:[rsi]":       {memory(0x2000, 1), copied(memory(0x3000, 1))},
		"rep stos QWORD PTR es:[rdi],rax":                    {memory(0x2004, 4), copied(part("rax", 4, 4))},
		"cvtss2sd xmm0,xmm1":                                 {part("xmm0", 0, 8), Source{Converted, part("xmm1", 0, 4), true}},
		"vcvtsi2sd xmm0,xmm2,DWORD PTR [rdi]":                {part("xmm0", 0, 8), Source{Converted, memory(0x2000, 4), false}},
		"unpckhpd xmm1,xmm2":                                 {part("xmm1", 0, 8), copied(part("xmm1", 8, 8))},
		"movhlps xmm1,xmm2":                                  {part("xmm1", 0, 8), copied(part("xmm2", 8, 8))},
		"shufpd xmm1,xmm0,0x1":                               {part("xmm1", 8, 8), copied(part("xmm0", 0, 8))},
		"punpckldq xmm0,xmm3":                                {part("xmm0", 4, 4), copied(part("xmm3", 0, 4))},
		"pshufd xmm0,xmm3,0xe5":                              {part("xmm0", 0, 4), copied(part("xmm3", 4, 4))},
		"vshufps xmm0,xmm1,xmm2,0x4e":                        {part("xmm0", 12, 4), copied(part("xmm2", 4, 4))},
		"syscall":                                            {part("rax", 0, 8), Source{How: FromKernel}},
	} {
		in := Parse(0x100, 7, text)
		if written := in.Written(c.bytes, machine()); written != c.bytes {
			t.Errorf("%s writes %+v of %+v", text, written, c.bytes)
		}
		if got := in.SourceOf(c.bytes, machine()); got != c.want {
			t.Errorf("%s: got %+v, want %+v", text, got, c.want)
		}
	}
}

func TestReadsAreNotWrites(t *testing.T) {
	for _, text := range []string{
		"cmp    QWORD PTR [rdi],0x0", "test   rax,rax", "ucomisd xmm0,QWORD PTR [rdi]", "repz ret", "notrack jmp QWORD PTR [rdi]",
		"data16 cs nop WORD PTR [rax+rax*1+0x0]", "fld    TBYTE PTR [rdi]", "(bad)",
	} {
		if in := Parse(0, 3, text); in.WritesMemory() || len(in.Writes(machine())) > 0 {
			t.Errorf("%s writes %+v", text, in.Writes(machine()))
		}
	}
}
