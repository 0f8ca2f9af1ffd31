// Package rrtrace reads the files of an rr trace, without running rr.
//
// Traces come from other people, so every size is bounded and no link is
// followed. The offsets in this package are those of rr's trace format 85.
package rrtrace

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"syscall"

	"github.com/andybalholm/brotli"
)

// Streams are the compressed files that every trace has.
var Streams = []string{"events", "data", "mmaps", "tasks"}

// RandomMarker is an empty file in a trace whose program got its RDRAND and RDSEED values from softticks.
const RandomMarker = "softticks_random"

const (
	blockHeaderSize = 8
	maxBlockSize    = 16 << 20 // rr writes blocks of at most 1 MiB
)

// DamagedError reports a file of a trace that cannot be read to its end.
type DamagedError struct {
	File string
	Err  error
}

func (e *DamagedError) Error() string {
	if errors.Is(e.Err, io.ErrUnexpectedEOF) {
		return fmt.Sprintf("its %s file is truncated", e.File)
	}
	if errors.Is(e.Err, os.ErrNotExist) {
		return fmt.Sprintf("its %s file is missing", e.File)
	}
	return fmt.Sprintf("its %s file cannot be read (%v)", e.File, e.Err)
}

func (e *DamagedError) Unwrap() error { return e.Err }

// OpenFile opens one regular file of the trace in dir.
func OpenFile(dir, name string) (*os.File, error) {
	// Without O_NONBLOCK, a named pipe in the file's place would block for ever.
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, errors.New("it is not a regular file")
	}
	return file, nil
}

// blocks decompresses a stream, which is a series of Brotli blocks.
type blocks struct {
	file    *os.File
	next    int64 // the offset of the next block
	left    int64 // the bytes that the current block has yet to give
	decoder brotli.Reader
}

// advance moves to the next block and returns its compressed bytes.
func (b *blocks) advance() (*io.SectionReader, error) {
	var header [blockHeaderSize]byte
	if n, err := b.file.ReadAt(header[:], b.next); errors.Is(err, io.EOF) && n > 0 {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	compressed, plain := int64(binary.LittleEndian.Uint32(header[:])), int64(binary.LittleEndian.Uint32(header[4:]))
	if compressed == 0 || compressed > maxBlockSize || plain > maxBlockSize {
		return nil, errors.New("a block has an impossible size")
	}
	section := io.NewSectionReader(b.file, b.next+blockHeaderSize, compressed)
	b.next, b.left = b.next+blockHeaderSize+compressed, plain
	return section, nil
}

// begin starts to decompress the next block.
func (b *blocks) begin() error {
	section, err := b.advance()
	if err != nil {
		return err
	}
	return b.decoder.Reset(section)
}

func (b *blocks) Read(into []byte) (int, error) {
	for b.left == 0 {
		if err := b.begin(); err != nil {
			return 0, err
		}
	}
	n, err := b.decoder.Read(into[:min(int64(len(into)), b.left)])
	if b.left -= int64(n); b.left == 0 {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// CheckStreams finds a missing or truncated stream without decompressing anything.
func CheckStreams(dir string) error {
	for _, name := range Streams {
		if err := checkStream(dir, name); err != nil {
			return &DamagedError{name, err}
		}
	}
	return nil
}

func checkStream(dir, name string) error {
	file, err := OpenFile(dir, name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	stream := blocks{file: file}
	for err == nil {
		_, err = stream.advance()
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if size, err := file.Seek(0, io.SeekEnd); err != nil || size == 0 || size != stream.next {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// records yields each message of a stream as decode sees it, and stops after an error.
func records[T any](dir, name string, decode func(number int64, r record) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		file, err := OpenFile(dir, name)
		if err != nil {
			yield(none, &DamagedError{name, err})
			return
		}
		defer func() { _ = file.Close() }()
		in := bufio.NewReaderSize(&blocks{file: file}, 64<<10)
		var m message
		for number := int64(1); ; number++ {
			if err := m.read(in); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(none, &DamagedError{name, err})
				}
				return
			}
			if !yield(decode(number, m.root()), nil) {
				return
			}
		}
	}
}
