package history

import (
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/heap"
	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/view"
)

// draft is a row on its way to the process that made the access.
type draft struct {
	access
	target replay.Target
	row    Write
	cause  *sharing.Cause
}

// describer makes rows in one replay.
type describer struct {
	*lister
	*analysis.Probe
	isGo   bool
	places map[uint64]replay.Frame
}

func (l *lister) Describe(ctx context.Context, marks []access, _ int, add func(Write) bool) error {
	if err := l.findBirth(ctx); err != nil {
		return err
	}
	drafts := make([]draft, len(marks))
	for i, a := range marks {
		drafts[i] = draft{access: a, target: l.spans[a.span].Target}
	}
	for len(drafts) > 0 {
		if err := l.desk.Drive(ctx, drafts[0].target, func(r *analysis.Probe) (err error) {
			d := describer{lister: l, Probe: r, places: map[uint64]replay.Frame{}}
			d.isGo, err = r.IsGo(ctx)
			for err == nil && len(drafts) > 0 && drafts[0].target.Same(r.Target) {
				if err = d.describe(&drafts[0]); err != nil || !drafts[0].target.Same(r.Target) {
					break
				} else if !add(drafts[0].row) {
					drafts = drafts[:1]
				}
				drafts = drafts[1:]
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// findBirth learns when the heap block that holds the subject was allocated, if there is one.
func (l *lister) findBirth(ctx context.Context) error {
	moved := slices.ContainsFunc(l.spans, func(s span) bool { return s.foreign || s.Range != l.subject.bytes })
	if l.born != nil || moved || l.subject.static || l.subject.owner != nil {
		return nil
	}
	born, err := heap.BornAt(ctx, l.desk, l.now, l.subject.bytes.Start)
	if err == nil {
		l.born = &born
	}
	return err
}

// describe fills in a row, or changes its target to the process that can.
func (d *describer) describe(a *draft) (err error) {
	s := d.spans[a.span]
	if a.cause == nil {
		if a.first.Tid == 0 && a.target.Same(s.Target) {
			if err := d.followVfork(a); err != nil || !a.target.Same(s.Target) {
				return err
			}
		}
		if byKernel(a.kind) {
			err = d.describeEvent(a)
		} else {
			err = d.describeInstructions(a)
		}
	}
	if err == nil && a.cause != nil && a.target.Same(d.Target) {
		err = d.describeCause(a)
	}
	a.row.Read, a.row.EarlierOwner = a.kind == timeline.Read, d.born != nil && !d.born.IsZero() && a.first.Before(*d.born)
	if s.Range != d.subject.bytes && d.subject.goCall == nil {
		a.row.Address = view.Hex(s.Range.Start)
	}
	return err
}

func (d *describer) followVfork(a *draft) error {
	if err := d.Seek(a.first); err != nil {
		return err
	}
	now, err := d.Now()
	if err != nil {
		return err
	}
	child, found, err := sharing.VforkChild(d.Target, now.Event)
	if found {
		a.target = child
	}
	return err
}

func (d *describer) describeInstructions(a *draft) error {
	if err := d.Seek(a.first); err != nil {
		return err
	}
	before, err := d.sign(&a.row)
	if a.row.MomentBefore = before.String(); err != nil {
		return err
	}
	if err := d.locateCode(&a.row, before.PC); err != nil {
		return err
	}
	old, now, err := valuesAround(d.Probe, &d.subject, d.spans[a.span].Range, &a.access)
	if err != nil {
		return err
	}
	if !d.subject.isWide() {
		if err := pass(d.Probe, &a.access); err != nil {
			return err
		}
	}
	after, err := d.Now()
	if a.row.Moment = after.String(); err == nil {
		a.row.Before, a.row.After, err = d.subject.show(d.Probe, old, now)
	}
	return err
}

// sign says who is running here.
func (d *describer) sign(row *Write) (moment.Moment, error) {
	now, err := d.Now()
	if row.Pid, row.ThreadID = d.Target.Process.Pid, d.Target.ThreadNumber(now.Tid); err == nil && d.isGo {
		row.GoroutineID, err = d.Goroutine(d.Ctx)
	}
	return now, err
}

// locateCode needs no look at the stack for an instruction of the user's own.
func (d *describer) locateCode(row *Write, pc uint64) (err error) {
	place, known := d.places[pc]
	if !known {
		if place, err = d.OwnPlace(d.Ctx, pc); err != nil {
			return err
		}
		d.places[pc] = place
	}
	if place.User {
		row.Site = d.Sources.Site(place.Place())
		return nil
	}
	if row.Site, row.Via, _, err = d.Where(); err != nil {
		return err
	}
	call, err := d.BufferedCallAt(pc)
	if call != nil {
		row.Via = "system call " + rrtrace.SyscallName(int(call.Number))
	}
	return err
}

// describeEvent finds the values and the cause of a write by the kernel.
func (d *describer) describeEvent(a *draft) error {
	bytes := d.spans[a.span].Range
	old, now, err := valuesAround(d.Probe, &d.subject, bytes, &a.access)
	if err == nil {
		err = d.Seek(a.first)
	}
	if err != nil {
		return err
	}
	if a.row.Before, a.row.After, err = d.subject.show(d.Probe, old, now); err != nil {
		return err
	}
	here, err := d.sign(&a.row)
	if a.row.Via, a.row.Moment = "the kernel", here.String(); err != nil {
		return err
	}
	if a.cause, err = sharing.CauseOf(d.Ctx, d.Target, bytes, here.Event); a.cause != nil {
		a.target = a.cause.Target
	}
	return err
}

func (d *describer) describeCause(a *draft) (err error) {
	if a.cause.Kind == rrtrace.Syscall && a.cause.State == rrtrace.Exiting {
		err = d.Seek(a.cause.At())
	} else {
		_, err = d.SeekEvent(a.cause.Event)
	}
	if err != nil {
		return err
	}
	here, err := d.sign(&a.row)
	if a.row.Moment = here.String(); err != nil {
		return err
	}
	switch a.cause.Kind {
	case rrtrace.Syscall:
		a.row.Via = "system call " + rrtrace.SyscallName(a.cause.Syscall)
	case rrtrace.SignalHandler:
		a.row.Via = "the kernel, entering a signal handler"
	}
	a.row.Site, _, _, err = d.Where()
	return err
}

// pass goes to just after an access.
func pass(r *analysis.Probe, a *access) error {
	if err := r.Seek(a.last); err != nil || byKernel(a.kind) {
		return err
	}
	here, err := r.Here()
	if err == nil && here.Cursor != 0 {
		_, err = r.FinishRepeat()
	} else if err == nil {
		_, err = r.Step(replay.Forward, nil)
	}
	return err
}

// valuesAround returns the subject before and after an access. For a wide one it moves the replay, to just after.
func valuesAround(r *analysis.Probe, s *subject, bytes timeline.Range, a *access) (before, after []byte, err error) {
	if !s.isWide() {
		return s.raw(a.before), s.raw(a.after), nil
	}
	if err = r.Seek(a.first); err == nil && byKernel(a.kind) {
		_, err = r.Step(replay.Backward, nil)
	}
	if err != nil {
		return nil, nil, err
	}
	if before, err = r.Read(bytes.Start, s.size()); err != nil {
		return nil, nil, err
	}
	if err = pass(r, a); err == nil {
		after, err = r.Read(bytes.Start, s.size())
	}
	return s.whole(before), s.whole(after), err
}
