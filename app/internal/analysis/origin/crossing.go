package origin

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin/track"
	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
)

// This file takes a chain into another process that had the same memory.

// entryAt goes on with an item wherever a replay of the target arrives. The write, if it is known, is the last before there.
func entryAt(target replay.Target, arrive func(*analysis.Probe) error, item track.Item, write *timeline.Record) *entry {
	return &entry{target: target, arrive: arrive, locate: func(l *leg) error {
		here, err := l.r.Now()
		if err == nil {
			l.way.Item, l.way.Next = item, write
			l.way.Reader, err = l.t.Anchor(here)
		}
		return err
	}}
}

func seek(at moment.Moment) func(*analysis.Probe) error {
	return func(r *analysis.Probe) error { return r.Seek(at) }
}

func towards(e *entry) onward {
	return func(context.Context) (*entry, error) { return e, nil }
}

// toParent goes on just before the fork that made the process.
func (l *leg) toParent() (onward, error) {
	lineage, err := analysis.Lineage(l.r.Target)
	if err != nil || len(lineage) < 2 {
		return nil, err
	}
	parent := lineage[len(lineage)-2]
	return towards(entryAt(parent.Target, func(r *analysis.Probe) error { return r.GoToFork(parent) }, l.way.Item, nil)), nil
}

// toSharer goes on in whichever process last wrote the memory.
func (l *leg) toSharer() (onward, error) {
	if err := l.r.Seek(l.way.Reader.At); err != nil {
		return nil, err
	}
	at, err := l.r.Now()
	if err != nil {
		return nil, err
	}
	target, item := l.r.Target, l.way.Item
	if l.way.Next != nil {
		return l.toVforkChild(at.Event)
	}
	memory, err := sharing.Of(l.r.Ctx, target, item.Range(), at.Event)
	return func(ctx context.Context) (*entry, error) {
		var last *sharedWrite
		for _, window := range append(memory.Own, memory.Others...) {
			w, err := l.lastWriteIn(ctx, window, target, at)
			if err != nil {
				return nil, err
			} else if w != nil && (last == nil || last.precedes(w)) {
				last = w
			}
		}
		if last == nil {
			return nil, nil
		}
		item.Start = last.window.Range.Start
		return entryAt(last.window.Target, seek(last.at), item, last.Record), nil
	}, err
}

func (l *leg) toVforkChild(event int64) (onward, error) {
	write := l.way.Next
	// Another child may have run between the write and the read.
	back, err := timeline.First(l.t, timeline.Query{Watch: timeline.Steps, From: write.At, Until: l.way.Reader.At}, func(r *timeline.Record) bool { return r.At.Tid != 0 })
	if back != nil {
		var at moment.Moment
		at, err = visit(l.r, back.At)
		event = at.Event
	}
	if err != nil {
		return nil, err
	}
	child, found, err := sharing.VforkChild(l.r.Target, event)
	if !found || err != nil {
		return nil, err
	}
	write.At.Tid = child.Process.Pid
	return towards(entryAt(child, seek(write.At), l.way.Item, write)), nil
}

// sharedWrite is the last write through one window.
type sharedWrite struct {
	*timeline.Record
	window sharing.Window
	at     moment.Moment // whole
}

// precedes takes a mapping for older than any write, since it only shows what was there.
func (w *sharedWrite) precedes(other *sharedWrite) bool {
	if mapped := w.Kind == timeline.Mapped; mapped != (other.Kind == timeline.Mapped) {
		return mapped
	}
	if w.window.Target.Same(other.window.Target) {
		return w.at.Before(other.at)
	}
	// A write by the kernel is part of its event, and an instruction comes after it.
	return w.at.Event < other.at.Event || (w.at.Event == other.at.Event && w.Kind != timeline.Write)
}

// lastWriteIn searches one window, up to a moment of the reader's process.
func (c *Chain) lastWriteIn(ctx context.Context, w sharing.Window, reader replay.Target, at moment.Moment) (found *sharedWrite, err error) {
	if w.From > at.Event {
		return nil, nil
	}
	err = c.desk.Drive(ctx, w.Target, func(r *analysis.Probe) error {
		until := at
		if last := min(at.Event, w.Until-1); last >= w.Target.LastEvent()-1 && !w.Target.Same(reader) {
			until = moment.Moment{}
		} else if last < at.Event || !w.Target.Same(reader) {
			there, err := r.SeekEvent(last)
			if until = there.Moment; err != nil {
				return err
			}
		}
		record, err := timeline.LastWrite(r, w.Range, until)
		if record == nil || err != nil {
			return err
		}
		if err := r.Seek(record.At); err != nil {
			return err
		}
		now, err := r.Now()
		if now.Event >= w.From {
			found = &sharedWrite{record, w, now}
		}
		return err
	})
	return found, err
}
