package session

import (
	"bytes"
	"context"
	"fmt"

	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/replay"
)

// A watchpoint sees one address in one process. gdb credits the next write that it sees with all that others changed meanwhile.

const sharedNote = "This memory is shared, and a watchpoint does not stop for a write by another process or through another mapping. value_history lists those too."

// markIfShared reports whether others can write what a new watchpoint watches.
func (l *live) markIfShared(ctx context.Context, point *Point, value replay.Value) (bool, error) {
	memory, err := sharing.Of(ctx, l.r.Target, timeline.Bytes(value.Address, value.Size), l.At.Event)
	if len(memory.Others) > 0 {
		point.SharedAt, point.SharedSize = value.Address, value.Size
	}
	return point.SharedSize > 0, err
}

// sharedValues returns what the shared memory of each watchpoint holds.
func (l *live) sharedValues() (values map[int][]byte, err error) {
	values = map[int][]byte{}
	for _, point := range l.Points {
		if point.SharedSize > 0 && point.Enabled && !point.Dormant && err == nil {
			values[point.ID], err = l.r.Read(point.SharedAt, point.SharedSize)
		}
	}
	return values, err
}

// accountForOthers says what changed unseen since a motion began, and takes that out of a watchpoint's report.
func (l *live) accountForOthers(ctx context.Context, began map[int][]byte, backward bool) error {
	if len(began) == 0 || l.At.End {
		return nil
	}
	here, err := l.sharedValues()
	near := here // the values on the side of the last instruction that the motion came from
	if err == nil && l.Stop.Watchpoint != nil {
		err = l.arrive(ctx, func() (err error) {
			if _, err = l.r.Step(replay.Direction(!backward), nil); err == nil {
				near, err = l.sharedValues()
			}
			if err != nil {
				return err
			}
			return l.r.Seek(l.At)
		}, &sight{l.Selection, l.At.Hidden})
	}
	for _, point := range l.Points {
		if id := point.ID; err == nil && len(near[id]) == len(began[id]) && len(here[id]) == len(began[id]) && !bytes.Equal(near[id], began[id]) {
			err = l.reportOthers(ctx, point, backward, began[id], near[id])
		}
	}
	return err
}

func (l *live) reportOthers(ctx context.Context, point Point, backward bool, began, near []byte) error {
	texts, err := l.r.Format(ctx, point.Watch, began, near)
	if err != nil {
		return err
	}
	earlier, later := shown(texts[0]), shown(texts[1])
	if backward {
		earlier, later = later, earlier
	}
	l.Stop.Note = fmt.Sprintf("On the way here, another process or mapping changed %s from %s to %s. value_history names the write.", point.Expression, earlier, later)
	if w := l.Stop.Watchpoint; w != nil && w.WatchpointID == point.ID {
		if backward {
			w.After = earlier
		} else {
			w.Before = later
		}
		l.Stop.Description = w.sentence(backward)
	}
	return nil
}
