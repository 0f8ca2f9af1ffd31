package races

import (
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// survey is what the first of the two replays learns, so that the second need log little.
type survey struct {
	shared  lineSet  // used by several threads, and written, since the second thread began
	returns []uint64 // where the calls return to whose results matter
}

// owners is who has used the lines of one page.
type owners struct {
	first            [linesPerPage]uint32
	several, written uint64
}

type surveyor struct {
	pages    map[uint64]*owners
	last     *owners
	lastPage uint64
}

func (s *surveyor) touch(r timeline.Range, owner uint32, writes bool) {
	for line := r.Start / lineSize; line*lineSize < r.End; line++ {
		if number := line / linesPerPage; s.last == nil || number != s.lastPage {
			if s.last, s.lastPage = s.pages[number], number; s.last == nil {
				s.last = new(owners)
				s.pages[number] = s.last
			}
		}
		index := line % linesPerPage
		if first := &s.last.first[index]; *first == 0 {
			*first = owner
		} else if *first != owner {
			s.last.several |= 1 << index
		}
		if writes {
			s.last.written |= 1 << index
		}
	}
}

func takeSurvey(t timeline.Timeline, p *program) (survey, error) {
	// The C library's accesses count here: they are how its locks, copies and frees come to be watched.
	q := timeline.Query{Watch: timeline.Touches, Goroutines: p.isGo}
	if p.isGo {
		q.Ignored = p.ignored
	}
	q.Sites = sitesAt(p.clones, nil, 0)
	for _, h := range p.hooks {
		if h.leave != nil {
			q.Sites = append(q.Sites, timeline.Site{Address: h.address, Program: timeline.Program{}.Word(rsp.RSP, 0), Values: 1})
		}
	}
	s, returns, alone := surveyor{pages: map[uint64]*owners{}}, map[uint64]bool{}, !p.isGo
	err := t.Forward(q, func(r *timeline.Record) error {
		switch {
		case r.Kind == timeline.Hit && r.Site < len(p.clones):
			alone = false
		case r.Kind == timeline.Hit:
			if !r.Unreadable && !returns[r.Values[0]] {
				returns[r.Values[0]] = true
			}
		case p.isGo:
			s.touch(r.Range, uint32(r.Goroutine/wordSize), r.IsWrite())
		case !alone:
			s.touch(r.Range, uint32(r.At.Tid), r.IsWrite())
		}
		return nil
	})
	found := survey{shared: lineSet{}, returns: slices.Sorted(maps.Keys(returns))}
	for number, o := range s.pages {
		if lines := o.several & o.written; lines != 0 {
			found.shared[number] = lines
		}
	}
	return found, err
}

func sitesAt(addresses []uint64, program timeline.Program, values int) (sites []timeline.Site) {
	for _, address := range addresses {
		sites = append(sites, timeline.Site{Address: address, Program: program, Values: values})
	}
	return sites
}
