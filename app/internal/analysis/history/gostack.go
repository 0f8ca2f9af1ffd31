package history

import (
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
)

// goCall is a running call on a goroutine's stack. The runtime moves that stack to resize it, and the
// goroutine from thread to thread, so the call is known by its goroutine and its distance from the stack's top.
type goCall struct {
	replay.GoStack
	entry, returnTo uint64
	depth           uint64 // of the caller's stack pointer
}

// goCallOf returns nil unless the call is on a goroutine's stack.
func goCallOf(r *analysis.Probe, call replay.Call) (*goCall, error) {
	stack, err := r.GoStackAt(r.Ctx, call.Base-8)
	if stack == nil {
		return nil, err
	}
	return &goCall{GoStack: *stack, entry: call.Entry, returnTo: call.Return, depth: stack.Top - call.Base}, err
}

func (c *goCall) inGoroutine() string { return rsp.Equals(analysis.GoroutineRegister, c.G).String() }

// follow learns where the stack is now, and returns how far it has moved.
func (c *goCall) follow(r *analysis.Probe) (moved uint64, err error) {
	top, err := r.Word(c.TopAt)
	moved, c.Top = top-c.Top, top
	return moved, err
}

// at reports whether the goroutine stands at an address, with so many bytes of this call on its stack.
func (c *goCall) at(r *analysis.Probe, address, pushed uint64) (bool, error) {
	regs, err := r.Registers()
	if err != nil || regs[rsp.RIP] != address || regs[analysis.GoroutineRegister] != c.G {
		return false, err
	}
	top, err := r.Word(c.TopAt)
	return top-regs[rsp.RSP] == c.depth+pushed, err
}

// enter goes back to the call's first instruction.
func (c *goCall) enter(r *analysis.Probe) error {
	for {
		if there, err := c.at(r, c.entry, 8); there || err != nil {
			return err
		}
		if found, err := r.BackTo(analysis.AnyThread, rsp.Traps{rsp.At(c.entry): c.inGoroutine()}); err != nil {
			return err
		} else if !found {
			return fault.New(fault.NotFound, "The start of this call could not be found.")
		}
	}
}

// traps stop a forward run when the stack moves, and where the call may have returned.
func (c *goCall) traps() rsp.Traps {
	return rsp.Traps{rsp.At(c.returnTo): c.inGoroutine(), {Kind: rsp.Change, Address: c.TopAt, Size: 8}: ""}
}

// keepUp deals with the stops that goCall.traps causes, and reports whether the call has returned.
func (w *watcher) keepUp(r *analysis.Probe, stop rsp.Stop) (handled, returned bool, err error) {
	if replay.AtBoundary(stop) {
		return false, true, nil
	}
	moved, err := w.goCall.follow(r)
	if w.memory.Start += moved; err != nil {
		return false, false, err
	}
	if returned, err = w.goCall.at(r, w.goCall.returnTo, 0); err != nil || w.goCall.Top == 0 { // or the goroutine has ended
		return false, true, err
	}
	return moved != 0 || !stop.Watch, returned && !stop.Watch, nil
}
