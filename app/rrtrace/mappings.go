package rrtrace

import (
	"iter"
	"strings"
	"syscall"
)

// Mapping is one mapping of memory, made by mmap or by an exec.
type Mapping struct {
	Event      int64
	Start, End uint64
	Offset     int64
	Executable bool
	Writable   bool
	Shared     bool   // a write shows in every other shared mapping of the same device and inode
	Path       string // of the mapped file during the recording

	Device, Inode uint64

	// File is where a replay reads the contents: a name in the trace or, if the
	// trace is not packed, an absolute path. It is empty if they are not in a file.
	File     string
	Size     int64 // of the whole file
	Modified int64 // its mtime in seconds; 0 once packed
}

// Mappings yields the mappings of the trace in dir, in order.
func Mappings(dir string) iter.Seq2[Mapping, error] {
	const fromFile = 2
	return records(dir, "mmaps", func(_ int64, r record) Mapping {
		mapping := Mapping{
			Event: r.int64(0), Start: r.uint64(8), End: r.uint64(16), Offset: r.int64(48),
			Executable: r.int32(40)&syscall.PROT_EXEC != 0,
			Writable:   r.int32(40)&syscall.PROT_WRITE != 0,
			Shared:     r.int32(44)&syscall.MAP_SHARED != 0,
			Device:     r.uint64(24), Inode: r.uint64(32),
			Path: strings.TrimSuffix(string(r.pointer(0).data()), " (deleted)"),
			Size: r.int64(72), Modified: r.int64(80),
		}
		if r.enum(68) == fromFile {
			mapping.File = string(r.pointer(1).data())
		}
		return mapping
	})
}
