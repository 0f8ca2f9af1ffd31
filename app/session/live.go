package session

import (
	"context"
	"errors"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/traces"
)

// deadOnArrival is how soon a kept replay must fail to count as having died before the call.
const deadOnArrival = 50 * time.Millisecond

// live is a session during a call, with its replay.
type live struct {
	*Session
	*Manager
	trace *traces.Trace
	r     *replay.Lease
}

// with runs work with the session's replay at the stored moment, and stores what it changed.
func with[T any](ctx context.Context, m *Manager, ref Ref, work func(context.Context, *live) (T, error)) (T, error) {
	return withAnywhere(ctx, m, ref, func(ctx context.Context, l *live) (result T, err error) {
		if err := l.resume(ctx); err != nil {
			return result, err
		}
		return work(ctx, l)
	})
}

// withAnywhere is with for work that begins by calling resume, jump or use.
func withAnywhere[T any](ctx context.Context, m *Manager, ref Ref, work func(context.Context, *live) (T, error)) (T, error) {
	return locked(ctx, m, ref, func(ctx context.Context, s *Session) (T, error) {
		began := time.Now()
		result, lost, err := attempt(ctx, m, s, work)
		if lost && time.Since(began) < deadOnArrival && ctx.Err() == nil {
			if s, err = m.LoadOpen(ctx, ref); err == nil {
				result, _, err = attempt(ctx, m, s, work)
			}
		}
		return result, err
	})
}

func attempt[T any](ctx context.Context, m *Manager, s *Session, work func(context.Context, *live) (T, error)) (result T, lost bool, err error) {
	l := &live{Session: s, Manager: m}
	if l.trace, err = m.Trace(s); err != nil {
		return result, false, err
	}
	finished := false
	defer func() { l.release(finished) }()
	result, err = work(ctx, l)
	if err != nil && (l.r == nil || !l.r.Usable()) {
		return result, l.r != nil && fault.CodeOf(err) == fault.Unavailable, err
	}
	// Even a failed command may have moved or set something.
	if failed := m.save(ctx, s); failed != nil {
		return result, false, failed
	}
	finished = true
	return result, false, err
}

// release gives the replay back. One that may no longer match the row is not kept.
func (l *live) release(matchesRow bool) {
	if l.r == nil {
		return
	}
	if !matchesRow || l.r.Fresh {
		l.r.Discard()
	}
	l.r.Release()
	l.r = nil
}

// resume brings the replay to the stored moment and selection, if it is not there.
func (l *live) resume(ctx context.Context) error {
	target, err := replay.TargetOf(l.trace, l.At)
	if err != nil {
		return err
	}
	if err := l.use(ctx, target); err != nil {
		return err
	}
	if here, err := l.r.Here(); err == nil && here.Same(l.At) && !l.r.Fresh {
		return nil
	}
	return l.arrive(ctx, func() error { return l.r.Seek(l.At) }, &sight{l.Selection, l.At.Hidden})
}

// use makes l.r the session's replay of a target. Follow it with arrive.
func (l *live) use(ctx context.Context, target replay.Target) (err error) {
	if l.r != nil && l.r.Target.Same(target) {
		return nil
	}
	l.release(false)
	l.r, err = l.pool.Acquire(ctx, l.Row.ID, target)
	return err
}

// sight is what gdb is to show on arrival.
type sight struct {
	replay.Selection
	hidden int // inlined frames
}

// arrive drives the replay, and has gdb catch up. A fresh gdb gets the session's
// settings and breakpoints only then, when their libraries are loaded.
func (l *live) arrive(ctx context.Context, drive func() error, shown *sight) error {
	err := l.r.Drive(ctx, drive)
	if err == nil {
		err = l.r.Adopt(ctx)
	}
	if err == nil && l.r.Fresh {
		l.r.Fresh, err = false, l.restore(ctx)
	}
	if err == nil && shown != nil {
		err = l.r.ShowInlined(ctx, shown.hidden)
	}
	if err == nil && shown != nil {
		_, err = l.r.Select(ctx, shown.Selection)
	}
	if err != nil {
		l.r.Discard()
	}
	return err
}

// restore gives a fresh gdb the session's settings and breakpoints.
func (l *live) restore(ctx context.Context) error {
	for _, command := range l.Setup {
		if _, err := l.r.Console(ctx, command); !refused(err) && err != nil {
			return err
		}
	}
	return l.restorePoints(ctx)
}

// jump moves the session to a moment of its trace, in whichever process.
func (l *live) jump(ctx context.Context, m moment.Moment, selection *replay.Selection) error {
	target, err := replay.TargetOf(l.trace, m)
	if err != nil {
		return err
	}
	if err := l.use(ctx, target); err != nil {
		return err
	}
	if selection == nil {
		selection = &replay.Selection{Tid: m.Tid}
	}
	fresh := l.r.Fresh
	return l.arrive(ctx, func() error {
		if fresh {
			return l.r.Seek(m)
		}
		return errors.Join(l.r.Remember(), l.r.Seek(m)) // so that coming back is quick
	}, &sight{*selection, m.Hidden})
}

// refused reports whether gdb turned a command down, as opposed to failing itself.
func refused(err error) bool { return err != nil && fault.CodeOf(err) == fault.Invalid }
