package rr

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

const (
	// nearTicks is the distance within which stepping is quicker than asking rr to seek.
	nearTicks = 20
	// maxWalk bounds the steps to a moment. Only a loop with no conditional branch needs many.
	maxWalk = 200_000
	// repeatSlack is how far before its goal a string instruction is stopped: a watchpoint in one fires late.
	repeatSlack = 256
)

// errMissed means that one way of reaching a moment went past it.
var errMissed = errors.New("missed the moment")

func (e *engine) Seek(m moment.Moment) error {
	if err := e.leaveDiversion(); err != nil {
		return err
	}
	if m.IsBare() {
		return e.goTo(instant{m.Clock, m.PC})
	}
	if here, err := e.Here(); err != nil || here.Same(m) {
		return err
	}
	for _, approach := range []func(moment.Moment) error{e.seekByCheckpoint, e.seekByClock, e.seekByTicks, e.seekByEvent} {
		if err := approach(m); !errors.Is(err, errMissed) && !errors.Is(err, rsp.ErrNoSuchPlace) {
			return err
		}
	}
	missed := fault.New(fault.Conflict, "The replay did not pass through moment %s (event %d, tick %d).", m, m.Event, m.Ticks).
		Then("Check the trace with trace_info(verify=true).")
	return e.target.Trace.BlameRandom(missed, e.stderr.soFar())
}

// restart goes to an event or a tick, given as rsp.Client.Restart takes it.
//
// rr keeps a checkpoint of where it last restarted, and frees it only when it next restarts from one.
// A restart from one that is kept anyway therefore goes first, where there is one near.
func (e *engine) restart(where string, near *checkpoint) (Position, error) {
	if near == nil {
		e.leaks.Add(1)
	} else if !e.atLastingRestart {
		if err := e.restore(near); err != nil {
			return Position{}, err
		}
	}
	e.atLastingRestart = false
	return e.restartAt(where)
}

func (e *engine) restartAt(where string) (Position, error) {
	stop, err := e.client.Restart(where)
	if err != nil {
		return Position{}, err
	}
	e.arrive(stop)
	e.scheduled = true
	return e.Here()
}

func (e *engine) seekByCheckpoint(m moment.Moment) error {
	at := slices.IndexFunc(e.checkpoints, func(c *checkpoint) bool { return c.at.Same(m) })
	if at < 0 {
		return errMissed
	}
	if err := e.restore(e.checkpoints[at]); err != nil {
		return err
	}
	return e.arrived(m)
}

// seekByClock misses the few moments that share their instant with an earlier one, as around an event.
func (e *engine) seekByClock(m moment.Moment) error {
	if e.log == nil || m.Clock == 0 || m.Digest == 0 {
		return errMissed
	}
	if m.End {
		return e.seekEnd(m)
	}
	if err := e.goTo(instant{m.Clock, m.PC}); err != nil {
		return err
	}
	here, err := e.Here()
	if err != nil || here.Same(m) {
		return err
	} else if m.Cursor != 0 && here.Event == m.Event && here.Tid == m.Tid {
		return e.walk(m)
	}
	return errMissed
}

func (e *engine) seekEnd(m moment.Moment) error {
	if err := e.goTo(never); err != nil {
		return err
	}
	return e.arrived(m)
}

// arrived checks for the moment after a restart, which names the thread that runs
// next. The moment's thread may be another: one that has just been switched out.
func (e *engine) arrived(m moment.Moment) error {
	here, err := e.Here()
	if err != nil || here.Same(m) {
		return err
	}
	if here.Event != m.Event || here.Tid == m.Tid || here.End {
		return errMissed
	}
	scheduled := e.stop
	if alive, err := e.Focus(m.Tid); err != nil || !alive {
		return errors.Join(err, errMissed)
	}
	if here, err = e.Here(); err != nil || here.Same(m) {
		return err
	}
	e.arrive(scheduled)
	e.scheduled = true
	return errMissed
}

func (e *engine) Focus(tid int) (alive bool, err error) {
	if err := e.land(); err != nil {
		return false, err
	}
	replies, err := e.client.Exchange("T" + e.client.ThreadID(tid))
	if err != nil || replies[0] != "OK" {
		return false, err
	}
	e.arrive(rsp.Stop{Tid: tid, Silent: true})
	return true, nil
}

// seekByTicks makes the best use of rr's own checkpoints, but needs the moment's thread to be the scheduled one.
func (e *engine) seekByTicks(m moment.Moment) error {
	here, err := e.Here()
	if err != nil {
		return err
	}
	if here.Tid != m.Tid || m.Ticks <= nearTicks || m.End || e.log != nil {
		return errMissed
	}
	if here.Ticks >= m.Ticks {
		if !e.scheduled && !e.ownsNextEvent(here) {
			return errMissed
		}
		if err := e.approachTick(m); err != nil {
			return err
		}
	}
	return e.walk(m)
}

// ownsNextEvent reports whether the stopped thread is sure to be the scheduled one.
func (e *engine) ownsNextEvent(here Position) bool {
	return e.alone && !here.End
}

// approachTick goes to the tick before the moment's. One tick can span several events, and rr would choose the last.
func (e *engine) approachTick(m moment.Moment) error {
	var near *checkpoint
	if e.alone { // rr counts the ticks of the scheduled thread, and a checkpoint may have another
		near = e.lastingBefore(m.Event + 1)
	}
	_, err := e.restart("t"+strconv.FormatInt(m.Ticks-1, 10), near)
	return err
}

func (e *engine) seekByEvent(m moment.Moment) error {
	if m.Digest != 0 { // it may be anywhere up to the next event
		if err := e.coverEvent(m.Event + 1); err != nil {
			return err
		}
	}
	// rr overshoots an event at which it cannot stop, so back off until it does not.
	for back := int64(0); ; back = 2*back + 1 {
		event := max(m.Event-back, e.start.Event)
		here, err := e.restartAfter(event)
		if err != nil {
			return err
		}
		if here.Event <= m.Event && (m.End || !here.End) {
			break
		}
		if event == e.start.Event {
			return errMissed
		}
	}
	if m.End {
		if _, err := e.Run(Forward, nil); err != nil {
			return err
		}
	}
	if err := e.arrived(m); !errors.Is(err, errMissed) {
		return err
	}
	return e.walk(m)
}

// rr unmaps the stack of its system call buffer as a thread enters exit, and nothing
// can be unwound from there. For that event, SeekEvent stops just before the call.
func (e *engine) SeekEvent(event int64) (Position, error) {
	here, err := e.restartAfter(event)
	if err != nil || (!here.End && len(here.stack) > 0) {
		return here, err
	}
	exit, err := e.target.bufferedExit(min(event, e.target.LastEvent()-1))
	if err != nil || exit == 0 {
		return here, err
	}
	if _, err := e.restartAfter(exit - 1); err != nil {
		return here, err
	}
	if _, err := e.Run(Forward, rsp.Traps{rsp.At(Page): ""}); err != nil {
		return here, err
	}
	return e.Here()
}

func (e *engine) restartAfter(event int64) (Position, error) {
	if err := e.leaveDiversion(); err != nil {
		return Position{}, err
	}
	event = max(e.start.Event, min(event, e.target.LastEvent()-1))
	if err := e.coverEvent(event); err != nil {
		return Position{}, err
	}
	near := e.lastingBefore(event)
	if near != nil && near.at.Event == event-1 && near.inLongEvent {
		return e.finishEvent(near)
	}
	return e.restart(strconv.FormatInt(event, 10), near)
}

// finishEvent goes to the end of the event that a checkpoint is in. A restart would replay all of it.
func (e *engine) finishEvent(from *checkpoint) (Position, error) {
	if err := e.restore(from); err != nil {
		return Position{}, err
	}
	for {
		here, err := e.Here()
		if err != nil || here.Event > from.at.Event || here.End {
			return here, err
		}
		stop, err := e.client.Hop()
		if err != nil {
			return here, err
		}
		e.arrive(rsp.Stop{Tid: stop.Tid, Silent: !stop.End, End: stop.End})
		e.scheduled = true
	}
}

func (e *engine) SeekTick(tick int64) error {
	here, err := e.restart("t"+strconv.FormatInt(tick, 10), nil)
	if errors.Is(err, rsp.ErrNoSuchPlace) || (err == nil && (here.Event < e.start.Event || here.Event > e.target.LastEvent())) {
		e.close() // rr may have left the target, and cannot come back
		return fault.New(fault.Invalid, "The running thread does not reach tick %d in this program.", tick)
	}
	return err
}

// walk goes forward to the moment from somewhere before it.
func (e *engine) walk(m moment.Moment) error {
	for range maxWalk {
		here, err := e.Here()
		if err != nil || here.Same(m) {
			return err
		}
		ours := here.Tid == m.Tid
		if here.End || here.Event > m.Event || (ours && here.Ticks > m.Ticks) {
			return errMissed
		}
		switch {
		case ours && e.scheduled && m.Ticks-here.Ticks > nearTicks:
			err = e.approachTick(m)
		case ours && here.repeated > 0 && here.Regs[rsp.RCX] > repeatSlack:
			err = e.hurryRepeat(here, m)
		default:
			err = e.stepToward(here, m.Tid)
		}
		if err != nil {
			return err
		}
	}
	return errMissed
}

func (e *engine) stepToward(from Position, tid int) error {
	stop, err := e.stepThread(tid, nil)
	if err != nil {
		return err
	}
	here, err := e.Here()
	if err == nil && stop.Silent && here.Same(from.Moment) {
		return errMissed // at the exec
	}
	// A step that completed no event ran the scheduled thread.
	e.scheduled = here.Event == from.Event
	return err
}

func (e *engine) FinishRepeat() (Position, error) {
	here, err := e.Here()
	if err != nil || here.repeated == 0 {
		return here, err
	}
	if _, err := e.runOnce(Forward, rsp.Traps{rsp.At(here.PC + uint64(here.repeated)): ""}); err != nil {
		return here, err
	}
	return e.Here()
}

// hurryRepeat runs a long string instruction to just before the moment, if that is inside it, or else to its end.
func (e *engine) hurryRepeat(here Position, m moment.Moment) error {
	traps := rsp.Traps{rsp.At(here.PC + uint64(here.repeated)): ""}
	if here.PC == m.PC && here.Ticks == m.Ticks && m.Cursor != 0 {
		if distance := int64(m.Cursor - here.Cursor); distance > repeatSlack+8 {
			traps[rsp.Trap{Kind: rsp.Access, Address: m.Cursor - repeatSlack, Size: 1}] = ""
		} else if distance >= -repeatSlack {
			return e.stepToward(here, m.Tid)
		}
	}
	_, err := e.runNatively(rsp.Motion{Packet: "vCont;c", Traps: traps})
	return cmp.Or(err, e.interrupted())
}
