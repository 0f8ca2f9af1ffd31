package traces

import (
	"debug/elf"
	"io"
	"slices"
	"strings"
)

// elfNames returns a file's SONAME and the path of its loader. Either may be empty.
func elfNames(file io.ReaderAt) (soname, interpreter string) {
	defer func() { _ = recover() }() // debug/elf may panic on a hostile file, which then gets no aliases
	binary, err := elf.NewFile(file)
	if err != nil {
		return "", ""
	}
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP {
			text, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			interpreter = strings.TrimRight(string(text), "\x00")
		}
	}
	const maxTableSize = 64 << 20
	oversized := func(s *elf.Section) bool {
		return (s.Type == elf.SHT_DYNAMIC || s.Type == elf.SHT_STRTAB) && s.Size > maxTableSize
	}
	if slices.ContainsFunc(binary.Sections, oversized) {
		return "", interpreter
	}
	if names, _ := binary.DynString(elf.DT_SONAME); len(names) > 0 {
		soname = names[0]
	}
	return soname, interpreter
}
