// Package replay joins a gdb to a cursor of an rr.
//
// The service sits on the wire between the two. gdb supplies symbols, values and
// stepping by lines; its packets pass through gdbproxy. Seeks and searches move
// the cursor directly, which is exact and many times faster, and gdb is told afterwards (gdb.go).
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
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/gdbproxy"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/safely"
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
)

// Replay is one live gdb and its place in a replay. It has one user at a time, but Close may be called from anywhere.
type Replay struct {
	Target Target
	*rr.Cursor
	gdb.Scripts

	process *sandbox.Process
	client  *mi.Client

	// gdbTurn holds a token while a gdb command is under way. The proxy takes it
	// for each packet, so it never runs beside the methods that drive rr.
	gdbTurn chan struct{}
	proxy   *gdbproxy.Proxy
	calls   atomic.Int64 // rises when a gdb command starts or ends, so it is odd during one

	seen        seen      // what gdb believes
	driven      bool      // Drive is under way
	guards      int       // how many calls of guard are open: a halt lasts until the outermost ends
	lastWords   string    // what gdb logged during the command that it died in
	loaderTraps rsp.Traps // gdb's own breakpoints, which tell it of libraries

	closed    chan struct{}
	closeOnce sync.Once
	closersMu sync.Mutex
	closers   []io.Closer
	broken    atomic.Bool
}

// Close ends gdb, waits until it is gone, and gives up the cursor.
func (r *Replay) Close() {
	defer fault.Recover(nil) // timers call it
	r.closeOnce.Do(func() {
		r.broken.Store(true)
		close(r.closed)
		if r.process != nil {
			r.process.Kill()
		}
		if r.client != nil {
			r.client.Close()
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
	default:
		return !r.broken.Load() && r.Cursor.Usable()
	}
}

// Discard makes the pool close the replay instead of keeping it.
func (r *Replay) Discard() { r.broken.Store(true) }

// Drive runs work that moves the cursor directly, with Run, Step, the seeks and the searches.
// When ctx ends they return its error.
func (r *Replay) Drive(ctx context.Context, work func() error) error {
	defer r.guard(ctx)()
	defer r.BesideRR()()
	defer func(before bool) { r.driven = before }(r.driven)
	r.driven = true
	return r.failure(ctx, work())
}

// guard makes the end of ctx stop whatever the replay is doing, by force if need be.
func (r *Replay) guard(ctx context.Context) (release func()) {
	released, over := make(chan struct{}), make(chan struct{})
	unwatch := context.AfterFunc(ctx, safely.Func(func() {
		defer close(over)
		// Set first, because Halt itself waits for an rr that has stopped reading.
		defer time.AfterFunc(killAfter, r.Close).Stop()
		r.Halt()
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
			r.Proceed()
		}
	}
}

// nudge interrupts a gdb that is busy by itself: in a long search, a script or a shell command.
func (r *Replay) nudge() {
	call := r.calls.Load()
	if call%2 == 0 {
		return // not from send, so the replay is still starting: it has no rr yet, and Launch closes it
	}
	time.AfterFunc(nudgeAfter, safely.Func(func() {
		if r.calls.Load() == call && !r.Running() {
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
	return r.death(ctx, err)
}

// death closes the replay, and says why it ended.
func (r *Replay) death(ctx context.Context, err error) error {
	if r.Cursor != nil && r.Lost() {
		defer r.Close()
		return r.Explain(ctx, rsp.ErrLost)
	}
	slog.Warn("gdb ended", "trace", r.Target.Trace.Name, "error", err, "said", view.Shorten(r.lastWords, 1000))
	r.Close()
	if limit := r.process.LimitError(); limit != nil {
		return limit
	}
	return rr.Ended(ctx)
}
