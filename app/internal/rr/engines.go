package rr

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/sandbox"
)

const (
	// checkpointBudget bounds the memory that the pass's checkpoints of one target hold. So does a quarter of the sandbox's limit.
	checkpointBudget = 1 << 30
	// quiet is how long an engine must have had no request for the pass to go on. Agents think for longer between calls.
	quiet = 300 * time.Millisecond
	// spareEngines is how many are kept with no user, for the sake of what their passes left.
	spareEngines = 2
	// releaseGrace is how long rr may go on working for a cursor that was released.
	releaseGrace = time.Second
)

// Engines starts engines, and shares those that have a timeline.
type Engines struct {
	cfg  config.Config
	box  *sandbox.Sandbox
	host *host.Host

	mu     sync.Mutex
	all    []*shared // least recently used first
	closed bool
	// needCounter holds the ids of the traces that only a hardware counter replays.
	needCounter map[string]bool
}

// shared is an engine and its users.
type shared struct {
	*engine
	ready chan struct{} // closed once it has connected, or failed to
	err   error
	users int
	idle  *time.Timer
	// A private engine has only the cursor that it was started for, and ends with it.
	private bool
}

// NewEngines returns an empty set.
func NewEngines(cfg config.Config, box *sandbox.Sandbox, h *host.Host) *Engines {
	return &Engines{cfg: cfg, box: box, host: h, needCounter: map[string]bool{}}
}

// Opening is a cursor whose engine may still be starting.
type Opening struct {
	cursor *Cursor
	engine *shared
}

// Open begins to open a cursor on a target. Follow it with Wait or Abandon.
func (s *Engines) Open(target Target) (*Opening, error) { return s.open(target, false) }

// OpenPrivate is Open on an engine that no other cursor will use.
func (s *Engines) OpenPrivate(target Target) (*Opening, error) { return s.open(target, true) }

func (s *Engines) open(target Target, private bool) (*Opening, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, fault.New(fault.Unavailable, "The service is stopping.").Then("Call again once it is back: sessions are kept.")
	}
	s.noteFailedTrials()
	at := slices.IndexFunc(s.all, func(e *shared) bool {
		return !private && !e.private && e.log != nil && e.target.Same(target) && e.usable() && !e.worn()
	})
	if at < 0 {
		started, err := s.start(target)
		if err != nil {
			return nil, err
		}
		at, s.all, started.private = len(s.all), append(s.all, started), private
	}
	e := s.all[at]
	if e.users++; e.idle != nil {
		e.idle.Stop()
	}
	return &Opening{&Cursor{engine: e.engine, engines: s}, e}, nil
}

// noteFailedTrials needs the lock.
func (s *Engines) noteFailedTrials() {
	for _, e := range s.all {
		if e.failedTrial() {
			s.needCounter[e.target.Trace.ID] = true
		}
	}
}

func (s *Engines) start(target Target) (*shared, error) {
	e := &shared{engine: &engine{target: target}, ready: make(chan struct{})}
	if s.cfg.Timeline != "trap" && !s.needCounter[target.Trace.ID] {
		e.log = &logbook{}
	}
	if err := e.spawn(s.box, s.host); err != nil {
		e.close()
		return nil, err
	}
	safely.Go(func() {
		e.err = safely.Do(func() error { return e.connect(min(checkpointBudget, s.cfg.MaxMemory/4)) })
		if close(e.ready); e.err == nil && e.log != nil {
			e.passInBackground()
		}
	})
	return e, nil
}

// Wait returns the cursor, at the start of the target.
func (o *Opening) Wait(ctx context.Context) (*Cursor, error) {
	select {
	case <-o.engine.ready:
	case <-ctx.Done():
		o.Abandon()
		return nil, ctx.Err()
	}
	err := o.engine.err
	if err == nil {
		err = o.cursor.Rewind()
	}
	if err != nil {
		defer o.Abandon()
		if o.engine.err != nil {
			o.engine.close()
		}
		return nil, o.cursor.Explain(ctx, err)
	}
	return o.cursor, nil
}

// Abandon releases the cursor, whether or not Wait has returned it.
func (o *Opening) Abandon() { o.cursor.Release() }

// Prepare starts a target's pass, ahead of the first question about it.
func (s *Engines) Prepare(target Target) {
	if opening, err := s.Open(target); err == nil { // that question will meet the same error
		opening.Abandon()
	}
}

// leave notes that a cursor has gone. Its engine is kept for a while if others can use it.
func (s *Engines) leave(c *Cursor) {
	if e := c.engine; e.log != nil && c.Running() {
		time.AfterFunc(releaseGrace, safely.Func(func() {
			if c.Running() {
				e.close()
			}
		}))
	}
	spare := 0
	s.drop(func() {
		if at := slices.IndexFunc(s.all, func(e *shared) bool { return e.engine == c.engine }); at >= 0 {
			e := s.all[at]
			s.all = append(slices.Delete(s.all, at, at+1), e)
			if e.users--; e.users == 0 {
				e.idle = time.AfterFunc(s.cfg.IdleTimeout, safely.Func(func() {
					s.drop(nil, func(other *shared) bool { return other == e && e.users == 0 })
				}))
			}
		}
		for _, e := range s.all {
			if e.users == 0 && !e.private {
				spare++
			}
		}
	}, func(e *shared) bool {
		if e.users > 0 || e.private {
			return e.users == 0
		}
		spare--
		return spare >= spareEngines || e.log == nil || !e.usable()
	})
}

// drop closes the engines that match, oldest first. It runs first, if there is one, under the same lock.
func (s *Engines) drop(first func(), matches func(*shared) bool) {
	var doomed []*shared
	s.mu.Lock()
	if s.noteFailedTrials(); first != nil {
		first()
	}
	s.all = slices.DeleteFunc(s.all, func(e *shared) bool {
		if !matches(e) {
			return false
		}
		if doomed = append(doomed, e); e.idle != nil {
			e.idle.Stop()
		}
		return true
	})
	s.mu.Unlock()
	for _, e := range doomed {
		e.close()
	}
}

// DropTrace closes the engines of a trace: all of them, or only those with no user.
func (s *Engines) DropTrace(path string, evenInUse bool) {
	s.drop(nil, func(e *shared) bool { return e.target.Trace.Path == path && (evenInUse || e.users == 0) })
}

// Close closes every engine and refuses new ones.
func (s *Engines) Close() { s.drop(func() { s.closed = true }, func(*shared) bool { return true }) }

func (e *engine) worn() bool { return e.leaks.Load() >= maxLeaks }

// passInBackground takes the pass to the end, whenever nobody else wants the engine.
func (e *engine) passInBackground() {
	c := &Cursor{engine: e, background: true}
	for complete := false; !complete && !e.closed.Load(); {
		if wait := quiet - e.idleFor(c); wait > 0 {
			time.Sleep(wait)
			continue
		}
		err := c.anywhere(func(e *engine) error {
			if complete = e.log.complete; complete {
				return nil
			}
			return e.passStretch()
		})
		if err != nil {
			e.close() // the next user starts afresh, and meets the error if it matters
		}
	}
}

// idleFor returns how long the engine has had no request but a cursor's own.
func (e *engine) idleFor(c *Cursor) time.Duration {
	if e.waiting.Load() > 0 || !e.mu.TryLock() {
		return 0
	}
	defer e.mu.Unlock()
	if e.owner == c || e.log.complete {
		return quiet
	}
	return time.Since(e.lastUse)
}
