package track

import (
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/x86"
)

// Write is the last write to some of an item's bytes.
type Write struct {
	*Step
	Part x86.Location // of the item, that it wrote

	record *timeline.Record // if it was found by a search for writes
	// returned is set if the log has a return, since the write, from the frame that held the bytes.
	returned bool
	handover Handover
	// unexplained is set if a register changed just before the step, and no instruction did it.
	unexplained bool
}

// IsVisible reports whether there is a write, and its moment is one of this timeline's threads.
func (w *Write) IsVisible() bool { return w != nil && !w.unexplained && w.At.Tid != 0 }

// IsInstruction reports whether it is visible, and not the kernel's.
func (w *Write) IsInstruction() bool { return w.IsVisible() && !w.IsEvent() }

type writeKey struct {
	timeline.Range
	before moment.Moment
}

func memoryAt(r timeline.Range) x86.Location {
	return x86.Location{Kind: x86.Memory, Start: r.Start, Size: int(r.End - r.Start)}
}

// LastWrite returns the last write to any of an item's bytes before a step, or nil.
func (t *Tracker) LastWrite(item Item, before *Step) (*Write, error) {
	if item.Kind != x86.Memory {
		return t.lastRegisterWrite(item, before)
	}
	if t.isLogged(before) {
		if w, err := t.nearWrite(item.Location, before, false); w != nil || err != nil {
			return w, err
		}
	}
	key := writeKey{item.Range(), before.At}
	record, known := t.writes[key]
	if !known {
		var err error
		if t.Leaving != nil {
			err = t.Leaving()
		}
		if err != nil {
			return nil, err
		}
		if record, err = timeline.LastWrite(t, key.Range, key.before); err != nil {
			return nil, err
		}
		t.writes[key] = record
	}
	return t.writeOf(record, item.Location)
}

// writeOf fetches the step of a record, which may be nil.
func (t *Tracker) writeOf(record *timeline.Record, l x86.Location) (w *Write, err error) {
	if record == nil {
		return nil, nil
	}
	w = &Write{Step: stepOf(record), Part: l.Overlap(memoryAt(record.Range)), record: record}
	if record.Kind == timeline.Write && record.At.Tid != 0 {
		w.Step, err = t.StepAt(record.At)
	}
	return w, err
}

// nearWrite looks for a write in the steps just before one, and if asked through the library call that it is in.
func (t *Tracker) nearWrite(l x86.Location, before *Step, throughCall bool) (*Write, error) {
	bytes, returned, spare := timeline.Bytes(l.Start, l.Size), false, t.reach.call
	for step, left := before, t.reach.near; left > 0; left-- {
		var err error
		if step, err = t.previous(step); step == nil || err != nil {
			return nil, err
		}
		for _, wrote := range step.wrote {
			if wrote.Overlaps(bytes) {
				return &Write{Step: step, Part: l.Overlap(memoryAt(wrote)), returned: returned}, nil
			}
		}
		// Only the first instruction after a return or a longjmp is above the frame. A leaf's variables lie below its stack pointer.
		if !returned && !step.IsEvent() && step.after != nil && step.At.Tid == before.At.Tid && step.sp() > l.Start && step.after.Regs[rsp.RSP] > step.sp() {
			in, err := t.Instruction(step.At)
			if err != nil {
				return nil, err
			}
			returned = in.Flow == x86.Return
		}
		if throughCall && step.within != nil && spare > 0 {
			left, spare = left+1, spare-1
		}
	}
	return nil, nil
}

// interrupted returns the write of a repeated instruction that a step stands in the middle of, if it has passed an item.
// A search that ends at the step leaves the whole instruction out.
func (t *Tracker) interrupted(item Item, step *Step) (*Write, error) {
	if step.At.Cursor == 0 || item.Kind != x86.Memory || item.Start >= step.At.Cursor {
		return nil, nil
	}
	in, err := t.Instruction(step.At)
	if err != nil || !in.WritesMemory() {
		return nil, err
	}
	first, err := t.previous(step)
	if err != nil || first == nil || first.IsEvent() {
		return nil, err
	}
	start := first.Regs[rsp.RDI]
	if err := t.Forward(timeline.Query{Watch: timeline.Steps, From: first.At}, func(r *timeline.Record) error {
		if r.Kind != timeline.Step || r.At.PC != step.At.PC {
			return nil
		}
		first = stepOf(r)
		start = first.Regs[rsp.RDI]
		return timeline.Done
	}); err != nil {
		return nil, err
	}
	if part := item.Overlap(memoryAt(timeline.Range{Start: start, End: step.At.Cursor})); part.Size > 0 {
		return &Write{Step: first, Part: part}, nil
	}
	return nil, nil
}

// SyscallBefore returns the step that made the system call which a thread is just back from, or nil.
func (t *Tracker) SyscallBefore(at moment.Moment) (*Step, error) {
	const size = 2
	hit, err := t.lastHit([]timeline.Site{{Address: at.PC - size}}, at)
	if hit == nil || err != nil {
		return nil, err
	}
	return t.Anchor(hit.At)
}

func (t *Tracker) lastHit(sites []timeline.Site, before moment.Moment) (*timeline.Record, error) {
	return timeline.Last(t, timeline.Query{Sites: sites, Until: before}, func(r *timeline.Record) bool { return r.At.Tid == before.Tid })
}
