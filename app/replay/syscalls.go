package replay

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
)

const (
	syscallSize = 2
	// rrPage holds the instructions through which rr and its system call buffer make calls.
	rrPage = 0x70000000
)

// syscallCatch gives gdb `catch syscall`, which rr lacks. The trace says which
// instructions make the calls, and those get breakpoints. So does the entrance to
// rr's system call buffer, whose calls the trace does not list.
type syscallCatch struct {
	request string
	numbers map[uint64]bool // nil for all
	sites   rsp.Traps
	hook    uint64 // the site that is the entrance to the buffer, or 0
}

// set takes the argument of QCatchSyscalls: "0", "1" or "1;NUMBER;...".
func (c *syscallCatch) set(target Target, request string) error {
	if request == c.request {
		return nil
	}
	*c = syscallCatch{request: request}
	if request == "0" {
		return nil
	}
	for _, text := range strings.Split(request, ";")[1:] {
		number, _ := strconv.ParseUint(text, 16, 64)
		if c.numbers == nil {
			c.numbers = map[uint64]bool{}
		}
		c.numbers[number] = true
	}
	c.sites = rsp.Traps{}
	hook, err := target.syscallHook()
	if err != nil {
		return err
	} else if hook != 0 {
		c.hook, c.sites[rsp.At(hook)] = hook, ""
	}
	for frame, err := range target.Trace.Frames(context.Background(), target.Program().Event+1) {
		if err != nil || frame.Event > target.lastEvent()+1 {
			return err
		}
		entering := frame.Kind == rrtrace.Syscall && frame.State != rrtrace.Exiting && frame.HasRegs && (hook == 0 || frame.Regs.PC&^0xfff != rrPage)
		if entering && c.wants(uint64(frame.Syscall)) && target.ThreadNumber(frame.Tid) != 0 {
			c.sites[rsp.At(frame.Regs.PC-syscallSize)] = ""
		}
	}
	return nil
}

// syscallHook returns the entrance to the system call buffer, or 0 if the target has none.
func (t Target) syscallHook() (uint64, error) {
	index, err := t.Trace.Index()
	if err != nil {
		return 0, err
	}
	for range index.Processes { // a forked process has its parent's
		if parent := index.ProcessOfThread(t.Process.Ppid, t.Program().Event); t.Program().Forked && parent != nil {
			t = TargetAt(t.Trace, parent, t.Program().Event)
		}
	}
	hooks, err := t.Trace.SyscallHooks()
	if err != nil || len(hooks) == 0 {
		return 0, err
	}
	for frame, err := range t.Trace.Frames(context.Background(), t.Program().Event) {
		if err != nil || frame.Event > t.lastEvent() {
			return 0, err
		}
		if hook := hooks[frame.Event]; hook != 0 && t.ThreadNumber(frame.Tid) != 0 {
			return hook, nil
		}
	}
	return 0, nil
}

// bufferedExit returns the event at which the buffer began the exit that is under way at an event, or 0.
func (t Target) bufferedExit(event int64) (exit int64, err error) {
	for frame, err := range t.Trace.Frames(context.Background(), max(1, event-1)) {
		if err != nil || frame.Event > event {
			return exit, err
		}
		exits := frame.Kind == rrtrace.Syscall && (frame.Syscall == unix.SYS_EXIT_GROUP || frame.Syscall == unix.SYS_EXIT)
		if exits && frame.Regs.PC == rrPage+syscallSize && t.ThreadNumber(frame.Tid) != 0 {
			exit = frame.Event
		} else if !frame.Kind.IsBookkeeping() {
			exit = 0
		}
	}
	return exit, nil
}

func (c *syscallCatch) wants(number uint64) bool { return c.numbers == nil || c.numbers[number] }

// resumeCatching is resume that stops just before a wanted system call, and passes the others made at the same places.
func (r *Replay) resumeCatching(motion rsp.Motion) (string, error) {
	stepping := motion.Packet == "bs" || strings.HasPrefix(strings.ToLower(motion.Packet), "vcont;s")
	if stepping {
		motion.Traps = r.proxy.traps
		err := r.resume(motion, r.proxy.origin)
		return r.stop.Packet, err
	}
	for {
		if err := r.resumePastSite(motion); err != nil || !r.stop.Breakpoint {
			return r.stop.Packet, err
		}
		regs, err := r.Registers()
		if _, forGDB := r.proxy.traps[rsp.At(regs[rsp.RIP])]; err != nil || forGDB {
			return r.stop.Packet, err
		}
		if direct, err := r.Read(regs[rsp.RIP], syscallSize); err != nil {
			return r.stop.Packet, err
		} else if regs[rsp.RIP] != r.proxy.syscalls.hook && !bytes.Equal(direct, syscallInstruction) {
			continue // rr has since turned this site into a jump to the buffer
		}
		if r.proxy.syscalls.wants(regs[rsp.RAX]) {
			return fmt.Sprintf("T05syscall_entry:%x;thread:%s;", regs[rsp.RAX], r.rr.ThreadID(r.stop.Tid)), nil
		}
	}
}

// resumePastSite first steps off a site's breakpoint. gdb would, if it knew of it.
func (r *Replay) resumePastSite(motion rsp.Motion) error {
	regs, err := r.Registers()
	if err != nil {
		return err
	}
	site := rsp.At(regs[rsp.RIP])
	if _, on := r.proxy.syscalls.sites[site]; on && motion.Packet != "bc" {
		step := rsp.Motion{Packet: "vCont;s:" + r.rr.ThreadID(-1), Traps: maps.Clone(motion.Traps), Passing: motion.Passing}
		delete(step.Traps, site)
		if err := r.resume(step, nil); err != nil || eventful(r.stop) {
			return err
		}
	}
	return r.resume(motion, r.proxy.origin)
}
