package replay

import (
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
	repeatSlack    = 256
	maxCheckpoints = 16
)

// errMissed means that one way of reaching a moment went past it.
var errMissed = errors.New("missed the moment")

// checkpoint is one of rr's: a forked copy of the processes.
type checkpoint struct {
	id int64
	at moment.Moment
}

// Seek goes to exactly a moment of the replay's target, or fails. Call it within Drive.
func (r *Replay) Seek(m moment.Moment) error {
	if err := r.leaveDiversion(); err != nil {
		return err
	}
	if here, err := r.Here(); err != nil || here.Moment == m {
		return err
	}
	for _, approach := range []func(moment.Moment) error{r.seekByCheckpoint, r.seekByTicks, r.seekByEvent} {
		if err := approach(m); !errors.Is(err, errMissed) && !errors.Is(err, rsp.ErrNoSuchPlace) {
			return err
		}
	}
	r.Discard()
	missed := fault.New(fault.Conflict, "The replay did not pass through moment %s (event %d, tick %d).", m, m.Event, m.Ticks).
		Then("Check the trace with trace_info(verify=true).")
	return r.Target.Trace.BlameRandom(missed, r.stderr.soFar())
}

func (r *Replay) restart(where string) (Position, error) {
	r.restarts++
	stop, err := r.rr.Restart(where)
	if err != nil {
		return Position{}, err
	}
	r.arrive(stop)
	r.scheduled = true
	return r.Here()
}

func (r *Replay) seekByCheckpoint(m moment.Moment) error {
	at := slices.IndexFunc(r.checkpoints, func(c checkpoint) bool { return c.at == m })
	if at < 0 {
		return errMissed
	}
	r.restarts-- // this kind leaks nothing
	if _, err := r.restart("c" + strconv.FormatInt(r.checkpoints[at].id, 10)); err != nil {
		return err
	}
	return r.arrived(m)
}

// Remember keeps a checkpoint here, which makes coming back quick. Call it within Drive.
func (r *Replay) Remember() error {
	here, err := r.Here()
	if err != nil || here.End {
		return err
	}
	if at := slices.IndexFunc(r.checkpoints, func(c checkpoint) bool { return c.at == here.Moment }); at >= 0 {
		known := r.checkpoints[at]
		r.checkpoints = append(slices.Delete(r.checkpoints, at, at+1), known)
		return nil
	}
	packets := []string{rsp.CommandPacket("checkpoint", here.Tid, "here")}
	if len(r.checkpoints) == maxCheckpoints {
		oldest := slices.IndexFunc(r.checkpoints, func(c checkpoint) bool { return c.at != r.start })
		packets = append(packets, rsp.CommandPacket("delete checkpoint", here.Tid, strconv.FormatInt(r.checkpoints[oldest].id, 10)))
		r.checkpoints = slices.Delete(r.checkpoints, oldest, oldest+1)
	}
	replies, err := r.rr.On(here.Tid, packets...)
	if err != nil {
		return err
	}
	id, err := rsp.ParseNumber(replies[0])
	r.checkpoints = append(r.checkpoints, checkpoint{id, here.Moment})
	return err
}

// arrived checks for the moment after a restart, which names the thread that runs
// next. The moment's thread may be another: one that has just been switched out.
func (r *Replay) arrived(m moment.Moment) error {
	here, err := r.Here()
	if err != nil || here.Moment == m {
		return err
	}
	if here.Event != m.Event || here.Tid == m.Tid || here.End {
		return errMissed
	}
	scheduled := r.stop
	if alive, err := r.Focus(m.Tid); err != nil || !alive {
		return errors.Join(err, errMissed)
	}
	if here, err = r.Here(); err != nil || here.Moment == m {
		return err
	}
	r.arrive(scheduled)
	r.scheduled = true
	return errMissed
}

// Focus makes another thread the stopped one, if it exists now. Its moment is
// restorable only between events, as after SeekEvent.
func (r *Replay) Focus(tid int) (alive bool, err error) {
	replies, err := r.rr.Exchange("T" + r.rr.ThreadID(tid))
	if err != nil || replies[0] != "OK" {
		return false, err
	}
	r.arrive(rsp.Stop{Tid: tid, Silent: true})
	return true, nil
}

// seekByTicks makes the best use of rr's own checkpoints, but needs the moment's thread to be the scheduled one.
func (r *Replay) seekByTicks(m moment.Moment) error {
	here, err := r.Here()
	if err != nil {
		return err
	}
	if here.Tid != m.Tid || m.Ticks <= nearTicks || m.End {
		return errMissed
	}
	if here.Ticks >= m.Ticks {
		if !r.scheduled && !r.ownsNextEvent(here) {
			return errMissed
		}
		if err := r.approachTick(m); err != nil {
			return err
		}
	}
	return r.walk(m)
}

// ownsNextEvent reports whether the stopped thread is sure to be the scheduled one.
func (r *Replay) ownsNextEvent(here Position) bool {
	alone := len(r.Target.Process.Threads) == 1
	index, err := r.Target.Trace.Index()
	return err == nil && alone && len(index.Processes) == 1 && !here.End
}

// approachTick goes to the tick before the moment's. One tick can span several events, and rr would choose the last.
func (r *Replay) approachTick(m moment.Moment) error {
	_, err := r.restart("t" + strconv.FormatInt(m.Ticks-1, 10))
	return err
}

func (r *Replay) seekByEvent(m moment.Moment) error {
	// rr overshoots an event at which it cannot stop, so back off until it does not.
	for back := int64(0); ; back = 2*back + 1 {
		event := max(m.Event-back, r.start.Event)
		here, err := r.restartAfter(event)
		if err != nil {
			return err
		}
		if here.Event <= m.Event && (m.End || !here.End) {
			break
		}
		if event == r.start.Event {
			return errMissed
		}
	}
	if m.End {
		if _, err := r.Run(Forward, nil); err != nil {
			return err
		}
	}
	if err := r.arrived(m); !errors.Is(err, errMissed) {
		return err
	}
	return r.walk(m)
}

// SeekEvent goes to the first place where the process can stop once the event is complete. Call it within Drive.
//
// rr unmaps the stack of its system call buffer as a thread enters exit, and nothing
// can be unwound from there. For that event, SeekEvent stops just before the call.
func (r *Replay) SeekEvent(event int64) (Position, error) {
	here, err := r.restartAfter(event)
	if err != nil || (!here.End && len(here.stack) > 0) {
		return here, err
	}
	exit, err := r.Target.bufferedExit(min(event, r.Target.lastEvent()-1))
	if err != nil || exit == 0 {
		return here, err
	}
	if _, err := r.restartAfter(exit - 1); err != nil {
		return here, err
	}
	if _, err := r.Run(Forward, rsp.Traps{rsp.At(rrPage): ""}); err != nil {
		return here, err
	}
	return r.Here()
}

func (r *Replay) restartAfter(event int64) (Position, error) {
	if err := r.leaveDiversion(); err != nil {
		return Position{}, err
	}
	return r.restart(strconv.FormatInt(max(r.start.Event, min(event, r.Target.lastEvent()-1)), 10))
}

// SeekTick goes to where the scheduled thread first has so many ticks. Call it within Drive.
func (r *Replay) SeekTick(tick int64) error {
	here, err := r.restart("t" + strconv.FormatInt(tick, 10))
	if errors.Is(err, rsp.ErrNoSuchPlace) || (err == nil && (here.Event < r.start.Event || here.Event > r.Target.lastEvent())) {
		r.Discard()
		return fault.New(fault.Invalid, "The running thread does not reach tick %d in this program.", tick)
	}
	return err
}

// Rewind goes to the start of the target. Call it within Drive.
func (r *Replay) Rewind() error { return r.Seek(r.start) }

// walk goes forward to the moment from somewhere before it.
func (r *Replay) walk(m moment.Moment) error {
	for range maxWalk {
		here, err := r.Here()
		if err != nil || here.Moment == m {
			return err
		}
		ours := here.Tid == m.Tid
		if here.End || here.Event > m.Event || (ours && here.Ticks > m.Ticks) {
			return errMissed
		}
		switch {
		case ours && r.scheduled && m.Ticks-here.Ticks > nearTicks:
			err = r.approachTick(m)
		case ours && here.repeated > 0 && here.Regs[rsp.RCX] > repeatSlack:
			err = r.hurryRepeat(here, m)
		default:
			err = r.stepToward(here, m.Tid)
		}
		if err != nil {
			return err
		}
	}
	return errMissed
}

func (r *Replay) stepToward(from Position, tid int) error {
	stop, err := r.stepThread(tid, nil)
	if err != nil {
		return err
	}
	here, err := r.Here()
	if err == nil && stop.Silent && here.Moment == from.Moment {
		return errMissed // at the exec
	}
	// A step that completed no event ran the scheduled thread.
	r.scheduled = here.Event == from.Event
	return err
}

// FinishRepeat runs to the end of the repeated string instruction that the thread is at. Call it within Drive.
func (r *Replay) FinishRepeat() (Position, error) {
	here, err := r.Here()
	if err != nil || here.repeated == 0 {
		return here, err
	}
	if _, err := r.runOnce(Forward, rsp.Traps{rsp.At(here.PC + uint64(here.repeated)): ""}); err != nil {
		return here, err
	}
	return r.Here()
}

// hurryRepeat runs a long string instruction to just before the moment, if that is inside it, or else to its end.
func (r *Replay) hurryRepeat(here Position, m moment.Moment) error {
	traps := rsp.Traps{rsp.At(here.PC + uint64(here.repeated)): ""}
	if here.PC == m.PC && here.Ticks == m.Ticks && m.Cursor != 0 {
		if distance := int64(m.Cursor - here.Cursor); distance > repeatSlack+8 {
			traps[rsp.Trap{Kind: rsp.Access, Address: m.Cursor - repeatSlack, Size: 1}] = ""
		} else if distance >= -repeatSlack {
			return r.stepToward(here, m.Tid)
		}
	}
	_, err := r.runOnce(Forward, traps)
	return err
}
