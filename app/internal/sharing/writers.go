package sharing

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/traces"
)

// VforkChild returns the child that ran in a target's own memory last before an event. A record
// with no thread is that child's, and its bare moment can be sought there, since the two share a clock.
func VforkChild(parent rr.Target, event int64) (child rr.Target, found bool, err error) {
	index, err := parent.Trace.Index()
	if err != nil {
		return child, false, err
	}
	for _, process := range slices.Backward(index.Processes) {
		if process.Ppid != parent.Process.Pid || process.Start > event || process.Start < parent.Program().Event {
			continue
		}
		if found, err = isVforked(parent.Trace, process); found || err != nil {
			return rr.Target{Trace: parent.Trace, Process: process}, found, err
		}
	}
	return child, false, nil
}

func isVforked(trace *traces.Trace, child *traces.Process) (bool, error) {
	for task, err := range rrtrace.Tasks(trace.Path) {
		if err != nil || (task.Kind == rrtrace.TaskClone && task.Tid == child.Pid && task.Event >= child.Start-1) {
			return task.CloneFlags&unix.CLONE_VM != 0, err
		}
	}
	return false, nil
}

// Cause is the event in which the kernel replaced some bytes.
type Cause struct {
	rrtrace.Frame
	Target rr.Target // that made the call. It may be another process, as with a write to a mapped file.
}

// At is the moment at which the call returned.
func (c Cause) At() moment.Moment {
	return moment.AfterSyscall(c.Target.Trace.ID, c.Tid, c.Event, c.Ticks, c.Regs.PC)
}

// causeSearch bounds the events of other processes that may lie between a cause and its record.
const causeSearch = 20_000

// CauseOf returns the event behind a Kernel or Mapped record of some bytes, given the event at the record's moment, or nil.
func CauseOf(ctx context.Context, target rr.Target, bytes timeline.Range, event int64) (*Cause, error) {
	for at := event; at >= max(target.Program().Event, event-causeSearch); at-- {
		frame, err := frameAt(ctx, target.Trace, at)
		if err != nil {
			return nil, err
		}
		writes, err := target.Trace.WritesAt(ctx, at)
		if err != nil {
			return nil, err
		}
		if (target.ThreadNumber(frame.Tid) != 0 && replaced(frame).Overlaps(bytes)) || slices.ContainsFunc(writes, func(w rrtrace.MemoryWrite) bool {
			return target.ThreadNumber(w.Tid) != 0 && timeline.Bytes(w.Address, int(w.Size)).Overlaps(bytes)
		}) {
			by, err := rr.TargetOf(target.Trace, moment.AfterSyscall(target.Trace.ID, frame.Tid, at, 0, 0))
			return &Cause{frame, by}, err
		}
	}
	return nil, nil
}

// replaced returns the pages that an event may have mapped afresh or discarded.
func replaced(frame rrtrace.Frame) timeline.Range {
	if frame.Kind != rrtrace.Syscall || frame.State != rrtrace.Exiting || frame.Regs.Result < 0 {
		return timeline.Range{}
	}
	pages := func(start, size uint64) timeline.Range {
		return timeline.Range{Start: start, End: (start + size + 4095) &^ 4095}
	}
	switch args, result := frame.Regs.Args, uint64(frame.Regs.Result); frame.Syscall {
	case unix.SYS_MMAP:
		return pages(result, args[1])
	case unix.SYS_MREMAP:
		return pages(result, args[2])
	case unix.SYS_MADVISE:
		return pages(args[0], args[1])
	case unix.SYS_BRK: // its frame does not say where the heap ended before
		return pages(0, result)
	}
	return timeline.Range{}
}
