// Package streams says which writes in a trace can have supplied what a read returned.
//
// A trace has the descriptors and sizes of system calls, but not the bytes that were written nor the names
// of files and sockets. So this only narrows the choice, and the caller compares the bytes in a replay.
package streams

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/traces"
)

// Kind is what a descriptor leads to.
type Kind string

// The kinds.
const (
	Pipe   Kind = "pipe"
	Socket Kind = "socket"
	File   Kind = "file"
)

// Anywhere is the offset of a byte in a write whose place is not known, as when it appends to a file.
const Anywhere = -1

// mostSenders bounds the writes that are offered for one read.
const mostSenders = 16

// Sender is a write that can have supplied a byte.
type Sender struct {
	rrtrace.Frame // as it returned
	Kind          Kind
	Offset        int64 // of the byte in what it wrote, or Anywhere
	// Opens has the calls that opened a file for the reader and for the writer, unless they are one.
	Opens *[2]rrtrace.Frame
}

// Reads reports whether a system call reads from a descriptor into memory.
func Reads(number int) bool {
	return slices.Contains([]int{unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_RECVFROM, unix.SYS_RECVMSG}, number)
}

func writes(number int) bool {
	return slices.Contains([]int{unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG}, number)
}

// PathOf returns the address of the name that a call opened.
func PathOf(open rrtrace.Frame) uint64 {
	if open.Syscall == unix.SYS_OPENAT {
		return open.Regs.Args[1]
	}
	return open.Regs.Args[0]
}

// end is an open file description.
type end struct {
	kind     Kind
	opened   rrtrace.Frame
	peer     *end // of a pipe or a pair of sockets
	accepted bool
	loose    bool  // it appends, or sends datagrams
	read     int64 // bytes so far, or the position in a file
	written  int64
}

func (e *end) feeds(reader *end) bool {
	switch {
	case e.kind != reader.kind:
		return false
	case e.peer != nil || reader.peer != nil:
		return e.peer == reader
	case e.kind == Socket:
		return e != reader && e.loose == reader.loose && (e.loose || e.accepted != reader.accepted)
	}
	return true
}

// transfer is a read or a write, and where in its stream that began.
type transfer struct {
	rrtrace.Frame
	*end
	position int64
	entered  int64 // the event
}

// Senders returns the writes that can have supplied the byte at an offset in what a read returned, the latest first.
func Senders(ctx context.Context, trace *traces.Trace, read rrtrace.Frame, offset int64) (senders []Sender, err error) {
	var reader transfer
	var written []transfer
	err = follow(ctx, trace, read.Event, func(t transfer) {
		if t.Event == read.Event {
			reader = t
		} else if writes(t.Syscall) && t.entered < read.Event {
			written = append(written, t)
		}
	})
	if reader.end == nil || err != nil {
		return nil, err
	}
	for _, w := range slices.Backward(written) {
		sender := Sender{Frame: w.Frame, Kind: w.kind, Offset: reader.position + offset - w.position}
		if !w.feeds(reader.end) || (!w.loose && (sender.Offset < 0 || sender.Offset >= w.Regs.Result)) {
			continue
		} else if w.loose {
			sender.Offset = Anywhere
		}
		if w.kind == File && w.end != reader.end {
			sender.Opens = &[2]rrtrace.Frame{reader.opened, w.opened}
		}
		if senders = append(senders, sender); len(senders) == mostSenders {
			break
		}
	}
	return senders, nil
}

type table map[int]*end

// follow visits the transfers on descriptors that the recording made, until every call that began by an event has returned.
func follow(ctx context.Context, trace *traces.Trace, until int64, visit func(transfer)) error {
	pairs, clones := map[int64]rrtrace.Pipe{}, map[int64]rrtrace.TaskEvent{}
	for pair, err := range rrtrace.Pairs(trace.Path) {
		if pairs[pair.Event] = pair; err != nil {
			return err
		}
	}
	for task, err := range rrtrace.Tasks(trace.Path) {
		if err != nil {
			return err
		} else if task.Kind == rrtrace.TaskClone {
			clones[task.Event] = task
		}
	}
	tables, writing := map[int]table{}, map[int]int64{}
	for frame, err := range trace.Frames(ctx, 1) {
		if err != nil || (frame.Event > until && len(writing) == 0) {
			return err
		}
		if tables[frame.Tid] == nil {
			tables[frame.Tid] = table{}
		}
		if child, cloned := clones[frame.Event]; cloned && child.CloneFlags&unix.CLONE_FILES != 0 {
			tables[child.Tid] = tables[child.ParentTid]
		} else if cloned {
			tables[child.Tid] = maps.Clone(tables[child.ParentTid])
		}
		if frame.Kind != rrtrace.Syscall || !frame.HasRegs {
			continue
		} else if frame.State != rrtrace.Exiting {
			if writes(frame.Syscall) && frame.Event < until {
				writing[frame.Tid] = frame.Event
			}
			continue
		}
		entered, began := writing[frame.Tid]
		delete(writing, frame.Tid)
		if pair, made := pairs[frame.Event]; made {
			tables[frame.Tid].addPair(pair, frame)
		} else if t := tables[frame.Tid].apply(frame); t.end != nil && (began || frame.Event <= until) {
			t.entered = entered
			visit(t)
		}
	}
	return nil
}

func (t table) addPair(pair rrtrace.Pipe, call rrtrace.Frame) {
	a := &end{kind: Pipe}
	if call.Syscall == unix.SYS_SOCKETPAIR {
		a.kind = Socket
	}
	a.peer = &end{kind: a.kind, peer: a}
	t[pair.Read], t[pair.Write] = a, a.peer
}

// apply takes a call that has returned. The result has no end unless it is a transfer.
func (t table) apply(call rrtrace.Frame) transfer {
	args, result := call.Regs.Args, call.Regs.Result
	fd, e := int(int32(args[0])), t[int(int32(args[0]))]
	switch number := call.Syscall; {
	case number == unix.SYS_CLOSE:
		delete(t, fd)
	case result < 0:
	case number == unix.SYS_OPEN, number == unix.SYS_OPENAT:
		t[int(result)] = &end{kind: File, opened: call, loose: args[map[bool]int{true: 1, false: 2}[number == unix.SYS_OPEN]]&unix.O_APPEND != 0}
	case number == unix.SYS_CREAT, number == unix.SYS_MEMFD_CREATE:
		t[int(result)] = &end{kind: File, opened: call}
	case number == unix.SYS_SOCKET:
		t[int(result)] = &end{kind: Socket, loose: args[1]&0xf == unix.SOCK_DGRAM}
	case number == unix.SYS_ACCEPT, number == unix.SYS_ACCEPT4:
		t[int(result)] = &end{kind: Socket, accepted: true}
	case number == unix.SYS_DUP, number == unix.SYS_DUP2, number == unix.SYS_DUP3,
		number == unix.SYS_FCNTL && (int32(args[1]) == unix.F_DUPFD || int32(args[1]) == unix.F_DUPFD_CLOEXEC):
		t[int(result)] = e
	case e == nil:
	case number == unix.SYS_LSEEK:
		e.read = result
	case Reads(number) || writes(number):
		return transfer{Frame: call, end: e, position: e.advance(call)}
	}
	return transfer{}
}

// advance returns where a transfer began.
func (e *end) advance(call rrtrace.Frame) (position int64) {
	args, size := call.Regs.Args, call.Regs.Result
	switch number := call.Syscall; {
	case slices.Contains([]int{unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_PWRITE64, unix.SYS_PWRITEV}, number):
		return int64(args[3])
	case number == unix.SYS_RECVFROM && args[3]&unix.MSG_PEEK != 0, number == unix.SYS_RECVMSG && args[2]&unix.MSG_PEEK != 0:
		return e.read
	case e.kind == File || Reads(number):
		position = e.read
		e.read += size
	default:
		position = e.written
		e.written += size
	}
	return position
}
