// Package replay runs one rr and one gdb, and moves them to exact moments.
//
// The service sits on the wire between the two. gdb supplies symbols, values and
// stepping by lines; its packets pass through proxy.go. Seeks and whole-trace
// scans drive rr directly (drive.go, seek.go), which is exact and many times
// faster, and gdb is told afterwards (gdb.go).
package replay

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/mi"
)

const (
	// nudgeAfter is when a gdb that is busy with something other than the program gets SIGINT.
	nudgeAfter = 500 * time.Millisecond
	// killAfter is when a replay that ignores an interrupt is killed.
	killAfter = 5 * time.Second
	// maxRestarts retires a replay, because rr leaks a forked checkpoint at each restart.
	maxRestarts = 100
)

// Replay is one live rr and gdb. It has one user at a time, but Close may be called from anywhere.
type Replay struct {
	Target Target

	process *sandbox.Process
	rr      *rsp.Client
	gdb     *mi.Client
	stderr  *tail // rr's

	// gdbTurn holds a token while a gdb command is under way. The proxy takes it
	// for each packet, so it never runs beside the methods that drive rr.
	gdbTurn chan struct{}
	proxy   proxy

	stop        rsp.Stop      // the latest; its thread is the moment's
	backward    bool          // rr ran backwards to reach it
	scheduled   bool          // that thread is the one rr runs next
	here        *Position     // nil until asked for
	registers   string        // the reply to g here, or empty until asked for
	lastAround  []string      // the reads that the previous position needed
	start       moment.Moment // the first that can be reached
	diverted    bool          // rr may be in the throwaway copy that it makes for function calls
	seen        seen          // what gdb believes
	guards      int           // how many calls of guard are open: a halt lasts until the outermost ends
	lastWords   string        // what gdb logged during the command that it died in
	diedAtExec  bool
	loaderTraps rsp.Traps // gdb's own breakpoints, which tell it of libraries
	restarts    int
	checkpoints []checkpoint

	closed    chan struct{}
	closeOnce sync.Once
	closersMu sync.Mutex
	closers   []io.Closer
	broken    atomic.Bool
}

// Close ends both processes and waits until they are gone.
func (r *Replay) Close() {
	defer fault.Recover(nil) // timers call it
	r.closeOnce.Do(func() {
		r.broken.Store(true)
		close(r.closed)
		if r.process != nil {
			r.process.Kill()
		}
		if r.gdb != nil {
			r.gdb.Close()
		}
		r.closersMu.Lock()
		defer r.closersMu.Unlock()
		for _, closer := range r.closers {
			_ = closer.Close() // pipes and sockets: nothing is buffered
		}
	})
}

// own closes something with the replay.
func (r *Replay) own(closer io.Closer) {
	r.closersMu.Lock()
	defer r.closersMu.Unlock()
	if r.broken.Load() {
		_ = closer.Close()
	}
	r.closers = append(r.closers, closer)
}

// Usable reports whether the replay can take another call.
func (r *Replay) Usable() bool {
	select {
	case <-r.process.Done():
		return false
	case <-r.stderr.ended:
		return false
	default:
		return !r.broken.Load() && !r.rr.Gone()
	}
}

// Discard makes the pool close the replay instead of keeping it.
func (r *Replay) Discard() { r.broken.Store(true) }

// guard makes the end of ctx stop whatever the replay is doing, by force if need be.
func (r *Replay) guard(ctx context.Context) (release func()) {
	released, over := make(chan struct{}), make(chan struct{})
	unwatch := context.AfterFunc(ctx, safely.Func(func() {
		defer close(over)
		// Set first, because Halt itself waits for an rr that has stopped reading.
		defer time.AfterFunc(killAfter, r.Close).Stop()
		r.rr.Halt()
		select {
		case <-released:
		case <-r.closed:
		}
	}))
	r.guards++
	return func() {
		defer func() { r.guards-- }()
		close(released)
		if !unwatch() {
			<-over
		}
		if r.guards == 1 {
			r.rr.Proceed()
		}
	}
}

// nudge interrupts a gdb that is busy by itself: in a long search, a script or a shell command.
func (r *Replay) nudge() {
	call := r.proxy.calls.Load()
	if call%2 == 0 {
		return // not from send, so the replay is still starting: it has no rr yet, and Launch closes it
	}
	time.AfterFunc(nudgeAfter, safely.Func(func() {
		if r.proxy.calls.Load() == call && !r.rr.Running() {
			r.process.Signal(syscall.SIGINT)
		}
	}))
}

// failure turns an error from rr or gdb into one for the caller, closing the replay if it is beyond use.
func (r *Replay) failure(ctx context.Context, err error) error {
	var refusal *mi.Error
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal) && !r.broken.Load():
		return &fault.Error{Code: fault.Invalid, Cause: view.Shorten(view.Printable(strings.TrimSpace(refusal.Message)), 2000)}
	case refusal == nil && !errors.Is(err, rsp.ErrLost) && !errors.Is(err, mi.ErrClosed) && !errors.Is(err, mi.ErrStuck):
		return err
	}
	r.Close()
	return r.death(ctx)
}

// death says why a closed replay ended.
func (r *Replay) death(ctx context.Context) error {
	said := r.stderr.wait()
	slog.Warn("a replay ended", "trace", r.Target.Trace.Name, "rr", said[max(0, len(said)-1000):], "gdb", view.Shorten(r.lastWords, 1000))
	// This is how rr ends when a thread other than the first calls exec.
	r.diedAtExec = !r.backward && strings.Contains(said, "Expected current task but none found")
	if limit := r.process.LimitError(); limit != nil {
		return limit
	}
	if host.Explain(said) != nil || strings.Contains(said, "[FATAL") {
		return r.Target.Trace.ReplayFailure(rsp.ErrLost, said)
	}
	const next = "The session is still where it was, and the next call starts a fresh replay."
	if ctx.Err() != nil {
		return fault.New(fault.Unavailable, "rr or gdb did not stop when interrupted, and was ended.").Then(next)
	}
	return fault.New(fault.Unavailable, "rr or gdb ended unexpectedly.").Then(next)
}
