package traces

import (
	"debug/elf"

	"github.com/rrscope/rrscope/app/rrtrace"
)

// ChooserAmong returns the address of the code that chooses a function for the processor, if one of some
// mapped libraries defines it that way, as libc does memcpy. Otherwise it returns 0.
func (t *Trace) ChooserAmong(libraries []rrtrace.Mapping, function string) uint64 {
	for _, mapping := range libraries {
		offset := t.chooserOffset(mapping.File, function)
		if address := mapping.Start + offset - uint64(mapping.Offset); offset != 0 && mapping.Start <= address && address < mapping.End {
			return address
		}
	}
	return 0
}

// chooserOffset is 0 for a file that is no library.
func (t *Trace) chooserOffset(name, function string) uint64 {
	file, err := t.openMapped(name)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }()
	library, err := elf.NewFile(file)
	if err != nil {
		return 0
	}
	symbols, _ := library.DynamicSymbols()
	for _, s := range symbols {
		if s.Name == function && elf.ST_TYPE(s.Info) == elf.STT_GNU_IFUNC && s.Section != elf.SHN_UNDEF && int(s.Section) < len(library.Sections) {
			return s.Value - library.Sections[s.Section].Addr + library.Sections[s.Section].Offset
		}
	}
	return 0
}
