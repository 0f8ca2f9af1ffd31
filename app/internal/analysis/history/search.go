package history

import (
	"errors"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
)

// access is one row: an instruction, a system call, or one call of a function such as memcpy.
type access struct {
	kind          timeline.Kind
	first, last   moment.Moment // its first and last records
	before, after uint64        // the first bytes of the value
	span          int
}

func byKernel(kind timeline.Kind) bool { return kind == timeline.Kernel || kind == timeline.Mapped }

// copiers knows the code of memcpy and its like, which write one value in pieces that may overlap.
type copiers interface {
	holds(at moment.Moment) (bool, error)
	exits() []timeline.Site
}

// search turns the records of some bytes into accesses.
type search struct {
	timeline timeline.Timeline
	copiers  copiers
	found    func(*access) error

	open     access // which later records may yet be part of
	isOpen   bool
	watching bool // for the exits of the copiers
}

// errNeedsExits says that two records may be of one call or of two.
var errNeedsExits = errors.New("only the exits of the copiers can tell")

// run watches the copiers' exits only once it must, since no stretch of the run that copies anything can then be skipped.
func (s *search) run(q timeline.Query) error {
	s.isOpen, s.watching = false, false
	err := s.timeline.Forward(q, s.visit)
	if errors.Is(err, errNeedsExits) {
		q.Sites, q.From, s.isOpen, s.watching = s.copiers.exits(), s.open.first, false, true
		err = s.timeline.Forward(q, s.visit)
	}
	if err != nil {
		return err
	}
	return s.close()
}

func (s *search) close() error {
	if !s.isOpen {
		return nil
	}
	s.isOpen = false
	return s.found(&s.open)
}

func (s *search) visit(r *timeline.Record) error {
	if r.Kind == timeline.Hit {
		if r.At.Tid == s.open.last.Tid {
			return s.close()
		}
		return nil
	}
	if goesOn, err := s.continues(r); err != nil {
		return err
	} else if goesOn {
		if s.open.last, s.open.after = r.At, r.After; r.Kind == timeline.Write || r.Kind == timeline.Mapped {
			s.open.kind = r.Kind
		}
		return nil
	}
	next := access{kind: r.Kind, first: r.At, last: r.At, before: r.Before, after: r.After}
	err := s.close()
	s.open, s.isOpen = next, true
	return err
}

// continues reports whether a record is part of the open access.
func (s *search) continues(r *timeline.Record) (bool, error) {
	last := &s.open.last
	if !s.isOpen || r.At.Tid != last.Tid || byKernel(r.Kind) != byKernel(s.open.kind) {
		return false, nil
	}
	if r.At.PC == last.PC && (r.At.Same(*last) || (r.At.Cursor != 0 && r.At.Ticks == last.Ticks)) {
		return true, nil
	} else if byKernel(r.Kind) {
		return false, nil
	}
	for _, at := range [...]*moment.Moment{last, &r.At} {
		if copying, err := s.copiers.holds(*at); !copying {
			return false, err
		}
	}
	if !s.watching {
		return false, errNeedsExits
	}
	return true, nil
}
