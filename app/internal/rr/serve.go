package rr

import (
	"strings"

	"github.com/rrscope/rrscope/app/rsp"
)

// This file is what a proxy needs to serve gdb from a cursor.

// ThreadID names a thread of the process in a packet; -1 is all of them.
func (c *Cursor) ThreadID(tid int) string { return c.engine.client.ThreadID(tid) }

// Unpatchable reports whether an address is in code that the process unloads.
func (c *Cursor) Unpatchable(address uint64) bool { return c.engine.client.Unpatchable(address) }

// SetLoaderTraps names gdb's own breakpoints, which tell it of libraries.
func (c *Cursor) SetLoaderTraps(traps rsp.Traps) error {
	return c.here(func(e *engine) error {
		e.loaderTraps = traps
		return nil
	})
}

// Diverted reports whether rr may be in the throwaway copy that it makes for function calls.
func (c *Cursor) Diverted() bool { return c.diverted }

// LeaveDiversion drops that copy. Until then nobody else can use the engine.
func (c *Cursor) LeaveDiversion() error {
	if !c.diverted {
		return nil
	}
	return c.here((*engine).leaveDiversion)
}

// KnownStack returns memory that Here has fetched already.
func (c *Cursor) KnownStack(address uint64, size int) ([]byte, bool) {
	if c.known.here == nil || c.diverted {
		return nil, false
	}
	return c.known.here.OnStack(address, size)
}

// Pass sends rr one of gdb's packets that does not resume, for a thread.
// It answers g with only the general registers, which a trail has, and gdb then asks for others one by one.
func (c *Cursor) Pass(tid int, packet string) (string, error) {
	return ask(c, true, func(e *engine) (string, error) {
		if packet == "g" && tid == e.stop.Tid && !e.diverted {
			reply, err := e.registerPacket()
			return rsp.GeneralPart(reply), err
		}
		if err := e.landToAnswer(packet); err != nil {
			return "", err
		}
		replies, err := e.client.On(tid, packet)
		if err != nil {
			return "", err
		}
		if packet == "g" {
			return rsp.GeneralPart(replies[0]), nil
		}
		// gdb saves and restores siginfo around a function call, which is how rr knows of one.
		if strings.HasPrefix(packet, "qXfer:siginfo:read") {
			e.diverted = true
		} else if strings.HasPrefix(packet, "qRRCmd") {
			e.diverted = false
		}
		return replies[0], nil
	})
}

// Resume makes one of gdb's motions. Going backwards, it passes the signal that the origin has just received.
// With byLine, a step back into the lazy binder goes on to the call that led there.
func (c *Cursor) Resume(motion rsp.Motion, origin *Position, byLine bool) error {
	return c.here(func(e *engine) (err error) {
		if motion.Traps, err = e.narrowed(&c.intent, motion, origin); err != nil {
			return err
		} else if motion.Packet != "bs" || (!byLine && !c.intent.OverCalls) {
			return e.resume(motion, origin)
		}
		from, err := e.Registers()
		if err == nil {
			err = e.resume(motion, origin)
		}
		skipped := false
		if err == nil && c.intent.OverCalls && e.log != nil {
			skipped, err = e.skipCall(motion, from)
		}
		if err == nil && byLine && !skipped {
			err = e.skipLazyBinding(motion, from[rsp.RIP])
		}
		return err
	})
}

// ResumeCall runs a function that gdb has called, in the throwaway copy.
func (c *Cursor) ResumeCall(motion rsp.Motion) (rsp.Stop, error) {
	return ask(c, true, func(e *engine) (rsp.Stop, error) { return e.client.Resume(motion) })
}

// ForgetHalt clears the mark that an interrupt left on the last stop.
func (c *Cursor) ForgetHalt() error {
	return c.here(func(e *engine) error {
		e.stop.Halted = false
		return nil
	})
}

// Eventful reports whether a step ended for a reason beside being done.
func Eventful(stop rsp.Stop) bool {
	return AtBoundary(stop) || stop.Watch || stop.Breakpoint || stop.Signal != 0
}
