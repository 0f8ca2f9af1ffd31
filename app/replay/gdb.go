package replay

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/mi"
)

const (
	// commandTimeout bounds a gdb command that does not run the program.
	commandTimeout = 30 * time.Second
	// symbolsTimeout bounds one that may have to read a large library's debug info.
	symbolsTimeout = 15 * time.Minute
)

var readsSymbols = regexp.MustCompile(`^-(break-insert|rrscope (breakpoints|conditions|sources)\.)`)

// seen is how much gdb knows of where rr is.
type seen struct {
	current bool // its registers and memory are today's
	adopted bool // so are its threads, libraries, watched values and idea of the last stop
	event   int64
	tid     int
	moves   int // the cursor's count when it was so
}

// review marks what gdb knows as old if the cursor has moved since.
func (r *Replay) review() {
	if moves := r.Moves(); moves != r.seen.moves {
		r.seen.current, r.seen.adopted, r.seen.moves = false, false, moves
	}
}

// send runs one MI command with the proxy serving gdb.
func (r *Replay) send(ctx context.Context, operation string, args ...string) (mi.Reply, error) {
	r.calls.Add(1)
	defer r.calls.Add(1)
	r.gdbTurn <- struct{}{}
	var reply mi.Reply
	var err error
	// A panic would keep the turn, and the replay's next user would wait for ever.
	if bug := safely.Do(func() error { reply, err = r.client.Do(ctx, operation, args...); return nil }); bug != nil {
		err = errors.Join(mi.ErrClosed, bug)
	}
	if errors.Is(err, mi.ErrClosed) || errors.Is(err, mi.ErrStuck) {
		r.lastWords = reply.Log
		r.Close() // frees the proxy, if it is waiting for rr
	}
	<-r.gdbTurn
	if _, stopped := reply.Last("stopped"); stopped && err == nil {
		r.proxy.Stopped()
	}
	if err == nil || errors.As(err, new(*mi.Error)) {
		if lost := r.proxy.EndCalls(); lost != nil {
			err = lost
		}
	}
	return reply, err
}

// Do runs an MI command that leaves the replay where it is.
func (r *Replay) Do(ctx context.Context, operation string, args ...string) (mi.Reply, error) {
	if err := r.show(ctx); err != nil {
		return mi.Reply{}, err
	}
	return r.timed(ctx, operation, args...)
}

func (r *Replay) timed(parent context.Context, operation string, args ...string) (mi.Reply, error) {
	timeout := commandTimeout
	if readsSymbols.MatchString(operation) {
		timeout = symbolsTimeout
	}
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	defer r.guard(ctx)()
	reply, err := r.send(ctx, operation, args...)
	if err != nil && ctx.Err() != nil && !r.broken.Load() {
		if parent.Err() != nil {
			return reply, parent.Err()
		}
		return reply, fault.New(fault.Limit, "gdb was still working after %v and was interrupted.", timeout).Then("Ask for less.")
	}
	return reply, r.failure(ctx, err)
}

// Console runs a command of gdb's own language that leaves the replay where it is, and returns its output.
func (r *Replay) Console(ctx context.Context, command string) (string, error) {
	reply, err := r.Do(ctx, "-interpreter-exec console", command)
	return reply.Output, err
}

// Move runs an MI command that may resume the program. When ctx ends, the
// program stops where it is and Move returns normally.
func (r *Replay) Move(ctx context.Context, byLine bool, operation string, args ...string) (mi.Reply, error) {
	if err := r.Adopt(ctx); err != nil {
		return mi.Reply{}, err
	}
	origin, err := r.Here()
	if err != nil {
		return mi.Reply{}, r.failure(ctx, err)
	}
	r.proxy.BeginMotion(origin, byLine)
	if err := r.ForgetHalt(); err != nil {
		return mi.Reply{}, r.failure(ctx, err)
	}
	release := r.guard(ctx)
	reply, err := r.send(ctx, operation, args...)
	release()
	if err == nil || errors.As(err, new(*mi.Error)) {
		here, lost := r.Here()
		told := r.proxy.EndMotion()
		r.seen = seen{current: told, adopted: told, event: here.Event, moves: r.Moves()}
		if told {
			r.seen.tid = here.Tid
		}
		if lost != nil {
			err = lost
		}
	}
	return reply, r.failure(ctx, err)
}

// show makes gdb's reads current after rr was driven.
func (r *Replay) show(ctx context.Context) error {
	if r.review(); r.seen.current {
		return nil
	}
	_, err := r.Selection(ctx)
	return err
}

// catchUp prepares gdb for a call of a script. Within one event and thread no library
// or thread can have come or gone, so it is enough that the call first drops gdb's caches.
func (r *Replay) catchUp(ctx context.Context) (refresh []string, err error) {
	if r.review(); r.seen.current {
		return nil, nil
	}
	here, err := r.Here()
	if err != nil {
		return nil, r.failure(ctx, err)
	}
	if here.Event != r.seen.event || here.Tid != r.seen.tid {
		if err := r.Adopt(ctx); err != nil || !r.driven {
			return nil, err
		}
		return nil, r.ShowInlined(ctx, 0) // as after the other way, so that a frame's level does not depend on which it was
	}
	r.seen.current = true
	return []string{strconv.Itoa(here.Tid)}, nil
}

// Adopt makes gdb take the place that rr was driven to as its own latest stop.
func (r *Replay) Adopt(ctx context.Context) error {
	if r.review(); r.seen.adopted {
		return nil
	}
	here, err := r.Here()
	if err != nil {
		return r.failure(ctx, err)
	}
	if err := r.resumeInPlace(ctx); err != nil {
		r.Discard()
		return err
	}
	moved := here.Event != r.seen.event
	r.seen = seen{current: true, adopted: true, event: here.Event, tid: here.Tid, moves: r.Moves()}
	if _, err = gdb.Run[struct{}](ctx, r.Scripts, "breakpoints.catch_up", map[string]bool{"libraries": moved}); err != nil {
		r.Discard()
	}
	return err
}

// resumeInPlace has gdb insert its breakpoints, resume and see a stop, while rr stays where it is.
func (r *Replay) resumeInPlace(ctx context.Context) error {
	return r.proxy.InPlace(func() error {
		_, err := r.timed(ctx, "-exec-continue")
		return err
	})
}

// WatchpointsFit reports whether the processor has room for gdb's watchpoints.
// gdb itself finds out only when it next resumes.
func (r *Replay) WatchpointsFit(ctx context.Context) (bool, error) {
	selection, err := r.Selection(ctx)
	if err != nil {
		return false, err
	}
	if err := r.resumeInPlace(ctx); err != nil && !r.proxy.Refused() {
		return false, err
	}
	_, err = r.Select(ctx, selection)
	return !r.proxy.Refused(), err
}

// runScript is the replay's gdb.Scripts.
func (r *Replay) runScript(ctx context.Context, function, arguments string) (string, error) {
	refresh, err := r.catchUp(ctx)
	if err != nil {
		return "", err
	}
	reply, err := r.timed(ctx, "-rrscope "+function, append([]string{arguments}, refresh...)...)
	return reply.Str("json"), err
}

// Goroutine returns the id of the goroutine that is running at the present stop, or 0 if there is none.
func (r *Replay) Goroutine(ctx context.Context) (int, error) { return r.GoroutineOn(ctx, r.Stop().Tid) }
