// Package binary reads what programs and libraries say about themselves: their names, their
// separate debug files and their sources.
//
// The files are untrusted. debug/elf and debug/dwarf allocate by the counts that a file claims,
// and Go cannot recover from running out of memory, so the few tables that are needed are read here.
package binary

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

const (
	maxInflated   = 512 << 20 // the compressed sections of one file, together
	maxZstdWindow = 128 << 20
	maxString     = 4096
)

// ErrNotELF is the error for any file but a 64-bit little-endian ELF file.
var ErrNotELF = errors.New("it is not a 64-bit ELF file")

// ErrTooLarge is the error for debug info that is past a limit.
var ErrTooLarge = errors.New("its debug info is too large")

var errDamaged = errors.New("its debug info is damaged")

var order = binary.LittleEndian

// image is an ELF file in memory.
type image struct {
	data     []byte
	segments []elf.Prog64
	sections []section
	inflated uint64
	err      error // the first failure to read a section
}

type section struct {
	elf.Section64
	name []byte
}

// withImage maps a file for the length of a call, so that only the pages that are used are read.
func withImage(file *os.File, use func(*image) error) (err error) {
	info, err := file.Stat()
	if err != nil {
		return err
	} else if info.Size() < int64(binary.Size(elf.Header64{})) {
		return ErrNotELF
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(data) }()
	// A file that is truncated meanwhile faults.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	m, err := parseImage(data)
	if err != nil {
		return err
	}
	return use(m)
}

func parseImage(data []byte) (*image, error) {
	var header elf.Header64
	if _, err := binary.Decode(data, order, &header); err != nil || !bytes.HasPrefix(data, []byte(elf.ELFMAG+"\x02\x01")) {
		return nil, ErrNotELF
	}
	m := &image{data: data, segments: table[elf.Prog64](data, header.Phoff, header.Phnum)}
	headers := table[elf.Section64](data, header.Shoff, header.Shnum)
	if int(header.Shstrndx) < len(headers) {
		names := slice(data, headers[header.Shstrndx].Off, headers[header.Shstrndx].Size)
		for _, h := range headers {
			m.sections = append(m.sections, section{h, stringAt(names, uint64(h.Name))})
		}
	}
	return m, nil
}

// table returns nothing for a table that is not within the data.
func table[Row any](data []byte, offset uint64, count uint16) []Row {
	rows := make([]Row, count)
	if _, err := binary.Decode(data[min(offset, uint64(len(data))):], order, rows); err != nil {
		return nil
	}
	return rows
}

// slice returns nil for a range that is not within the data.
func slice(data []byte, offset, size uint64) []byte {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset {
		return nil
	}
	return data[offset : offset+size]
}

// stringAt returns nil for a string that does not end in time.
func stringAt(data []byte, offset uint64) []byte {
	data = data[min(offset, uint64(len(data))):]
	if end := bytes.IndexByte(data[:min(len(data), maxString)], 0); end >= 0 {
		return data[:end]
	}
	return nil
}

// named returns the sections of a name, and those that have it in the older compressed form.
func (m *image) named(name string) (found []section) {
	older := strings.Replace(name, ".debug_", ".zdebug_", 1)
	for _, s := range m.sections {
		if (string(s.name) == name || string(s.name) == older) && elf.SectionType(s.Type) != elf.SHT_NOBITS && s.Size > 0 {
			found = append(found, s)
		}
	}
	return found
}

// section returns the contents of the first section of a name, or nil.
func (m *image) section(name string) []byte {
	if found := m.named(name); len(found) > 0 {
		return m.contents(found[0])
	}
	return nil
}

// plainSection is section for one that no linker compresses.
func (m *image) plainSection(name string) []byte {
	if found := m.named(name); len(found) > 0 {
		return slice(m.data, found[0].Off, found[0].Size)
	}
	return nil
}

func (m *image) contents(s section) (data []byte) {
	c := cursor{data: slice(m.data, s.Off, s.Size)}
	var err error
	switch {
	case elf.SectionFlag(s.Flags)&elf.SHF_COMPRESSED != 0:
		kind, _, size, _ := c.fixed(4), c.fixed(4), c.fixed(8), c.fixed(8)
		data, err = m.inflate(elf.CompressionType(kind), c.data, size)
	case bytes.HasPrefix(s.name, []byte(".zdebug_")) && len(c.data) >= 12:
		data, err = m.inflate(elf.COMPRESS_ZLIB, c.data[12:], binary.BigEndian.Uint64(c.data[4:]))
	case c.data == nil:
		err = errDamaged
	default:
		return c.data
	}
	if m.err == nil {
		m.err = err
	}
	return data
}

func (m *image) inflate(kind elf.CompressionType, packed []byte, size uint64) (data []byte, err error) {
	if size > maxInflated-m.inflated {
		return nil, ErrTooLarge
	}
	m.inflated += size
	var stream io.ReadCloser
	if kind == elf.COMPRESS_ZSTD {
		decoder, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		stream = decoder.IOReadCloser()
	} else if stream, err = zlib.NewReader(bytes.NewReader(packed)); err != nil {
		return nil, errDamaged
	}
	defer func() { _ = stream.Close() }()
	data = make([]byte, size)
	if _, err := io.ReadFull(stream, data); err != nil {
		return nil, errDamaged
	}
	return data, nil
}
