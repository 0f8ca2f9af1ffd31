package rr

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// trapSearch is one search of the timeline with no log: rr stops at each hit and access, or steps.
type trapSearch struct {
	*engine
	q         timeline.Query
	direction Direction
	bound     moment.Moment // where it ends, or zero
	deliver   func([]timeline.Record) error

	sites      rsp.Traps
	notReaders rsp.Condition // spares stops at the instructions that have been seen only to read
	readers    int
	lastHit    map[int]moment.Moment // by thread. One that is switched out at a breakpoint meets it again.
	expected   []expectedCall
	outside    []outsideWrite // those still to come, the nearest first
}

// searchByTraps visits the records of a query.
func (e *engine) searchByTraps(q timeline.Query, direction Direction, deliver func([]timeline.Record) error) error {
	s := &trapSearch{engine: e, q: q, direction: direction, bound: q.Until, deliver: deliver, sites: trapsOf(q.Sites), lastHit: map[int]moment.Moment{}}
	origin := cmp.Or(q.From, e.start)
	if direction == Backward {
		origin, s.bound = q.Until, q.From
	}
	here, err := s.begin(origin)
	for over := false; err == nil && !over; {
		here, over, err = s.advance(here)
	}
	return err
}

func trapsOf(sites []timeline.Site) rsp.Traps {
	traps := rsp.Traps{}
	for _, site := range sites {
		guard := site.Program.Guard().String()
		if others, shared := traps[rsp.At(site.Address)]; shared && (others == "" || guard == "") {
			guard = ""
		} else if shared {
			guard = others + guard[1:]
		}
		traps[rsp.At(site.Address)] = rsp.WithoutIdleExtensions(guard)
	}
	return traps
}

func (s *trapSearch) begin(origin moment.Moment) (here Position, err error) {
	if origin.IsZero() {
		_, err = s.Run(Forward, nil)
	} else {
		err = s.Seek(origin)
	}
	if err == nil {
		err = s.checkRoom()
	}
	if err == nil {
		here, err = s.Here()
	}
	if err == nil {
		s.outside, err = s.outsideWrites(here)
	}
	if err != nil || s.direction == Backward || here.Same(s.bound) {
		return here, err
	}
	if s.q.Watch == timeline.Leaves {
		if err := s.expectLeaves(here); err != nil {
			return here, err
		}
	}
	return here, s.visitStart(here)
}

// checkRoom refuses what traps cannot find.
func (s *trapSearch) checkRoom() error {
	leaving := s.q.Watch == timeline.Leaves || s.q.Watch == timeline.Returns
	if s.q.Watch > timeline.Steps || (leaving && s.direction == Backward) {
		return NeedsLog("This question")
	}
	watchpoints := s.watchpoints()
	for trap, conditions := range watchpoints {
		if fits, err := s.client.Install(trap, conditions, watchpoints); !fits {
			return cmp.Or(err, NeedsLog("Watching more than 32 aligned bytes"))
		}
	}
	return nil
}

// NeedsLog is the error for work that traps cannot do. The subject starts its sentence.
func NeedsLog(subject string) error {
	return fault.New(fault.Unavailable, "%s needs softticks' log, and this trace is replayed without it.", subject).
		Then(`Record again with counter set to "software", on a service whose RRSCOPE_TIMELINE is not "trap".`)
}

// watchpoints are for any access, since rr's others miss a write of the value that is already there.
func (s *trapSearch) watchpoints() rsp.Traps {
	traps := rsp.Traps{}
	for _, r := range s.q.Ranges {
		switch s.q.Watch {
		case timeline.Writes, timeline.Accesses:
			traps[rsp.Trap{Kind: rsp.Access, Address: r.Start, Size: int(min(r.End-r.Start, 64))}] = s.notReaders.String()
		case timeline.Leaves:
			traps[rsp.Trap{Kind: rsp.Access, Address: r.Start, Size: 8}] = ""
		}
	}
	return traps
}

// advance goes to the next stop, and visits what happened on the way.
func (s *trapSearch) advance(from Position) (here Position, over bool, err error) {
	if from.Same(s.bound) {
		return from, true, nil
	}
	after, stop, err := s.nextStop()
	if err == nil {
		here, err = s.Here()
	}
	if err != nil {
		return here, true, err
	}
	over = AtBoundary(stop)
	var records []timeline.Record
	if s.direction == Backward {
		here, records, err = s.recordsBackwards(here, stop, after)
	} else {
		records, err = s.recordsForwards(here, stop, from, after)
	}
	if err != nil {
		return here, true, err
	}
	within, past, err := s.withinBound(here, records)
	if err == nil {
		err = s.visitRecords(here, within)
	}
	return here, over || past, err
}

// nextStop also returns the sample from before it moved.
func (s *trapSearch) nextStop() (sample uint64, stop rsp.Stop, err error) {
	if sample, err = s.sample(); err != nil {
		return 0, stop, err
	}
	if s.q.Watch == timeline.Steps {
		stop, err = s.Step(s.direction, nil)
		return sample, stop, err
	}
	traps := s.watchpoints()
	for _, call := range s.expected {
		traps[rsp.At(call.returnTo)] = ""
	}
	if s.direction == Forward && len(s.sites) > 0 { // rr takes a breakpoint in a library only at a stop after it is loaded
		for trap := range s.loaderTraps {
			traps[trap] = ""
		}
	}
	for trap, guard := range s.sites {
		if _, always := traps[trap]; !always {
			traps[trap] = guard
		}
	}
	stop, err = s.Run(s.direction, traps)
	return sample, stop, err
}

func (s *trapSearch) visitStart(here Position) error {
	records, err := s.recordsBefore(here)
	if err != nil {
		return err
	}
	return s.visitRecords(here, records)
}

// recordsBefore returns those that need only the state before the next instruction.
func (s *trapSearch) recordsBefore(here Position) ([]timeline.Record, error) {
	records, err := s.hits(here)
	if err != nil || s.q.Watch != timeline.Steps || here.End {
		return records, err
	}
	step, err := s.stepRecord(here)
	return append(records, step), err
}

// recordsBackwards also returns where the search then stands.
func (s *trapSearch) recordsBackwards(here Position, stop rsp.Stop, after uint64) (Position, []timeline.Record, error) {
	records, err := s.recordsBefore(here)
	if err == nil && !stop.Start && (stop.Watch || s.q.Watch == timeline.Steps) {
		var accesses []timeline.Record
		here, accesses, err = s.accessesBackwards(here, stop.Watch, after)
		records = append(records, accesses...)
	}
	slices.Reverse(records)
	if err != nil {
		return here, nil, err
	}
	outside, err := s.passOutside(here)
	return here, append(outside, records...), err
}

func (s *trapSearch) recordsForwards(here Position, stop rsp.Stop, from Position, before uint64) (records []timeline.Record, err error) {
	switch {
	case s.q.Watch == timeline.Steps:
		var after uint64
		if after, err = s.sample(); err == nil && stop.Signal == 0 {
			records, err = s.accessesAt(from, false, before, after)
		}
	case s.q.Watch == timeline.Leaves || s.q.Watch == timeline.Returns:
		records, err = s.leaves(here, stop.Watch)
	case stop.Watch && !here.AfterSyscall():
		records, err = s.lastAccesses(here)
	}
	if err != nil {
		return nil, err
	}
	outside, err := s.passOutside(here)
	if s.q.Watch == timeline.Steps { // the step came before its system call's writes
		records, outside = outside, records
	}
	if records = append(outside, records...); err != nil || AtBoundary(stop) {
		return records, err
	}
	next, err := s.recordsBefore(here)
	return append(records, next...), err
}

// withinBound drops the records that lie past the end of the search, and reports whether here does.
func (s *trapSearch) withinBound(here Position, records []timeline.Record) (_ []timeline.Record, past bool, err error) {
	if s.bound.IsZero() {
		return records, false, nil
	}
	for i, r := range records {
		early, err := s.precedes(r.At, s.bound)
		if r.Kind >= timeline.Kernel { // it came just before its moment
			early = early || r.At.Same(s.bound)
		}
		if err != nil || early == bool(s.direction) {
			return records[:i], true, err
		}
	}
	if s.direction == Backward {
		return records, here.Before(s.bound), nil
	}
	return records, s.bound.Before(here.Moment), nil
}

// precedes orders two moments. Those within one tick are told apart by stepping, which leaves the replay anywhere.
func (e *engine) precedes(a, b moment.Moment) (bool, error) {
	if a.Before(b) || b.Before(a) || a.Same(b) || a.Tid != b.Tid {
		return a.Before(b), nil
	}
	if err := e.Seek(a); err != nil {
		return false, err
	}
	for {
		if _, err := e.stepThread(a.Tid, nil); err != nil {
			return false, err
		}
		here, err := e.Here()
		if err != nil || here.Same(b) || here.Ticks != a.Ticks || here.Event != a.Event || AtBoundary(e.stop) {
			return here.Same(b), err
		}
	}
}

// visitRecords hands over records, and comes back from wherever the visitor went.
func (s *trapSearch) visitRecords(here Position, records []timeline.Record) error {
	if len(records) > 0 {
		if err := s.deliver(records); err != nil {
			return err
		}
	}
	return s.Seek(here.Moment)
}

func (s *trapSearch) hits(here Position) (records []timeline.Record, err error) {
	at := here.Moment
	at.Event, at.Cursor = 0, 0
	if _, site := s.sites[rsp.At(here.PC)]; !site || s.lastHit[here.Tid] == at {
		return nil, nil
	}
	s.lastHit[here.Tid] = at
	state := s.state(here, &err)
	for i, site := range s.q.Sites {
		if site.Address != here.PC {
			continue
		}
		out := site.Program.Run(state)
		if out.ExpectReturn && s.q.Watch == timeline.Returns {
			records = append(s.expectReturn(here, state), records...)
		}
		if out.Unreadable {
			out.Values = make([]uint64, site.Values)
		}
		if !out.Unwanted {
			records = append(records, timeline.Record{Kind: timeline.Hit, At: here.Moment, Site: i, Unreadable: out.Unreadable, Values: out.Values})
		}
	}
	return records, err
}
