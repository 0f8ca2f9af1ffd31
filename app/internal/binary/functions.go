package binary

import (
	"debug/elf"
	"os"
)

// maxResolver bounds the code that is searched for the versions of an indirect function.
const maxResolver = 4096

// Function is the code of one symbol.
type Function struct {
	Name         string
	Offset, Size uint64 // in the file
	Exported     bool
}

// Functions visits the functions in a file's symbol tables. One that is in both comes twice. An indirect
// function, such as glibc's memcpy, comes once for each version that its resolver can choose, with no size.
func Functions(file *os.File, visit func(Function)) error {
	return withImage(file, func(m *image) error {
		m.functions(m.plainSection(".symtab"), m.plainSection(".strtab"), false, visit)
		m.functions(m.plainSection(".dynsym"), m.plainSection(".dynstr"), true, visit)
		return nil
	})
}

// IsGo reports whether the Go toolchain linked a file.
func IsGo(file *os.File) (isGo bool, err error) {
	err = withImage(file, func(m *image) error {
		isGo = len(m.named(".go.buildinfo")) > 0
		return nil
	})
	return isGo, err
}

func (m *image) functions(symbols, names []byte, exported bool, visit func(Function)) {
	for c := (cursor{data: symbols}); len(c.data) >= elf.Sym64Size; {
		name, info, _, section, address, size := c.fixed(4), c.fixed(1), c.fixed(1), c.fixed(2), c.fixed(8), c.fixed(8)
		kind := elf.ST_TYPE(uint8(info))
		offset, isCode := m.codeOffset(address)
		if !isCode || section == uint64(elf.SHN_UNDEF) || (kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC) {
			continue
		}
		f := Function{Name: string(stringAt(names, name)), Offset: offset, Size: size, Exported: exported}
		if kind == elf.STT_FUNC {
			visit(f)
			continue
		}
		for _, version := range addressesTaken(slice(m.data, offset, min(size, maxResolver)), address) {
			if f.Offset, isCode = m.codeOffset(version); isCode {
				f.Size = 0
				visit(f)
			}
		}
	}
}

func (m *image) codeOffset(address uint64) (uint64, bool) {
	for _, s := range m.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_X != 0 && address-s.Vaddr < s.Filesz {
			return address - s.Vaddr + s.Off, true
		}
	}
	return 0, false
}

// addressesTaken returns the target of each `lea reg, [rip+...]` in some code.
func addressesTaken(code []byte, address uint64) (targets []uint64) {
	const length = 7
	for at := 0; at+length <= len(code); at++ {
		if code[at]&^4 == 0x48 && code[at+1] == 0x8d && code[at+2]&0xc7 == 5 {
			targets = append(targets, address+uint64(at+length)+uint64(int32(order.Uint32(code[at+3:]))))
		}
	}
	return targets
}
