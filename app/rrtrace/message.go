package rrtrace

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"
)

// This file reads the little of Cap'n Proto that rr writes: packed messages of
// structs, byte strings and lists. It reuses one buffer, because a trace has
// millions of messages. A field that is absent or out of bounds reads as zero.

const (
	word            = 8
	maxSegments     = 512
	maxMessageWords = 64 << 20 / word // rr's own reader has the same limit
)

var errMessage = errors.New("a record is malformed")

// message is the latest message of a packed stream.
type message struct {
	buffer   []byte
	segments [][]byte
}

// read replaces the message with the next one. It returns io.EOF only between messages.
func (m *message) read(in *bufio.Reader) error {
	if _, err := in.Peek(1); err != nil {
		return err
	}
	m.buffer, m.segments = m.buffer[:0], m.segments[:0]
	if err := m.unpack(in, 1); err != nil {
		return err
	}
	count := int(binary.LittleEndian.Uint32(m.buffer)) + 1
	if count > maxSegments {
		return errMessage
	}
	tableWords := count/2 + 1
	if err := m.unpack(in, tableWords); err != nil {
		return err
	}
	size := func(segment int) int { return int(binary.LittleEndian.Uint32(m.buffer[4+4*segment:])) }
	total := tableWords
	for segment := range count {
		total += size(segment)
	}
	if total > maxMessageWords {
		return errMessage
	}
	if err := m.unpack(in, total); err != nil {
		return err
	}
	at := tableWords
	for segment := range count {
		m.segments = append(m.segments, m.buffer[at*word:(at+size(segment))*word])
		at += size(segment)
	}
	return nil
}

// unpack extends the buffer to at least the given number of words.
func (m *message) unpack(in *bufio.Reader, words int) error {
	for len(m.buffer) < words*word {
		if err := m.unpackRun(in); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
	}
	return nil
}

// unpackRun decodes one word, whose tag says which bytes are not zero, and the
// run of words that follows a word of all zeros or of none.
func (m *message) unpackRun(in *bufio.Reader) error {
	tag, err := in.ReadByte()
	if err != nil {
		return err
	}
	var bytes [word]byte
	for i := 0; tag>>i != 0; i++ {
		if tag>>i&1 == 0 {
			continue
		}
		if bytes[i], err = in.ReadByte(); err != nil {
			return err
		}
	}
	m.buffer = append(m.buffer, bytes[:]...)
	if tag != 0 && tag != 0xff {
		return nil
	}
	count, err := in.ReadByte()
	if err != nil {
		return err
	}
	start, size := len(m.buffer), int(count)*word
	m.buffer = slices.Grow(m.buffer, size)[:start+size]
	if tag == 0 {
		clear(m.buffer[start:])
		return nil
	}
	_, err = io.ReadFull(in, m.buffer[start:])
	return err
}

// place is a word of a message.
type place struct {
	in             *message
	segment, index int
}

func (p place) plus(words int) place { return place{p.in, p.segment, p.index + words} }

// bytes returns size bytes from here, or nil if the segment does not hold them.
func (p place) bytes(size int) []byte {
	if p.in == nil || p.segment >= len(p.in.segments) || p.index < 0 || p.index*word+size > len(p.in.segments[p.segment]) {
		return nil
	}
	return p.in.segments[p.segment][p.index*word:][:size]
}

func (p place) value() uint64 {
	if raw := p.bytes(word); raw != nil {
		return binary.LittleEndian.Uint64(raw)
	}
	return 0
}

// The kinds of pointer, and the sizes of a list's elements.
const (
	structPointer, listPointer, farPointer   = 0, 1, 2
	byteElements, int32Elements, ptrElements = 2, 4, 6
	structElements                           = 7
)

// follow reads the pointer here. It returns where the object is and the word that describes it.
func (p place) follow() (object place, shape uint64) {
	far := func(pointer uint64) place { return place{p.in, int(pointer >> 32), int(uint32(pointer) >> 3)} }
	pointer := p.value()
	if pointer&3 == farPointer {
		p = far(pointer)
		if twoSteps := pointer&4 != 0; twoSteps {
			return far(p.value()), p.plus(1).value()
		}
		pointer = p.value()
	}
	return p.plus(1 + int(int32(pointer)>>2)), pointer
}

// record is a struct: plain fields, addressed by byte offset, and then pointers.
type record struct {
	data     []byte
	pointers place
	count    int
}

func (m *message) root() record { return place{in: m}.record() }

func (p place) record() record {
	object, shape := p.follow()
	if shape&3 != structPointer {
		return record{}
	}
	words := int(uint16(shape >> 32))
	return record{object.bytes(words * word), object.plus(words), int(shape >> 48)}
}

func (r record) pointer(index int) place {
	if index >= r.count {
		return place{}
	}
	return r.pointers.plus(index)
}

func (r record) field(offset, size int) []byte {
	if offset+size > len(r.data) {
		return make([]byte, word)
	}
	return r.data[offset:]
}

func (r record) bit(index int) bool  { return r.field(index/8, 1)[0]>>(index%8)&1 != 0 }
func (r record) enum(offset int) int { return int(binary.LittleEndian.Uint16(r.field(offset, 2))) }
func (r record) int32(offset int) int {
	return int(int32(binary.LittleEndian.Uint32(r.field(offset, 4))))
}
func (r record) int64(offset int) int64   { return int64(r.uint64(offset)) }
func (r record) uint64(offset int) uint64 { return binary.LittleEndian.Uint64(r.field(offset, 8)) }

// list returns the start and length of the list here, if its elements are of this kind and size.
func (p place) list(elements uint64, size int) (start place, length int) {
	start, shape := p.follow()
	length = int(shape >> 35)
	if shape&3 != listPointer || shape>>32&7 != elements || start.bytes(length*size) == nil {
		return place{}, 0
	}
	return start, length
}

// data returns the byte string here. It is valid until the next message is read.
func (p place) data() []byte {
	start, length := p.list(byteElements, 1)
	return start.bytes(length)
}

func (p place) int32s() (values []int) {
	start, length := p.list(int32Elements, 4)
	for raw := range slices.Chunk(start.bytes(length*4), 4) {
		values = append(values, int(int32(binary.LittleEndian.Uint32(raw))))
	}
	return values
}

// records yields the list of structs here. Its first word holds their number and their shape.
func (p place) records() iter.Seq[record] {
	return func(yield func(record) bool) {
		start, room := p.list(structElements, word)
		tag := start.value()
		words, pointers := int(uint16(tag>>32)), int(tag>>48)
		for i := range min(int(uint32(tag)>>2), room/max(words+pointers, 1)) {
			object := start.plus(1 + i*(words+pointers))
			if !yield(record{object.bytes(words * word), object.plus(words), pointers}) {
				return
			}
		}
	}
}

func (p place) strings() (values []string) {
	start, length := p.list(ptrElements, word)
	room := length * word
	for i := range length {
		text := start.plus(i).data()
		// Pointers that all share one string would otherwise multiply it without bound.
		if room += len(text); room > len(p.in.buffer) {
			break
		}
		values = append(values, string(text))
	}
	return values
}
