package rr

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// maxLeaks retires an engine, because rr can leak a forked checkpoint at a restart.
const maxLeaks = 100

// Cursor is one user's place in a replay. It is not safe for concurrent use, but Halt and Release may be called from anywhere.
type Cursor struct {
	engine  *engine
	engines *Engines

	known place // as of its last request
	left  place // as of when it lost the engine, if it has

	intent Intent

	background bool // it is the pass's, and gives way to all others
	adrift     bool // it has no place to keep
	returning  bool
	diverted   bool
	halted     atomic.Bool
	released   atomic.Bool
	lost       atomic.Bool
}

var _ timeline.Timeline = (*Cursor)(nil)

// here runs work with the engine at the cursor's place.
func (c *Cursor) here(work func(*engine) error) error { return c.request(true, work) }

// anywhere runs work that begins by going somewhere else.
func (c *Cursor) anywhere(work func(*engine) error) error { return c.request(false, work) }

func (c *Cursor) request(inPlace bool, work func(*engine) error) error {
	e := c.engine
	if c.released.Load() {
		return rsp.ErrLost
	}
	e.acquire(c)
	defer e.release()
	changed, err := e.takeOver(c)
	moves := e.moves
	if err == nil && changed && inPlace && c.left.here != nil {
		err = e.comeBack(c)
		moves = e.moves
	} else if changed {
		moves-- // wherever that is, it is news to this cursor
	}
	if c.adrift = false; err == nil {
		err = safely.Do(func() error { return work(e) })
	}
	if errors.Is(err, rsp.ErrLost) && !c.released.Load() {
		e.close() // even if rr lives, it no longer makes sense
	}
	count := c.known.moves
	if e.moves != moves {
		count++
	}
	c.known, c.diverted = e.place, e.diverted
	c.known.moves = count
	return err
}

func ask[T any](c *Cursor, inPlace bool, work func(*engine) (T, error)) (result T, err error) {
	err = c.request(inPlace, func(e *engine) (err error) {
		result, err = work(e)
		return err
	})
	return result, err
}

// Stop returns why the replay last stopped.
func (c *Cursor) Stop() rsp.Stop { return c.known.stop }

// Moves rises whenever the cursor may have moved.
func (c *Cursor) Moves() int { return c.known.moves }

// WentBackward reports which way the last motion went.
func (c *Cursor) WentBackward() bool { return c.known.backward }

// HasLog reports whether softticks keeps a timeline for this replay. If not, its questions are answered by traps.
func (c *Cursor) HasLog() bool { return c.engine.log != nil }

// AtExec reports whether running forwards has brought the process to its exec. The replay may have died there.
func (c *Cursor) AtExec() bool {
	e, p := c.engine, c.known
	if _, execs := e.target.Next(); !execs || p.backward {
		return false
	}
	if e.closed.Load() {
		return strings.Contains(e.stderr.wait(), execDeath)
	}
	return p.stop.Silent && !p.stop.Halted && p.here != nil && p.here.Event >= e.target.LastEvent()
}

// Here returns where the replay is.
func (c *Cursor) Here() (Position, error) {
	if c.known.here != nil {
		return *c.known.here, nil
	}
	return ask(c, true, (*engine).Here)
}

// Now is Here, for only the moment.
func (c *Cursor) Now() (moment.Moment, error) {
	here, err := c.Here()
	return here.Moment, err
}

// Registers returns the stopped thread's registers. It is much cheaper than Here.
func (c *Cursor) Registers() (rsp.Registers, error) {
	if c.known.here != nil {
		return c.known.here.Regs, nil
	}
	return ask(c, true, (*engine).Registers)
}

// Read returns as much as is mapped of size bytes at an address.
func (c *Cursor) Read(address uint64, size int) ([]byte, error) {
	return ask(c, true, func(e *engine) ([]byte, error) { return e.Read(address, size) })
}

// ReadNear is Read that first looks in the stack that Here has fetched.
func (c *Cursor) ReadNear(here Position, address uint64, size int) ([]byte, error) {
	if known, ok := here.OnStack(address, size); ok {
		return known, nil
	}
	return c.Read(address, size)
}

// Seek goes to exactly a moment of the target, or fails.
func (c *Cursor) Seek(m moment.Moment) error {
	return c.anywhere(func(e *engine) error { return e.Seek(m) })
}

// Rewind goes to the start of the target.
func (c *Cursor) Rewind() error { return c.Seek(c.engine.start) }

// SeekEvent goes to the first place where the process can stop once the event is complete.
func (c *Cursor) SeekEvent(event int64) (Position, error) {
	return ask(c, false, func(e *engine) (Position, error) { return e.SeekEvent(event) })
}

// SeekTick goes to where the scheduled thread first has so many ticks.
func (c *Cursor) SeekTick(tick int64) error {
	return c.here(func(e *engine) error { return e.SeekTick(tick) })
}

// Remember keeps a checkpoint here, which makes coming back quick.
func (c *Cursor) Remember() error {
	_, err := ask(c, true, (*engine).remember)
	return err
}

// Focus makes another thread the stopped one, if it exists now. Its moment is
// restorable only between events, as after SeekEvent.
func (c *Cursor) Focus(tid int) (alive bool, err error) {
	return ask(c, true, func(e *engine) (bool, error) { return e.Focus(tid) })
}

// Step runs one instruction of the stopped thread. Other threads run as they did meanwhile.
func (c *Cursor) Step(direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	return ask(c, true, func(e *engine) (rsp.Stop, error) { return e.Step(direction, traps) })
}

// Run goes to the next trap in any thread, or to a boundary. Signals do not stop it.
func (c *Cursor) Run(direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	return ask(c, true, func(e *engine) (rsp.Stop, error) { return e.Run(direction, traps) })
}

// RunFor is Run that gives up after a time, and then reports a Halted stop.
func (c *Cursor) RunFor(ctx context.Context, patience time.Duration, direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	if c.HasLog() { // a search backwards that is cut short stands nowhere in particular
		return c.Run(direction, traps)
	}
	halted := make(chan struct{})
	timer := time.AfterFunc(patience, safely.Func(func() {
		defer close(halted)
		c.Halt()
	}))
	stop, err := c.Run(direction, traps)
	if timer.Stop() {
		return stop, err
	}
	if <-halted; ctx.Err() != nil {
		return stop, ctx.Err()
	}
	if c.Proceed(); errors.Is(err, context.Canceled) {
		err = nil
	}
	return stop, err
}

// FinishRepeat runs to the end of the repeated string instruction that the thread is at.
func (c *Cursor) FinishRepeat() (Position, error) { return ask(c, true, (*engine).FinishRepeat) }

// Fits reports whether the processor has room for the watchpoints.
func (c *Cursor) Fits(watchpoints rsp.Traps) (bool, error) {
	for trap, conditions := range watchpoints {
		if fits, err := c.FitsBeside(trap, conditions, watchpoints); !fits {
			return false, err
		}
	}
	return true, nil
}

// FitsBeside reports whether the processor has room for a watchpoint beside others.
func (c *Cursor) FitsBeside(trap rsp.Trap, conditions string, others rsp.Traps) (bool, error) {
	return ask(c, true, func(e *engine) (bool, error) { return e.client.Install(trap, conditions, others) })
}

// Decode has softticks' decoder describe machine code, in the JSON of docker/softticks/describe.cc.
func (c *Cursor) Decode(address uint64, code []byte) (json.RawMessage, error) {
	return ask(c, true, func(e *engine) (json.RawMessage, error) {
		return e.channel.askBytes(decode, request{address}.bytes(code))
	})
}

// Halt stops the cursor's current motion or search, and every later one until Proceed.
func (c *Cursor) Halt() {
	e := c.engine
	e.haltMu.Lock()
	defer e.haltMu.Unlock()
	if c.halted.Store(true); e.active == c {
		e.client.Halt()
	}
}

// Proceed ends the effect of Halt.
func (c *Cursor) Proceed() { c.halted.Store(false) }

// Running reports whether rr is working for the cursor now.
func (c *Cursor) Running() bool {
	c.engine.haltMu.Lock()
	defer c.engine.haltMu.Unlock()
	return c.engine.active == c
}

// Usable reports whether the cursor can take another request.
func (c *Cursor) Usable() bool { return !c.released.Load() && c.engine.usable() }

// Lost reports whether rr has gone, other than because the cursor was released.
func (c *Cursor) Lost() bool { return c.lost.Load() || (!c.released.Load() && !c.engine.usable()) }

// Worn reports whether the engine has leaked enough to be replaced.
func (c *Cursor) Worn() bool { return c.engine.worn() }

// Explain turns the loss of rr into an error for the caller, and returns any other error as it is.
func (c *Cursor) Explain(ctx context.Context, err error) error { return c.engine.explain(ctx, err) }

// Release gives up the cursor. If rr is still working for it, rr is ended.
func (c *Cursor) Release() {
	if c.released.Swap(true) {
		return
	}
	c.lost.Store(!c.engine.usable())
	c.Halt()
	c.engines.leave(c)
}
