package rrtrace

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// What rr 5.9 can replay.
const (
	FormatVersion        = 85
	ForwardCompatibility = 3
)

const maxHeaderSize = 1 << 20

// Header is the content of a trace's version file.
type Header struct {
	Digest               string // of the whole file, which holds a random id
	UUID                 string
	BindToCPU            int  // -1 if the recording was not bound to a CPU
	OK                   bool // false if rr ended the recording on a failed assertion
	X8664                bool
	CPUIDFaulting        bool
	Chaos                bool
	ForwardCompatibility int    // the least that a replaying rr must support
	CPU                  string // the brand string of the recording CPU
	Kernel               string
}

// VersionError reports a trace in another format.
type VersionError struct{ Version int }

func (e *VersionError) Error() string {
	return fmt.Sprintf("it has trace format %d, not %d", e.Version, FormatVersion)
}

// ReadHeader reads the version file of the trace in dir.
func ReadHeader(dir string) (Header, error) {
	raw, err := readVersionFile(dir)
	if err != nil {
		return Header{}, &DamagedError{"version", err}
	}
	line, packed, _ := bytes.Cut(raw, []byte("\n"))
	version, err := strconv.Atoi(string(line))
	if err != nil {
		return Header{}, &DamagedError{"version", errMessage}
	}
	if version != FormatVersion {
		return Header{}, &VersionError{version}
	}
	var m message
	if m.read(bufio.NewReader(bytes.NewReader(packed))) != nil {
		return Header{}, &DamagedError{"version", io.ErrUnexpectedEOF}
	}
	r, digest := m.root(), sha256.Sum256(raw)
	return Header{
		Digest:               hex.EncodeToString(digest[:16]),
		UUID:                 hex.EncodeToString(r.pointer(0).data()),
		BindToCPU:            r.int32(0),
		CPUIDFaulting:        r.bit(32),
		OK:                   !r.bit(33),      // stored relative to its default, true
		X8664:                r.enum(18) == 0, // likewise
		Chaos:                r.enum(28) == 1,
		ForwardCompatibility: r.int32(48),
		CPU:                  brand(r.pointer(1).data()),
		Kernel:               string(r.pointer(2).record().pointer(2).data()),
	}, nil
}

func readVersionFile(dir string) ([]byte, error) {
	file, err := OpenFile(dir, "version")
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxHeaderSize))
}

// brand finds the CPU's name in rr's CPUID records: two inputs and four outputs each.
func brand(cpuid []byte) string {
	const recordSize, firstLeaf = 24, 0x80000002
	var name [48]byte
	for raw := range slices.Chunk(cpuid, recordSize) {
		if part := uint32(record{data: raw}.int32(0)) - firstLeaf; part < 3 && len(raw) == recordSize {
			copy(name[part*16:], raw[8:])
		}
	}
	return string(bytes.Trim(name[:], "\x00 "))
}
