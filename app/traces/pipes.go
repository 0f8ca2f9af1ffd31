package traces

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/rrtrace"
)

// Plumbing is which threads had which ends of the recording's pipes open at one event.
type Plumbing struct {
	tables map[int]pipeTable // by thread
	// Unsure is set if rr buffered system calls, which hides some of the closing and use of descriptors.
	Unsure bool
}

// PipeEnd is one end of a pipe.
type PipeEnd struct {
	Writes   bool
	Other    *PipeEnd
	LastUser int // the thread that last read or wrote it, or 0
}

type pipeTable map[int]openEnd

type openEnd struct {
	end         *PipeEnd
	closeOnExec bool
}

// End returns what a thread's descriptor is, or nil if it is not a pipe that the recording made.
func (p *Plumbing) End(tid, fd int) *PipeEnd { return p.tables[tid][fd].end }

// Holders returns the threads that have an end open, in order.
func (p *Plumbing) Holders(end *PipeEnd) (tids []int) {
	for _, tid := range slices.Sorted(maps.Keys(p.tables)) {
		if slices.ContainsFunc(slices.Collect(maps.Values(p.tables[tid])), func(d openEnd) bool { return d.end == end }) {
			tids = append(tids, tid)
		}
	}
	return tids
}

// PlumbingAt follows the pipes' descriptors through every dup, close, fork and exec before an event.
func (t *Trace) PlumbingAt(ctx context.Context, event int64) (*Plumbing, error) {
	made := map[int64]rrtrace.Pipe{}
	for pipe, err := range rrtrace.Pipes(t.Path) {
		if err != nil {
			return nil, t.unreadable(err)
		}
		made[pipe.Event] = pipe
	}
	p := &Plumbing{tables: map[int]pipeTable{}}
	for step, err := range t.steps(ctx) {
		if err != nil || step.Event >= event {
			return p, err
		}
		for _, task := range step.tasks {
			p.addTask(task)
		}
		p.Unsure = p.Unsure || step.Kind == rrtrace.SyscallbufFlush
		if table := p.tables[step.Tid]; table == nil || step.Kind != rrtrace.Syscall || step.State != rrtrace.Exiting || step.Regs.Result < 0 {
			continue
		} else if pipe, ok := made[step.Event]; ok {
			table.addPipe(pipe, step.Syscall == unix.SYS_PIPE2 && step.Regs.Args[1]&unix.O_CLOEXEC != 0)
		} else {
			table.addCall(step.Frame)
		}
	}
	return p, nil
}

func (p *Plumbing) addTask(task rrtrace.TaskEvent) {
	switch task.Kind {
	case rrtrace.TaskClone:
		if p.tables[task.Tid] = p.tables[task.ParentTid]; task.CloneFlags&unix.CLONE_FILES == 0 {
			p.tables[task.Tid] = maps.Clone(p.tables[task.Tid])
		}
	case rrtrace.TaskExec:
		kept := pipeTable{}
		maps.Copy(kept, p.tables[task.Tid])
		maps.DeleteFunc(kept, func(_ int, d openEnd) bool { return d.closeOnExec })
		p.tables[task.Tid] = kept
	default:
		delete(p.tables, task.Tid)
	}
}

func (t pipeTable) addPipe(pipe rrtrace.Pipe, closeOnExec bool) {
	read := &PipeEnd{}
	read.Other = &PipeEnd{Writes: true, Other: read}
	t[pipe.Read], t[pipe.Write] = openEnd{read, closeOnExec}, openEnd{read.Other, closeOnExec}
}

func (t pipeTable) addCall(call rrtrace.Frame) {
	const closeOnExecOn, closeOnExecOff = 0x5451, 0x5450 // FIOCLEX and FIONCLEX
	args, result := call.Regs.Args, int(call.Regs.Result)
	fd, command := int(int32(args[0])), uint32(args[1])
	switch number := call.Syscall; {
	case number == unix.SYS_CLOSE:
		delete(t, fd)
	case number == unix.SYS_CLOSE_RANGE:
		for open := range t {
			if within := uint32(args[0]) <= uint32(open) && uint32(open) <= command; within && args[2]&unix.CLOSE_RANGE_CLOEXEC != 0 {
				t.copy(open, open, true)
			} else if within {
				delete(t, open)
			}
		}
	case number == unix.SYS_DUP, number == unix.SYS_DUP2 && fd != result, number == unix.SYS_FCNTL && command == unix.F_DUPFD:
		t.copy(fd, result, false)
	case number == unix.SYS_DUP3:
		t.copy(fd, result, args[2]&unix.O_CLOEXEC != 0)
	case number == unix.SYS_FCNTL && command == unix.F_DUPFD_CLOEXEC:
		t.copy(fd, result, true)
	case number == unix.SYS_FCNTL && command == unix.F_SETFD:
		t.copy(fd, fd, args[2]&unix.FD_CLOEXEC != 0)
	case number == unix.SYS_IOCTL && (command == closeOnExecOn || command == closeOnExecOff):
		t.copy(fd, fd, command == closeOnExecOn)
	case t[fd].end != nil && slices.Contains([]int{unix.SYS_READ, unix.SYS_READV, unix.SYS_WRITE, unix.SYS_WRITEV}, number):
		t[fd].end.LastUser = call.Tid
	}
}

func (t pipeTable) copy(from, to int, closeOnExec bool) {
	if end := t[from].end; end != nil {
		t[to] = openEnd{end, closeOnExec}
	} else {
		delete(t, to)
	}
}
