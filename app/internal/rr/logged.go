package rr

import (
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
)

// scan is one search of the timeline by softticks' log.
type scan struct {
	*engine
	*reader
	orders   orders
	relevant []byte                  // by stretch; those past its end may be
	running  func() []timeline.Range // nil except in a search for Returns
	counting func() bool             // may be nil
	passing  string
	// fence returns the first event, from one on, that must not be jumped over. It may be nil.
	fence func(int64) (int64, error)
	// deliver runs the visits of one batch. The engine may have other users meanwhile.
	deliver func(visits func() error) error
	visit   timeline.Visitor
	// stoppedAt is where rr last stopped by itself, or never if that was at the end.
	stoppedAt instant
}

var styles = map[timeline.Watch]style{
	timeline.Writes: writes, timeline.Accesses: accesses, timeline.Leaves: leaves, timeline.Returns: leaves, timeline.Steps: steps,
	timeline.Touches: touches, timeline.Shared: sharedLines,
}

func (e *engine) newScan(q timeline.Query, visit timeline.Visitor) *scan {
	var many []timeline.Range
	switch q.Watch {
	case timeline.Shared:
		many, q.Ranges = q.Ranges, nil
	case timeline.Leaves:
		q.Ranges = e.withinStack(q.Ranges)
	}
	return &scan{
		engine: e, reader: e.newReader(q), running: q.Running, counting: q.Counting, passing: passAll, visit: visit, deliver: func(visits func() error) error { return visits() },
		orders: orders{
			style: styles[q.Watch], anyLeave: q.Watch == timeline.Returns, introduce: !e.alone,
			ranges: q.Ranges, sites: q.Sites, patience: runPatience,
			goroutines: q.Goroutines, ignored: q.Ignored, shared: many,
		},
	}
}

func (s *scan) mayFind(stretch int) bool {
	return stretch >= len(s.relevant) || s.relevant[stretch] != 0 || (s.running != nil && len(s.running()) > 0)
}

// run logs from here to an instant, or as far as makes one batch.
func (s *scan) run(after, until instant, room []uint64) (batch, error) {
	if s.orders.after, s.orders.until = after, until; s.running != nil {
		s.orders.ranges = s.running()
	}
	s.orders.counting = s.counting != nil && s.counting()
	for {
		b, err := s.obey(s.orders, s.passing, room)
		s.orders.shared = nil
		if err != nil || b.ring != stranger || len(b.words) > 0 {
			if !s.alone {
				b.tids = maps.Clone(s.log.threads)
			}
			return b, err
		}
	}
}

// forward visits the records from one instant up to another. It reports whether rr itself
// stopped first, for a signal or at the end, and the engine then stands there.
func (s *scan) forward(q timeline.Query, from, until instant) (stopped bool, err error) {
	if s.log.exec != nil && s.execEvent.Tid != s.target.Process.Pid {
		if err := s.cover(until); err != nil {
			return false, err
		}
	}
	if s.relevant, err = s.engine.relevant(q); err != nil {
		return false, err
	}
	s.orders.stopAtFirst = q.Eager
	var after instant
	var room []uint64
	for at := from; at.before(until); {
		var b batch
		if b, stopped, err = s.advance(at, after, until, room); err != nil {
			return stopped, err
		}
		at, room = b.at, b.words[:0]
		if b.ring == found {
			after = b.at
		}
		if err := s.deliver(func() error { return s.visitAll(b) }); err != nil || stopped {
			return stopped, err
		}
		if err := s.pause(); err != nil {
			return false, err
		}
	}
	return false, nil
}

// advance makes the next batch of a forward search, past any stretches that can hold nothing.
func (s *scan) advance(at, after, until instant, room []uint64) (b batch, stopped bool, err error) {
	if s.log.exec != nil && s.execEvent.Tid != s.target.Process.Pid && s.log.end.before(until) {
		if until = s.log.end; !at.before(until) {
			return batch{at: never}, false, nil
		}
	}
	from, to, err := s.nextSpan(at, until)
	if err != nil || !from.before(until) {
		return batch{at: until}, false, err
	}
	if here, err := s.Here(); err != nil {
		return b, false, err
	} else if here.instant != from {
		if err := s.runTo(from); err != nil {
			return b, false, err
		}
	}
	if b, err = s.run(after, to, room); err != nil || b.ring != noRing {
		return b, false, err
	}
	here, err := s.Here()
	if s.stoppedAt = here.instant; AtBoundary(s.stop) {
		s.stoppedAt = never
	}
	return b, true, err
}

// nextSpan returns the first run of stretches from an instant on that must be replayed.
func (s *scan) nextSpan(at, until instant) (from, to instant, err error) {
	borders := s.log.borders
	first := s.log.stretchOf(at)
	next := first
	for next < len(borders)-1 && !s.mayFind(next) {
		next++
	}
	if next > first && s.fence != nil {
		fence, err := s.fence(borders[first].event + 1)
		if err != nil {
			return from, to, err
		}
		for next > first && borders[next].event >= fence {
			next--
		}
	}
	if from = at; next > first {
		from = borders[next].instant
	}
	if !s.mayFind(next) && s.fence == nil {
		return never, never, nil
	}
	for next++; next < len(borders) && s.mayFind(next); {
		next++
	}
	if next < len(borders) && borders[next].before(until) {
		until = borders[next].instant
	}
	return from, until, nil
}

func (s *scan) visitAll(b batch) error {
	for words := b.words; len(words) > 0; words = words[recordSize(words):] {
		if err := s.visit(s.read(words, b.tids)); err != nil {
			return err
		}
	}
	return nil
}

// backward visits the records from one instant up to another, newest first.
func (s *scan) backward(q timeline.Query, from, until instant) (err error) {
	if err := s.cover(until); err != nil {
		return err
	}
	if s.relevant, err = s.engine.relevant(q); err != nil {
		return err
	}
	if s.log.exec != nil && s.log.end.before(until) {
		until = s.log.end
	}
	for stretch := s.log.stretchOf(until); stretch >= 0 && from.before(until); stretch-- {
		start := s.log.borders[stretch].instant
		if start.before(from) {
			start = from
		}
		if s.mayFind(stretch) {
			if err := s.backOverStretch(start, until); err != nil {
				return err
			}
		}
		until = start
	}
	return nil
}

// backOverStretch begins with the last checkpoint in it, which a seek has often left close to its end.
func (s *scan) backOverStretch(from, until instant) error {
	near := s.latest(func(c *checkpoint) bool {
		return c.instant.pc != 0 && !c.midway && from.before(c.instant) && c.instant.clock+approach/10 < min(until.clock, s.log.end.clock)
	})
	if near != nil {
		if _, err := s.backOver(near.instant, until); err != nil {
			return err
		}
		until = near.instant
	}
	_, err := s.backOver(from, until)
	return err
}

// backOver runs a span forwards, and visits its records backwards. If they are more than one
// batch, it takes the rest of the span in pieces from its end. It returns how many words there were.
func (s *scan) backOver(from, until instant) (size int, err error) {
	if !from.before(until) {
		return 0, nil
	}
	if err := s.pause(); err != nil {
		return 0, err
	}
	if err := s.goTo(from); err != nil {
		return 0, err
	}
	b, err := s.collect(until)
	if err != nil {
		return 0, err
	}
	size = len(b.words)
	end := min(until.clock, s.log.end.clock)
	if !s.log.complete {
		end = min(end, s.log.frontier().clock)
	}
	for piece := max(1, (b.at.clock-from.clock)/2); b.ring == full && b.at.before(until); {
		start := b.at
		if end > start.clock+piece {
			start = instant{end - piece, 0}
		}
		more, err := s.backOver(start, until)
		if err != nil {
			return 0, err
		}
		if size += more; more < len(b.words)/4 {
			piece *= 4
		}
		until, end = start, start.clock
	}
	return size, s.deliver(func() error { return s.visitBackwards(b) })
}

// collect logs from here to an instant, unless softticks' batch fills up first.
func (s *scan) collect(until instant) (all batch, err error) {
	const batchWords = 1 << 17
	for {
		b, err := s.run(instant{}, until, nil)
		if b.words = append(all.words, b.words...); err != nil || b.ring == arrived || AtBoundary(s.stop) {
			return b, err
		} else if b.ring == full || len(b.words) >= batchWords {
			b.ring = full
			return b, nil
		}
		if all = b; s.interrupted() != nil {
			return all, s.interrupted()
		}
	}
}

func (s *scan) visitBackwards(b batch) error {
	var starts []int32
	for at := 0; at < len(b.words); at += recordSize(b.words[at:]) {
		starts = append(starts, int32(at))
	}
	for _, at := range slices.Backward(starts) {
		if err := s.visit(s.read(b.words[at:], b.tids)); err != nil {
			return err
		}
	}
	return nil
}
