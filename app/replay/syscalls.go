package replay

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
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
	hook, err := target.SyscallHook()
	if err != nil {
		return err
	} else if hook != 0 {
		c.hook, c.sites[rsp.At(hook)] = hook, ""
	}
	for frame, err := range target.Trace.Frames(context.Background(), target.Program().Event+1) {
		if err != nil || frame.Event > target.LastEvent()+1 {
			return err
		}
		entering := frame.Kind == rrtrace.Syscall && frame.State != rrtrace.Exiting && frame.HasRegs && (hook == 0 || frame.Regs.PC&^0xfff != rr.Page)
		if entering && c.wants(uint64(frame.Syscall)) && target.ThreadNumber(frame.Tid) != 0 {
			c.sites[rsp.At(frame.Regs.PC-rr.SyscallSize)] = ""
		}
	}
	return nil
}

func (c *syscallCatch) wants(number uint64) bool { return c.numbers == nil || c.numbers[number] }

// resumeCatching is resume that stops just before a wanted system call, and passes the others made at the same places.
func (r *Replay) resumeCatching(motion rsp.Motion) (string, error) {
	stepping := motion.Packet == "bs" || strings.HasPrefix(strings.ToLower(motion.Packet), "vcont;s")
	if stepping {
		motion.Traps = r.proxy.traps
		err := r.Resume(motion, r.proxy.origin, false)
		return r.Stop().Packet, err
	}
	for {
		if err := r.resumePastSite(motion); err != nil || !r.Stop().Breakpoint {
			return r.Stop().Packet, err
		}
		regs, err := r.Registers()
		if _, forGDB := r.proxy.traps[rsp.At(regs[rsp.RIP])]; err != nil || forGDB {
			return r.Stop().Packet, err
		}
		if direct, err := r.Read(regs[rsp.RIP], rr.SyscallSize); err != nil {
			return r.Stop().Packet, err
		} else if regs[rsp.RIP] != r.proxy.syscalls.hook && !bytes.Equal(direct, rr.SyscallInstruction) {
			continue // rr has since turned this site into a jump to the buffer
		}
		if r.proxy.syscalls.wants(regs[rsp.RAX]) {
			return fmt.Sprintf("T05syscall_entry:%x;thread:%s;", regs[rsp.RAX], r.ThreadID(r.Stop().Tid)), nil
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
		step := rsp.Motion{Packet: "vCont;s:" + r.ThreadID(-1), Traps: maps.Clone(motion.Traps), Passing: motion.Passing}
		delete(step.Traps, site)
		if err := r.Resume(step, nil, false); err != nil || rr.Eventful(r.Stop()) {
			return err
		}
	}
	return r.Resume(motion, r.proxy.origin, false)
}
