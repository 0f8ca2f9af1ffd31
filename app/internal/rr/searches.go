package rr

import (
	"errors"

	"github.com/rrscope/rrscope/app/internal/timeline"
)

// Forward visits what a query matches, oldest first.
func (c *Cursor) Forward(q timeline.Query, visit timeline.Visitor) error {
	if !c.HasLog() {
		return c.searchByTraps(q, Forward, visit)
	}
	return c.search(q, visit, func(s *scan, from, until instant) error {
		for {
			// rr stops for SIGTRAP although every signal is passed.
			if stopped, err := s.forward(q, from, until); err != nil || !stopped || s.stoppedAt == never {
				return err
			}
			from = s.stoppedAt
		}
	})
}

// Backward visits what a query matches, newest first.
func (c *Cursor) Backward(q timeline.Query, visit timeline.Visitor) error {
	if !c.HasLog() {
		return c.searchByTraps(q, Backward, visit)
	}
	return c.search(q, visit, func(s *scan, from, until instant) error { return s.backward(q, from, until) })
}

func (c *Cursor) search(q timeline.Query, visit timeline.Visitor, walk func(s *scan, from, until instant) error) error {
	return ignoreDone(c.anywhere(func(e *engine) error {
		if err := e.leaveDiversion(); err != nil {
			return err
		}
		until, err := e.instantOf(q.Until, never)
		if err != nil {
			return err
		}
		from, err := e.instantOf(q.From, e.log.borders[0].instant)
		if err != nil {
			return err
		}
		s := e.newScan(q, visit)
		s.deliver = c.outside
		return walk(s, from, until)
	}))
}

func (c *Cursor) searchByTraps(q timeline.Query, direction Direction, visit timeline.Visitor) error {
	return ignoreDone(c.anywhere(func(e *engine) error {
		return e.searchByTraps(q, direction, func(records []timeline.Record) error {
			return c.outside(func() error {
				for i := range records {
					if err := visit(&records[i]); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}))
}

func ignoreDone(err error) error {
	if errors.Is(err, timeline.Done) {
		return nil
	}
	return err
}

// outside runs a visitor's work in the middle of a request. It gives up the turn, since the work may make requests itself.
func (c *Cursor) outside(work func() error) (err error) {
	e := c.engine
	c.adrift, c.left, c.known.here = true, place{}, nil
	c.known.moves++
	e.release()
	defer func() {
		e.acquire(c)
		if _, lost := e.takeOver(c); lost != nil {
			err = lost
		} else if lost = e.leaveDiversion(); lost != nil {
			err = lost
		}
		e.moves++
		c.adrift = false
	}()
	return work()
}
