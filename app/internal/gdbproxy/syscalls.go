package gdbproxy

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
func (c *syscallCatch) set(target rr.Target, request string) error {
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
func (p *Proxy) resumeCatching(motion rsp.Motion) (string, error) {
	stepping := motion.Packet == "bs" || strings.HasPrefix(strings.ToLower(motion.Packet), "vcont;s")
	if stepping {
		motion.Traps = p.traps
		err := p.cursor.Resume(motion, p.origin, false)
		return p.cursor.Stop().Packet, err
	}
	for {
		if err := p.resumePastSite(motion); err != nil || !p.cursor.Stop().Breakpoint {
			return p.cursor.Stop().Packet, err
		}
		regs, err := p.cursor.Registers()
		if _, forGDB := p.traps[rsp.At(regs[rsp.RIP])]; err != nil || forGDB {
			return p.cursor.Stop().Packet, err
		}
		if direct, err := p.cursor.Read(regs[rsp.RIP], rr.SyscallSize); err != nil {
			return p.cursor.Stop().Packet, err
		} else if regs[rsp.RIP] != p.syscalls.hook && !bytes.Equal(direct, rr.SyscallInstruction) {
			continue // rr has since turned this site into a jump to the buffer
		}
		if p.syscalls.wants(regs[rsp.RAX]) {
			return fmt.Sprintf("T05syscall_entry:%x;thread:%s;", regs[rsp.RAX], p.cursor.ThreadID(p.cursor.Stop().Tid)), nil
		}
	}
}

// resumePastSite first steps off a site's breakpoint. gdb would, if it knew of it.
func (p *Proxy) resumePastSite(motion rsp.Motion) error {
	regs, err := p.cursor.Registers()
	if err != nil {
		return err
	}
	site := rsp.At(regs[rsp.RIP])
	if _, on := p.syscalls.sites[site]; on && motion.Packet != "bc" {
		step := rsp.Motion{Packet: "vCont;s:" + p.cursor.ThreadID(-1), Traps: maps.Clone(motion.Traps), Passing: motion.Passing}
		delete(step.Traps, site)
		if err := p.cursor.Resume(step, nil, false); err != nil || rr.Eventful(p.cursor.Stop()) {
			return err
		}
	}
	return p.cursor.Resume(motion, p.origin, false)
}
