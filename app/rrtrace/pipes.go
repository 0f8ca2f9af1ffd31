package rrtrace

import (
	"encoding/binary"
	"io"
	"iter"

	"golang.org/x/sys/unix"
)

// Pipe is the making of a pipe.
type Pipe struct {
	Event       int64
	Read, Write int // its descriptors
}

// Pipes yields the pipes of the trace in dir, in order. The kernel returns their descriptors in memory, which is in the data stream.
func Pipes(dir string) iter.Seq2[Pipe, error] { return pairs(dir, false) }

// Pairs is Pipes with the pairs of sockets too.
func Pairs(dir string) iter.Seq2[Pipe, error] { return pairs(dir, true) }

func pairs(dir string, sockets bool) iter.Seq2[Pipe, error] {
	return func(yield func(Pipe, error) bool) {
		file, err := OpenFile(dir, "data")
		if err != nil {
			yield(Pipe{}, &DamagedError{"data", err})
			return
		}
		defer func() { _ = file.Close() }()
		data, unread := &blocks{file: file}, int64(0)
		for writes, err := range records(dir, "events", decodePipeWrites) {
			if err != nil {
				yield(Pipe{}, err)
				return
			}
			if unread += writes.before; !writes.isPipe {
				continue
			}
			var ends [2]int32
			if _, err = io.CopyN(io.Discard, data, unread); err == nil {
				err = binary.Read(data, binary.LittleEndian, &ends)
			}
			if err != nil {
				yield(Pipe{}, &DamagedError{"data", err})
				return
			}
			if unread = writes.after; (sockets || !writes.ofSockets) && !yield(Pipe{writes.event, int(ends[0]), int(ends[1])}, nil) {
				return
			}
		}
	}
}

// pipeWrites is a frame's share of the data stream: the bytes before a pipe's descriptors, or all of them, and those after.
type pipeWrites struct {
	event         int64
	isPipe        bool
	ofSockets     bool
	before, after int64
}

func decodePipeWrites(event int64, r record) pipeWrites {
	frame, found := decodeFrame(event, r), pipeWrites{event: event}
	descriptors := frame.Regs.Args[0]
	if found.ofSockets = frame.Syscall == unix.SYS_SOCKETPAIR; found.ofSockets {
		descriptors = frame.Regs.Args[3]
	}
	makesPipe := frame.Kind == Syscall && frame.State == Exiting && frame.HasRegs && frame.Regs.Result == 0 &&
		(frame.Syscall == unix.SYS_PIPE || frame.Syscall == unix.SYS_PIPE2 || found.ofSockets)
	for write := range r.pointer(0).records() {
		size := write.int64(16)
		for hole := range write.pointer(0).records() { // of zeros, which are not stored
			size -= hole.int64(8)
		}
		switch {
		case found.isPipe:
			found.after += size
		case makesPipe && write.uint64(8) == descriptors && size == 8:
			found.isPipe = true
		default:
			found.before += size
		}
	}
	return found
}
