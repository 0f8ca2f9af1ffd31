// Package compressed reads an archive that may or may not be compressed.
package compressed

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow bounds the memory that an archive can make its reader use. It is what zstd itself accepts by default.
const maxZstdWindow = 128 << 20

// Open undoes gzip or zstd, and passes anything else through.
func Open(r io.Reader) (io.ReadCloser, error) {
	in := bufio.NewReader(r)
	switch magic, _ := in.Peek(4); { // the next read repeats any error
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(in)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(in), nil
}
