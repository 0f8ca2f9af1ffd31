package replay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/traces"
)

// rememberAfter is how long a session rests before its position gets a checkpoint.
// Agents think for longer than that between calls, so they never wait for one.
const rememberAfter = 25 * time.Millisecond

const askAgainAfter = 200 * time.Millisecond

// Pool keeps at most a set number of replays alive. They are only a cache: it
// closes the least recently used to make room, and any that stay idle.
type Pool struct {
	launcher    *Launcher
	capacity    int
	idleTimeout time.Duration

	mu      sync.Mutex
	slots   []*slot       // least recently used first
	changed chan struct{} // closed and replaced when a slot comes free
	closed  bool
}

type slot struct {
	owner   string
	replay  *Replay // nil while it starts
	busy    bool
	tending bool   // busy with the pool's own work, which is brief
	yield   func() // asks a busy replay's user to give it up
	timer   *time.Timer
}

// Lease is the use of one replay.
type Lease struct {
	*Replay
	Fresh bool // it has just started
	pool  *Pool
	slot  *slot
}

// NewPool returns an empty pool.
func NewPool(launcher *Launcher, capacity int, idleTimeout time.Duration) *Pool {
	return &Pool{launcher: launcher, capacity: max(capacity, 1), idleTimeout: idleTimeout, changed: make(chan struct{})}
}

// Acquire returns the owner's idle replay of the target, or starts one. It waits
// only if every replay is in use. Queries share the owner "". To avoid deadlock,
// release one lease before acquiring another.
func (p *Pool) Acquire(ctx context.Context, owner string, target Target) (*Lease, error) {
	for {
		s, changed, err := p.claim(owner, target)
		if err != nil {
			return nil, err
		}
		if s != nil {
			return p.fill(ctx, s, owner, target)
		}
		select {
		case <-changed:
		case <-time.After(askAgainAfter):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// claim marks the best slot busy, or returns a channel to wait on.
func (p *Pool) claim(owner string, target Target) (*slot, <-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, nil, fault.New(fault.Unavailable, "The service is stopping.").Then("Call again once it is back: sessions are kept.")
	}
	at := slices.IndexFunc(p.slots, func(s *slot) bool {
		return s.owner == owner && (!s.busy || s.tending) && (owner != "" || s.replay.Target.Same(target))
	})
	if at < 0 && len(p.slots) < p.capacity {
		at, p.slots = len(p.slots), append(p.slots, &slot{})
	}
	if at < 0 {
		at = slices.IndexFunc(p.slots, func(s *slot) bool { return !s.busy })
	}
	if at < 0 {
		p.askForRoom()
	}
	if at < 0 || p.slots[at].tending {
		return nil, p.changed, nil
	}
	s := p.slots[at]
	if s.busy = true; s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	return s, nil, nil
}

// askForRoom needs the lock.
func (p *Pool) askForRoom() {
	for _, s := range p.slots {
		if s.yield != nil {
			s.yield()
		}
	}
}

// OnPressure has yield called, from time to time, while other calls wait for a replay. It must not block.
func (l *Lease) OnPressure(yield func()) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.slot.yield = yield
}

// fill makes a claimed slot hold a replay of the target.
func (p *Pool) fill(ctx context.Context, s *slot, owner string, target Target) (*Lease, error) {
	if old := s.replay; old != nil {
		if s.owner == owner && old.Target.Same(target) && old.Usable() && !old.Worn() {
			return &Lease{Replay: old, pool: p, slot: s}, nil
		}
		old.Close()
	}
	var replay *Replay
	err := safely.Do(func() (err error) { // a panic must not cost the slot
		replay, err = p.launcher.Launch(ctx, target)
		return err
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil && p.closed {
		replay.Close()
		err = context.Canceled
	}
	if err != nil {
		p.remove(s)
		return nil, err
	}
	s.owner, s.replay = owner, replay
	return &Lease{Replay: replay, Fresh: true, pool: p, slot: s}, nil
}

// remove needs the lock.
func (p *Pool) remove(s *slot) {
	p.slots = slices.DeleteFunc(p.slots, func(other *slot) bool { return other == s })
	close(p.changed)
	p.changed = make(chan struct{})
}

// Release returns the replay to the pool. Calling it again does nothing.
func (l *Lease) Release() {
	if l.slot != nil {
		l.pool.release(l.slot, l.slot.owner != "")
		l.slot = nil
	}
}

func (p *Pool) release(s *slot, remember bool) {
	usable := s.replay.Usable()
	if !usable {
		s.replay.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.remove(s); !usable || p.closed {
		return
	}
	p.slots, s.busy, s.tending, s.yield = append(p.slots, s), false, false, nil
	if remember {
		p.tendAfter(s, rememberAfter, func(r *Replay) {
			ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
			defer cancel()
			_ = r.Drive(ctx, r.Remember) // a failure closes the replay, and the next call revives the session
		})
	} else {
		p.tendAfter(s, p.idleTimeout, (*Replay).Close)
	}
}

// tendAfter does work on a slot that stays idle for the delay. It needs the lock.
func (p *Pool) tendAfter(s *slot, delay time.Duration, work func(*Replay)) {
	var timer *time.Timer
	timer = time.AfterFunc(delay, safely.Func(func() {
		p.mu.Lock()
		idle := s.timer == timer && !s.busy
		if idle {
			s.busy, s.tending = true, true
		}
		p.mu.Unlock()
		if !idle {
			return
		}
		defer p.release(s, false)
		if safely.Do(func() error { work(s.replay); return nil }) != nil {
			s.replay.Discard()
		}
	}))
	s.timer = timer
}

// drop closes the replays that match, even while they are in use.
func (p *Pool) drop(matches func(*slot) bool) {
	var doomed []*Replay
	p.mu.Lock()
	for _, s := range slices.Clone(p.slots) {
		if s.replay == nil || !matches(s) {
			continue
		}
		doomed = append(doomed, s.replay)
		if !s.busy {
			s.timer.Stop()
			s.timer = nil
			p.remove(s)
		}
	}
	p.mu.Unlock()
	for _, replay := range doomed {
		replay.Close()
	}
}

// DropOwner closes an owner's replay.
func (p *Pool) DropOwner(owner string) { p.drop(func(s *slot) bool { return s.owner == owner }) }

// DropQueries closes the idle replays that queries of a trace have left.
func (p *Pool) DropQueries(tracePath string) {
	p.drop(func(s *slot) bool { return s.owner == "" && !s.busy && s.replay.Target.Trace.Path == tracePath })
	p.launcher.engines.DropTrace(tracePath, false)
}

// DropTrace closes every replay of a trace.
func (p *Pool) DropTrace(trace *traces.Trace) {
	p.drop(func(s *slot) bool { return s.replay.Target.Trace.Path == trace.Path })
	p.launcher.engines.DropTrace(trace.Path, true)
}

// Close closes every replay and refuses new ones.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.drop(func(*slot) bool { return true })
	p.launcher.engines.Close()
}

// Prepare starts the pass over a target, ahead of the first question about it.
func (p *Pool) Prepare(target Target) { p.launcher.engines.Prepare(target) }

// OpenPrivate starts an rr with no gdb, which is shared with nobody and takes no place in the pool.
func (p *Pool) OpenPrivate(target Target) (*rr.Opening, error) {
	return p.launcher.engines.OpenPrivate(target)
}

// Live returns the number of live replays.
func (p *Pool) Live() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.slots)
}
