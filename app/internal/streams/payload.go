package streams

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// Reader reads a process's memory, as much as is mapped.
type Reader func(address uint64, size int) ([]byte, error)

// Payload is the memory that one system call read into or wrote from, in order.
type Payload []timeline.Range

// PayloadOf needs the memory as it was when the call returned. The result is empty for a call that moves no bytes of memory.
func PayloadOf(call rrtrace.Frame, read Reader) (payload Payload, err error) {
	const vectorsInMessage, mostVectors = 16, 1024
	address, count, left := call.Regs.Args[1], call.Regs.Args[2], uint64(max(call.Regs.Result, 0))
	switch call.Syscall {
	case unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_RECVFROM, unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_SENDTO:
		return Payload{{Start: address, End: address + min(count, left)}}, nil
	case unix.SYS_RECVMSG, unix.SYS_SENDMSG:
		header, err := read(address+vectorsInMessage, 16)
		if len(header) < 16 {
			return nil, err
		}
		address, count = binary.LittleEndian.Uint64(header), binary.LittleEndian.Uint64(header[8:])
	default:
		if !Reads(call.Syscall) && !writes(call.Syscall) && call.Syscall != unix.SYS_VMSPLICE {
			return nil, nil
		}
	}
	vectors, err := read(address, 16*int(min(count, mostVectors)))
	for vector := range slices.Chunk(vectors[:len(vectors)&^15], 16) {
		start, size := binary.LittleEndian.Uint64(vector), min(binary.LittleEndian.Uint64(vector[8:]), left)
		payload, left = append(payload, timeline.Range{Start: start, End: start + size}), left-size
	}
	return payload, err
}

// Size returns the number of bytes.
func (p Payload) Size() (size int64) {
	for _, r := range p {
		size += int64(r.End - r.Start)
	}
	return size
}

// OffsetOf returns how many bytes come before the one at an address.
func (p Payload) OffsetOf(address uint64) (offset int64, found bool) {
	for i, r := range p {
		if r.Holds(address) {
			return p[:i].Size() + int64(address-r.Start), true
		}
	}
	return 0, false
}

// Find returns the address of some bytes, if they lie together.
func (p Payload) Find(offset int64, size int) (address uint64, found bool) {
	for _, r := range p {
		if length := int64(r.End - r.Start); offset >= length {
			offset -= length
		} else {
			return r.Start + uint64(offset), offset >= 0 && offset+int64(size) <= length
		}
	}
	return 0, false
}

// Bytes returns those from one offset up to another, or to the end.
func (p Payload) Bytes(from, until int64, read Reader) (all []byte, err error) {
	for _, r := range p {
		length := int64(r.End - r.Start)
		if start, end := max(from, 0), min(until, length); start < end {
			raw, err := read(r.Start+uint64(start), int(end-start))
			if all = append(all, raw...); err != nil {
				return nil, err
			}
		}
		from, until = from-length, until-length
	}
	return all, nil
}
