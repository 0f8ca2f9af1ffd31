// Package rsp speaks gdb's remote serial protocol to rr, with rr's extensions and quirks.
package rsp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// rr sends a whole memory read as one packet, and gdb asks for up to a megabyte in hex.
const maxPacket = 4 << 20

// Break is what Read returns for the interrupt byte, which is not framed.
const Break = "\x03"

// Conn frames packets on a reliable stream, so it never checks a checksum or resends.
type Conn struct {
	stream io.ReadWriter
	reader *bufio.Reader
}

// NewConn wraps a stream.
func NewConn(stream io.ReadWriter) *Conn {
	return &Conn{stream: stream, reader: bufio.NewReaderSize(stream, 16<<10)}
}

// Read returns the next packet's payload, skipping acknowledgements.
func (c *Conn) Read() (string, error) {
	for {
		b, err := c.reader.ReadByte()
		switch {
		case err != nil:
			return "", err
		case b == Break[0]:
			return Break, nil
		case b == '$':
			return c.payload()
		}
	}
}

func (c *Conn) payload() (string, error) {
	var whole []byte
	chunk, err := c.reader.ReadSlice('#')
	for ; errors.Is(err, bufio.ErrBufferFull) && len(whole) < maxPacket; chunk, err = c.reader.ReadSlice('#') {
		whole = append(whole, chunk...)
	}
	if err != nil {
		return "", err
	}
	if whole != nil {
		chunk = append(whole, chunk...)
	}
	payload := string(chunk[:len(chunk)-1])
	_, err = c.reader.Discard(2)
	return payload, err
}

// Write sends packets in one write, which costs the other side one wake-up.
func (c *Conn) Write(packets ...string) error {
	var out []byte
	for _, packet := range packets {
		out = appendPacket(out, packet)
	}
	_, err := c.stream.Write(out)
	return err
}

func appendPacket(out []byte, packet string) []byte {
	var sum byte
	for i := range len(packet) {
		sum += packet[i]
	}
	return fmt.Appendf(out, "$%s#%02x", packet, sum)
}

// WriteRaw sends bytes with no frame: an acknowledgement or Break.
func (c *Conn) WriteRaw(text string) error {
	_, err := io.WriteString(c.stream, text)
	return err
}

func unescape(binary string) []byte {
	out := make([]byte, 0, len(binary))
	for i := 0; i < len(binary); i++ {
		if binary[i] == '}' && i+1 < len(binary) {
			i++
			out = append(out, binary[i]^0x20)
		} else {
			out = append(out, binary[i])
		}
	}
	return out
}
