package replay

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
)

const syscallSize = 2

// syscallCatch gives gdb `catch syscall`, which rr lacks. The trace says which
// instructions make the calls, and those get breakpoints.
type syscallCatch struct {
	request string
	numbers map[uint64]bool // nil for all
	sites   rsp.Traps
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
	for frame, err := range target.Trace.Frames(context.Background(), target.Program().Event+1) {
		if err != nil || frame.Event > target.lastEvent()+1 {
			return err
		}
		entering := frame.Kind == rrtrace.Syscall && frame.State != rrtrace.Exiting && frame.HasRegs
		if entering && c.wants(uint64(frame.Syscall)) && target.ThreadNumber(frame.Tid) != 0 {
			c.sites[rsp.At(frame.Regs.PC-syscallSize)] = ""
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
