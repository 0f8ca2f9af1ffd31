package traces

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rrscope/rrscope/app/rrtrace"
)

// PreloadLibrary is rr's library in every recorded program. It holds the system call buffer.
const PreloadLibrary = "librrpreload.so"

// SyscallHooks returns where the system call buffer takes over a call, with its registers
// still as the kernel would get them. Each address is under the event that mapped it.
func (t *Trace) SyscallHooks() (map[int64]uint64, error) {
	hooks, offsets := map[int64]uint64{}, map[string]uint64{}
	for mapping, err := range rrtrace.Mappings(t.Path) {
		if err != nil {
			return nil, t.unreadable(err)
		}
		if !mapping.Executable || filepath.Base(mapping.Path) != PreloadLibrary {
			continue
		}
		if _, known := offsets[mapping.File]; !known {
			if offsets[mapping.File], err = t.offsetOf(mapping.File, "_syscall_hook_trampoline"); err != nil {
				return nil, fmt.Errorf("cannot find rr's system call buffer in %s: %w", PreloadLibrary, err)
			}
		}
		hooks[mapping.Event] = mapping.Start + offsets[mapping.File] - uint64(mapping.Offset)
	}
	return hooks, nil
}

// offsetOf returns where a function lies in a mapped file.
func (t *Trace) offsetOf(name, function string) (uint64, error) {
	file, err := t.openMapped(name)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	library, err := elf.NewFile(file)
	if err != nil {
		return 0, err
	}
	symbols, err := library.Symbols()
	if err != nil {
		return 0, err
	}
	at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function && int(s.Section) < len(library.Sections) })
	if at < 0 {
		return 0, elf.ErrNoSymbols
	}
	section := library.Sections[symbols[at].Section]
	return symbols[at].Value - section.Addr + section.Offset, nil
}
