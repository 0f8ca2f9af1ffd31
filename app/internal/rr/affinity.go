package rr

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// BesideRR runs the calling goroutine on the processor that rr is bound to, until
// leave is called. The two take turns, and waking a thread on another processor
// costs more than most packets do. It is only an optimisation, so it cannot fail.
func (c *Cursor) BesideRR() (leave func()) {
	cpu := c.engine.target.Trace.Header.BindToCPU
	var before, beside unix.CPUSet
	runtime.LockOSThread()
	if cpu < 0 || unix.SchedGetaffinity(0, &before) != nil || !before.IsSet(cpu) {
		return runtime.UnlockOSThread
	}
	beside.Set(cpu)
	_ = unix.SchedSetaffinity(0, &beside)
	return func() {
		_ = unix.SchedSetaffinity(0, &before)
		runtime.UnlockOSThread()
	}
}
