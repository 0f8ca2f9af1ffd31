package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// neighbours knows what the other processes were doing at the cut-off, and the pipes between them all.
type neighbours struct {
	*traces.Plumbing
	index  *traces.Index
	cut    int64
	latest map[int]rrtrace.Frame
	own    *traces.Process
}

func (e *examiner) neighbours(latest map[int]rrtrace.Frame) (n neighbours, err error) {
	trace := e.Target.Trace
	if e.plumbing == nil {
		e.plumbing, err = trace.PlumbingAt(e.Ctx, trace.CutOffEvent)
	}
	return neighbours{e.plumbing, e.failure.index, trace.CutOffEvent, latest, e.Target.Process}, err
}

func transfers(call rrtrace.Frame) bool {
	return isBlocked(call) && slices.Contains([]string{"read", "write", "readv", "writev"}, rrtrace.SyscallName(call.Syscall))
}

// blockedOn returns the end of a pipe that a thread is blocked on, or nil.
func (n neighbours) blockedOn(tid int) *traces.PipeEnd {
	if call := n.latest[tid]; transfers(call) {
		return n.End(tid, int(int32(call.Regs.Args[0])))
	}
	return nil
}

func (n neighbours) processesWith(end *traces.PipeEnd) (found []*traces.Process) {
	for _, tid := range n.Holders(end) {
		if process := n.index.ProcessOfThread(tid, n.cut); process != nil && !slices.Contains(found, process) {
			found = append(found, process)
		}
	}
	return found
}

// name names another process, and what it waits for if that leads back to this one.
func (n neighbours) name(process *traces.Process) string {
	name := fmt.Sprintf("process %d (%s)", process.Pid, view.Shorten(session.CommandOf(process), 80))
	for _, thread := range process.Threads {
		end, last := n.blockedOn(thread.Tid), n.latest[thread.Tid]
		switch {
		case end != nil && slices.Contains(n.processesWith(end.Other), n.own) && end.Writes:
			return name + ", which is blocked writing to a full pipe that this process can read"
		case end != nil && slices.Contains(n.processesWith(end.Other), n.own):
			return name + ", which is blocked reading a pipe that this process " + n.keeps() + " open for writing"
		case isBlocked(last) && strings.HasPrefix(rrtrace.SyscallName(last.Syscall), "wait") && process.Pid == n.own.Ppid:
			return name + ", which is waiting for a child to end"
		}
	}
	return name
}

func (n neighbours) keeps() string {
	if n.Unsure {
		return "may still have"
	}
	return "has"
}

// addPipe says who has the other end of the pipe that a thread is blocked on, if it is one.
func (n neighbours) addPipe(w *wait, tid int, numberOf func(tid int) int) {
	end := n.blockedOn(tid)
	if end == nil {
		return
	}
	holders, names := n.processesWith(end.Other), []string{}
	for _, process := range holders {
		if process == n.own {
			names = slices.Insert(names, 0, "this process")
		} else {
			names = append(names, n.name(process))
		}
	}
	pipe, verb, open := "an empty pipe whose write end", "written", "is"
	if end.Writes {
		pipe, verb = "a full pipe whose read end", "read"
	}
	if n.Unsure {
		open = "may still be"
	}
	if len(names) == 0 { // it was passed over a socket
		return
	}
	w.what += fmt.Sprintf(", %s %s open in %s", pipe, open, view.Shorten(strings.Join(names, " and in "), 400))
	if len(holders) > 1 || holders[0] != n.own {
		return
	}
	w.kind = forPeer
	if peer := numberOf(end.Other.LastUser); peer != 0 && peer != w.id && !n.Unsure {
		w.what, w.blockers = fmt.Sprintf("%s and was last %s by thread %d", w.what, verb, peer), []int{peer}
	}
}

// addChildren names the children that a wait may be for. pid is wait4's argument, or 0 for any.
func (n neighbours) addChildren(w *wait, pid int) {
	var names []string
	for _, p := range n.index.Processes {
		if p.Ppid == n.own.Pid && p.Start < n.cut && (p.End >= n.cut || p.Exit == nil) && (pid <= 0 || pid == p.Pid) {
			names = append(names, n.name(p))
		}
	}
	if len(names) > 0 {
		w.what += ": " + view.Shorten(strings.Join(names, " or "), 400)
	}
}
