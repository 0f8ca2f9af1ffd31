package rr

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rrscope/rrscope/app/rsp"
)

// Changing hands costs a checkpoint and a restore. So a cursor keeps the engine
// through the short gaps between its requests, until it has had it for a slice.
const (
	slice    = 300 * time.Millisecond
	shortGap = 15 * time.Millisecond
	askAgain = 2 * time.Millisecond
)

// turns says who has an engine.
type turns struct {
	mu      sync.Mutex // held during a request
	owner   *Cursor    // whose place the engine stands at; nil if nobody's
	since   time.Time  // it became the owner
	lastUse time.Time
	waiting atomic.Int32

	haltMu sync.Mutex
	active *Cursor // whose request is under way
}

// acquire waits for the turn. The engine may then stand anywhere.
func (e *engine) acquire(c *Cursor) {
	e.waiting.Add(1)
	defer e.waiting.Add(-1)
	for e.mu.Lock(); e.owner != c && e.owner != nil && !e.closed.Load() && e.ownerHolds(c); e.mu.Lock() {
		e.mu.Unlock()
		time.Sleep(askAgain)
	}
	e.haltMu.Lock()
	defer e.haltMu.Unlock()
	if e.active = c; c.halted.Load() {
		e.client.Halt()
	} else {
		e.client.Proceed()
	}
}

func (e *engine) ownerHolds(against *Cursor) bool {
	switch {
	case e.owner.released.Load() || (e.owner.background && !against.background):
		return false
	case e.diverted:
		return true
	}
	return time.Since(e.lastUse) < shortGap && time.Since(e.since) < slice
}

func (e *engine) release() {
	e.haltMu.Lock()
	e.active = nil
	e.haltMu.Unlock()
	e.lastUse = time.Now()
	e.mu.Unlock()
}

// takeOver makes a cursor the owner, and keeps the last one's place for it. It reports whether that was another.
func (e *engine) takeOver(c *Cursor) (changed bool, err error) {
	if e.closed.Load() {
		return false, rsp.ErrLost
	} else if e.owner == c {
		return false, nil
	}
	err = e.leaveDiversion()
	if last := e.owner; err == nil && last != nil && !last.adrift && !last.background && !last.released.Load() {
		if _, err = e.Here(); err == nil && !e.atExec() {
			_, err = e.remember()
		}
		last.left = e.place
	}
	e.owner, e.since = c, time.Now()
	return true, err
}

// comeBack goes to where a cursor was when it lost the engine. An interrupt must not stop that.
func (e *engine) comeBack(c *Cursor) error {
	left := c.left
	if err := e.unhalted(func() error { return e.Seek(left.here.Moment) }); err != nil {
		return err
	}
	e.stop, e.backward, e.moves = left.stop, left.backward, left.moves
	return nil
}

// unhalted does short work that neither an interrupt nor another cursor may break into.
func (e *engine) unhalted(work func() error) error {
	c := e.active
	if c.returning {
		return work()
	}
	c.returning = true
	e.client.Proceed()
	defer func() {
		if c.returning = false; c.halted.Load() {
			e.client.Halt()
		}
	}()
	return work()
}

// interrupted returns an error once the active cursor has been halted.
func (e *engine) interrupted() error {
	if c := e.active; c.halted.Load() && !c.returning {
		return context.Canceled
	}
	return nil
}

// pause is called between the steps of long work, where its place does not matter. It lets others have their turns.
func (e *engine) pause() error {
	c := e.active
	if e.waiting.Load() > 0 && !c.returning && (c.background || time.Since(e.since) >= slice) {
		c.adrift = true
		e.release()
		time.Sleep(2 * askAgain)
		e.acquire(c)
		_, err := e.takeOver(c)
		if c.adrift = false; err != nil {
			return err
		}
	}
	return e.interrupted()
}
