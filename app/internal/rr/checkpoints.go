package rr

import (
	"slices"
	"strconv"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// maxRecent bounds the checkpoints that are not the pass's.
const maxRecent = 24

// checkpoint is one of rr's: a forked copy of the processes.
type checkpoint struct {
	id      int64
	at      moment.Moment
	instant instant
	midway  bool // through a repeated instruction, perhaps
	lasting bool // it is the start's or the pass's, and does not make way for newer ones
	// inLongEvent is set if the lasting one before it is in the same event.
	inLongEvent bool
	pages       int // written since the lasting one before it
}

// remember keeps a checkpoint here, which makes coming back quick. It returns nil at the end, where there can be none.
func (e *engine) remember() (*checkpoint, error) {
	here, err := e.Here()
	if err != nil || here.End {
		return nil, err
	}
	if at := slices.IndexFunc(e.checkpoints, func(c *checkpoint) bool { return c.at.Same(here.Moment) }); at >= 0 {
		e.touch(e.checkpoints[at])
		return e.checkpoints[len(e.checkpoints)-1], nil
	}
	replies, err := e.client.On(here.Tid, rsp.CommandPacket("checkpoint", here.Tid, "here"))
	if err != nil {
		return nil, err
	}
	added := &checkpoint{at: here.Moment, instant: here.instant, midway: e.midway(here)}
	if added.id, err = rsp.ParseNumber(replies[0]); err != nil {
		return nil, err
	}
	e.checkpoints = append(e.checkpoints, added)
	if recent := slices.DeleteFunc(slices.Clone(e.checkpoints), func(c *checkpoint) bool { return c.lasting }); len(recent) > maxRecent {
		err = e.forget(recent[0])
	}
	return added, err
}

func (e *engine) touch(used *checkpoint) {
	e.checkpoints = append(slices.DeleteFunc(e.checkpoints, func(c *checkpoint) bool { return c == used }), used)
}

func (e *engine) forget(old *checkpoint) error {
	e.checkpoints = slices.DeleteFunc(e.checkpoints, func(c *checkpoint) bool { return c == old })
	_, err := e.client.On(e.stop.Tid, rsp.CommandPacket("delete checkpoint", e.stop.Tid, strconv.FormatInt(old.id, 10)))
	return err
}

func (e *engine) restore(c *checkpoint) error {
	e.touch(c)
	e.atLastingRestart = c.lasting
	_, err := e.restartAt("c" + strconv.FormatInt(c.id, 10))
	e.rang = !c.midway
	return err
}

// latest returns the latest checkpoint that fits, or nil.
func (e *engine) latest(fits func(*checkpoint) bool) (best *checkpoint) {
	for _, c := range e.checkpoints {
		if fits(c) && (best == nil || best.instant.before(c.instant) || (best.instant == c.instant && c.at.Before(best.at))) {
			best = c
		}
	}
	return best
}

// lastingBefore returns the last of the pass's checkpoints at which an event is not complete, or else the first.
// It is nil without a timeline.
func (e *engine) lastingBefore(event int64) *checkpoint {
	if e.log == nil {
		return nil
	}
	return e.latest(func(c *checkpoint) bool { return c.lasting && (c.at.Event < event || c.at.Same(e.start)) })
}

func (e *engine) midway(here Position) bool { return here.Cursor != 0 && !e.rang }

// leadsTo reports whether running on from a place meets an instant at its beginning.
func leadsTo(from instant, midway bool, goal instant) bool {
	return from.before(goal) || (from == goal && !midway)
}
