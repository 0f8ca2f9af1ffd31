package traces

import (
	"context"
	"iter"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// descriptors maps a process's copies of the original stdout and stderr to "stdout" or "stderr".
type descriptors map[int]string

// writer is a thread, as far as finding its output goes.
type writer struct {
	pid     int
	fds     descriptors // shared as the kernel shares the table
	entered int64       // the event at which its latest system call began
}

// transfer is a system call that put bytes on stdout or stderr. The trace has its size but not the bytes.
type transfer struct {
	Write
	size    int64
	entered int64
	echoed  bool // a replay prints it; it cannot print what the kernel copied from another file
}

// transfers follows stdout and stderr through every dup, close, fork and exec.
// It reads only the system calls, so nothing that a program prints can mislead it.
func (t *Trace) transfers(ctx context.Context) iter.Seq2[transfer, error] {
	return func(yield func(transfer, error) bool) {
		// A trace whose index fits in memory has few enough threads for the map below.
		if _, err := t.Index(); err != nil {
			yield(transfer{}, err)
			return
		}
		var threads map[int]*writer
		for step, err := range t.steps(ctx) {
			if err != nil {
				yield(transfer{}, err)
				return
			}
			for _, event := range step.tasks {
				if threads == nil {
					threads = map[int]*writer{event.Tid: {pid: event.Tid, fds: descriptors{1: "stdout", 2: "stderr"}}}
				}
				followTask(threads, event)
			}
			thread := threads[step.Tid]
			if thread == nil || step.Kind != rrtrace.Syscall || !step.X8664 {
				continue
			}
			if step.State != rrtrace.Exiting {
				thread.entered = step.Event
			} else if found, ok := thread.exit(t.ID, step.Frame); ok && !yield(found, nil) {
				return
			}
		}
	}
}

func followTask(threads map[int]*writer, event rrtrace.TaskEvent) {
	if event.Kind == rrtrace.TaskExit {
		delete(threads, event.Tid)
	}
	parent := threads[event.ParentTid]
	if event.Kind != rrtrace.TaskClone || parent == nil {
		return
	}
	child := *parent
	if event.CloneFlags&unix.CLONE_THREAD == 0 {
		child.pid = event.Tid
	}
	if event.CloneFlags&unix.CLONE_FILES == 0 {
		child.fds = maps.Clone(parent.fds)
	}
	threads[event.Tid] = &child
}

// exit applies a finished system call, and returns the transfer that it was, if any.
func (w *writer) exit(traceID string, frame rrtrace.Frame) (transfer, bool) {
	arg := func(i int) int { return int(int32(frame.Regs.Args[i])) }
	if frame.Syscall == unix.SYS_CLOSE {
		delete(w.fds, arg(0)) // even if it reported an error
	}
	if frame.Regs.Result < 0 {
		return transfer{}, false
	}
	stream, echoed := "", false
	switch frame.Syscall {
	case unix.SYS_WRITE, unix.SYS_WRITEV:
		stream, echoed = w.fds[arg(0)], true
	case unix.SYS_SENDFILE, unix.SYS_VMSPLICE, unix.SYS_PWRITEV2:
		stream = w.fds[arg(0)]
	case unix.SYS_TEE:
		stream = w.fds[arg(1)]
	case unix.SYS_SPLICE, unix.SYS_COPY_FILE_RANGE:
		stream = w.fds[arg(2)]
	default:
		w.changeDescriptors(frame)
	}
	at := moment.AfterSyscall(traceID, frame.Tid, frame.Event, frame.Ticks, frame.Regs.PC)
	return transfer{Write{Stream: stream, Pid: w.pid, Tid: frame.Tid, Moment: at}, frame.Regs.Result, w.entered, echoed},
		stream != "" && frame.Regs.Result > 0
}

func (w *writer) changeDescriptors(frame rrtrace.Frame) {
	args, result := frame.Regs.Args, int(frame.Regs.Result)
	switch frame.Syscall {
	case unix.SYS_DUP, unix.SYS_DUP2, unix.SYS_DUP3:
		w.fds.duplicate(int(int32(args[0])), result)
	case unix.SYS_FCNTL:
		if command := int32(args[1]); command == unix.F_DUPFD || command == unix.F_DUPFD_CLOEXEC {
			w.fds.duplicate(int(int32(args[0])), result)
		}
	case unix.SYS_CLOSE_RANGE:
		if args[2]&unix.CLOSE_RANGE_UNSHARE != 0 {
			w.fds = maps.Clone(w.fds)
		}
		if args[2]&unix.CLOSE_RANGE_CLOEXEC == 0 {
			maps.DeleteFunc(w.fds, func(fd int, _ string) bool { return uint32(args[0]) <= uint32(fd) && uint32(fd) <= uint32(args[1]) })
		}
	case unix.SYS_UNSHARE:
		if args[0]&unix.CLONE_FILES != 0 {
			w.fds = maps.Clone(w.fds)
		}
	case unix.SYS_EXECVE, unix.SYS_EXECVEAT:
		w.fds = maps.Clone(w.fds)
		maps.DeleteFunc(w.fds, func(fd int, _ string) bool { return slices.Contains(frame.ClosedFDs, fd) })
	}
}

func (d descriptors) duplicate(from, to int) {
	const maxCopies = 128 // an uploaded trace could claim any number
	if stream, ok := d[from]; ok && len(d) < maxCopies {
		d[to] = stream
	} else if from != to {
		delete(d, to)
	}
}
