package origin

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/internal/streams"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/x86"
)

// This file handles a value that the kernel put in memory, and takes it through pipes, sockets and files.

// endAtEvent ends the leg at a write by the kernel.
func (l *leg) endAtEvent() (onward, error) {
	cause, err := causeOf(l.r, l.way.Last.At, l.way.Range())
	if err != nil {
		return nil, err
	} else if cause == nil || cause.Kind != rrtrace.Syscall {
		l.endAs("input", "The kernel wrote it, as when it delivers a signal.")
		return nil, nil
	}
	name := rrtrace.SyscallName(cause.Syscall)
	switch cause.Syscall {
	case unix.SYS_MMAP, unix.SYS_BRK, unix.SYS_MREMAP:
		l.endAs("initial", fmt.Sprintf("Nothing has written %s since the kernel supplied that memory, by %s.", l.holder(), name))
		if l.way.Supplied = true; cause.Syscall != unix.SYS_MMAP || cause.Regs.Args[3]&unix.MAP_FIXED == 0 {
			return nil, nil
		}
		return nil, l.addSyscall(cause, "mapped other memory over it")
	case unix.SYS_MADVISE:
		l.endAs("initial", fmt.Sprintf("Nothing has written %s since madvise discarded its page.", l.holder()))
		return nil, l.addSyscall(cause, "discarded its page")
	case unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_WRITEV, unix.SYS_PWRITEV:
		l.endAs("input", fmt.Sprintf("The system call %s wrote it to the file that is mapped there.", name))
		return l.toMappedFile(cause), nil
	}
	l.endAtSyscall(cause.Syscall, cause.Regs.Args[0])
	if err := l.addSyscall(cause, ""); err != nil || !streams.Reads(cause.Syscall) {
		return nil, err
	}
	return l.toSender(cause)
}

func (l *leg) endAtSyscall(number int, descriptor uint64) {
	if name := rrtrace.SyscallName(number); streams.Reads(number) && l.way.Kind == x86.Memory {
		l.endAs("input", fmt.Sprintf("It was read from outside, by %s on descriptor %d.", name, int32(descriptor)))
	} else {
		l.endAs("input", fmt.Sprintf("It came from the kernel, by the system call %s.", name))
	}
}

// addSyscall makes a hop of the line that made a system call, unless the newest hop is that line.
func (l *leg) addSyscall(cause *sharing.Cause, said string) error {
	if !cause.Target.Same(l.r.Target) {
		return nil
	}
	s, err := l.visit(cause.At())
	if err != nil || (!s.frame.User && s.frame.Library != "" && (len(l.Hops) > 0 || said != "")) {
		return err
	}
	if n := len(l.Hops) - 1; n >= 0 && l.Hops[n].Place == s.Place && l.Hops[n].Via != "" {
		l.deeds[n].took, l.deeds[n].said = "", said
		return nil
	} else if len(l.Hops) == l.depth {
		return nil
	}
	stored, err := l.nameAt(s, l.way.Location)
	hop := Hop{Site: s.Site, Via: s.Via, Value: l.show(l.way.Item, stored.Sort), Pid: l.r.Target.Process.Pid, ThreadID: s.ThreadID, Moment: s.Moment}
	l.Hops, l.deeds, l.Reached = append(l.Hops, hop), append(l.deeds, deed{stored: stored, said: said}), s.at
	return err
}

// senderEntry goes on with some bytes of what a system call sent.
func senderEntry(cause *sharing.Cause, item track.Item, said string) *entry {
	e := entryAt(cause.Target, seek(cause.At()), item, nil)
	locate := e.locate
	e.locate = func(l *leg) error {
		if err := locate(l); err != nil {
			return err
		}
		s, err := l.visit(cause.At())
		if err != nil {
			return err
		}
		from, err := l.nameAt(s, item.Location)
		if l.source = from.Name; err == nil && s.frame.User && len(l.Hops) < l.depth {
			hop := Hop{Site: s.Site, Via: s.Via, Value: l.show(item, from.Sort), Pid: l.r.Target.Process.Pid, ThreadID: s.ThreadID, Moment: s.Moment}
			l.Hops, l.deeds = append(l.Hops, hop), append(l.deeds, deed{said: said + ", from " + from.or(item.Location)})
			l.way.MaxHops--
		}
		return err
	}
	return e
}

// toMappedFile goes on in the buffer of a write to a file, whose mapping holds the value.
func (l *leg) toMappedFile(cause *sharing.Cause) onward {
	item, offset := l.way.Item, l.way.Start-l.way.Last.Range().Start
	return func(ctx context.Context) (next *entry, err error) {
		err = l.desk.Drive(ctx, cause.Target, func(r *analysis.Probe) error {
			sent, err := payloadOf(r, cause)
			if at, found := sent.Find(int64(offset), item.Size); found && err == nil {
				if held, err := r.Read(at, item.Size); err == nil && bytes.Equal(held, item.Value) {
					item.Start = at
					next = senderEntry(cause, item, "wrote it to the mapped file")
				}
			}
			return err
		})
		return next, err
	}
}

func payloadOf(r *analysis.Probe, cause *sharing.Cause) (streams.Payload, error) {
	if err := r.Seek(cause.At()); err != nil {
		return nil, err
	}
	return streams.PayloadOf(cause.Frame, r.Read)
}

// comparedBytes is how many on each side of the value must be the same in a read and in the write that is taken for its source.
const comparedBytes = 256

// received is the part of a read around the value.
type received struct {
	item   track.Item
	around []byte
	at     int // where the value is in that
}

// toSender goes on in the process that wrote what a read returned, if that is in the trace.
func (l *leg) toSender(read *sharing.Cause) (onward, error) {
	payload, err := payloadOf(l.r, read)
	offset, found := payload.OffsetOf(l.way.Start)
	if err != nil || !found {
		return nil, err
	}
	got := received{item: l.way.Item, at: int(min(offset, comparedBytes))}
	if got.around, err = payload.Bytes(offset-int64(got.at), offset+comparedBytes, l.r.Read); err != nil {
		return nil, err
	}
	trace := l.r.Target.Trace
	senders, err := streams.Senders(l.r.Ctx, trace, read.Frame, offset)
	if len(senders) == 0 || err != nil {
		return nil, err
	}
	return func(ctx context.Context) (*entry, error) {
		for _, sender := range senders {
			if next, err := l.checkSender(ctx, read, sender, got); next != nil || err != nil {
				if next != nil && len(l.deeds) > 0 && l.deeds[len(l.deeds)-1].took == "" {
					l.deeds[len(l.deeds)-1].said = "read from a " + string(sender.Kind)
				}
				return next, err
			}
		}
		return nil, nil
	}, nil
}

// checkSender returns an entry if a write sent the very bytes that were received.
func (c *Chain) checkSender(ctx context.Context, read *sharing.Cause, sender streams.Sender, got received) (next *entry, err error) {
	write, err := causeFor(read.Target, sender.Frame)
	if err != nil {
		return nil, err
	}
	shared := 0
	err = c.desk.Drive(ctx, write.Target, func(r *analysis.Probe) error {
		payload, err := payloadOf(r, write)
		if err != nil {
			return err
		}
		var offset int64
		if offset, shared, err = got.within(payload, sender.Offset, r.Read); shared == 0 || err != nil {
			return err
		}
		item := got.item.First(int(payload.Size() - offset))
		if at, found := payload.Find(offset, item.Size); found {
			item.Start = at
			next = senderEntry(write, item, "wrote it to a "+string(sender.Kind))
		}
		return nil
	})
	// So many equal bytes are no accident, and a file may have been renamed.
	const convincing = 16
	if next == nil || err != nil || sender.Opens == nil || shared >= convincing {
		return next, err
	}
	if same, err := c.sameName(ctx, read.Target, *sender.Opens); !same || err != nil {
		return nil, err
	}
	return next, nil
}

func causeFor(other replay.Target, frame rrtrace.Frame) (cause *sharing.Cause, err error) {
	cause = &sharing.Cause{Frame: frame, Target: other}
	cause.Target, err = replay.TargetOf(other.Trace, cause.At())
	return cause, err
}

// within returns where the value is in a write's payload, and how many bytes the two have in common around it. That is 0 if any differ.
func (got received) within(sent streams.Payload, offset int64, read streams.Reader) (_ int64, shared int, err error) {
	if offset == streams.Anywhere {
		whole, err := sent.Bytes(0, comparedBytes, read)
		for start := got.at; start >= 0 && start > got.at-len(whole) && err == nil; start-- {
			if rest := got.around[start:]; bytes.HasPrefix(rest, whole) {
				return int64(got.at - start), len(whole), nil
			}
		}
		return 0, 0, err
	}
	before := int(min(offset, int64(got.at)))
	around, err := sent.Bytes(offset-int64(before), offset+int64(len(got.around)-got.at), read)
	if err != nil || len(around) <= before || !bytes.HasPrefix(got.around[got.at-before:], around) {
		return 0, 0, err
	}
	return offset, len(around), nil
}

// sameName reports whether two calls opened files of one name.
func (c *Chain) sameName(ctx context.Context, target replay.Target, opens [2]rrtrace.Frame) (bool, error) {
	var names []string
	for _, open := range opens {
		cause, err := causeFor(target, open)
		if err == nil {
			err = c.desk.Drive(ctx, cause.Target, func(r *analysis.Probe) error {
				if err := r.Seek(cause.At()); err != nil {
					return err
				}
				raw, err := r.Read(streams.PathOf(open), unix.PathMax)
				name, _, _ := strings.Cut(string(raw), "\x00")
				names = append(names, path.Base(name))
				return err
			})
		}
		if err != nil {
			return false, err
		}
	}
	return len(slices.Compact(names)) == 1, nil
}
