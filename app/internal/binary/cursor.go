package binary

import "encoding/binary"

// cursor reads little-endian data. Once it has run past the end it is failed, and gives zeros.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) fail() { c.data, c.failed = nil, true }

func (c *cursor) take(size uint64) []byte {
	if size > uint64(len(c.data)) {
		c.fail()
		return nil
	}
	taken := c.data[:size]
	c.data = c.data[size:]
	return taken
}

// fixed reads a number of up to 8 bytes.
func (c *cursor) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return order.Uint64(word[:])
}

// varying reads an unsigned LEB128 number.
func (c *cursor) varying() uint64 {
	number, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.fail()
		return 0
	}
	c.data = c.data[size:]
	return number
}

// skipVarying passes a LEB128 number, which may be signed or wider than 64 bits.
func (c *cursor) skipVarying() {
	for c.fixed(1)&0x80 != 0 {
	}
}

func (c *cursor) text() []byte {
	text := stringAt(c.data, 0)
	if text == nil {
		c.fail()
	}
	c.take(uint64(len(text)) + 1)
	return text
}

// piece reads a unit or a table, which starts with its length. That also gives the size of its offsets.
func (c *cursor) piece() (body cursor, offsetSize uint64) {
	length, offsetSize := c.fixed(4), uint64(4)
	if length == 0xffffffff {
		length, offsetSize = c.fixed(8), 8
	}
	body.data = c.take(length)
	body.failed = c.failed
	return body, offsetSize
}

// cursorAt starts at an offset in a section.
func cursorAt(data []byte, offset uint64) cursor {
	c := cursor{data: data}
	c.take(offset)
	return c
}
