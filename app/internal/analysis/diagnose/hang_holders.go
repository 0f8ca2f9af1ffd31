package diagnose

import (
	"fmt"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// Most locks do not record who holds them. The recording does: it is whoever last raised the count in the lock's word.

const (
	maxLocksTraced = 8
	maxLockChanges = 2000
)

// lockWord is the word of a lock that counts its holders.
type lockWord struct {
	address uint64
	count   func(word uint32) int
}

// holder is a thread or a goroutine that holds a lock, and where it took it.
type holder struct {
	id    int
	place view.Place
}

// holdersOf goes back through a lock's changes, and returns to where it was. who names the one that is running at a stop.
func (e *examiner) holdersOf(lock lockWord, who func() (int, error)) ([]holder, error) {
	if known, ok := e.holders[lock.address]; ok || len(e.holders) >= maxLocksTraced {
		return known, nil
	}
	from, err := e.Here()
	if err != nil {
		return nil, err
	}
	found, err := e.traceHolders(lock, who)
	if err != nil {
		return nil, err
	}
	e.holders[lock.address] = found
	return found, e.Seek(from.Moment)
}

func (e *examiner) traceHolders(lock lockWord, who func() (int, error)) (found []holder, err error) {
	count := func() (int, error) {
		raw, err := e.Read(lock.address, 4)
		return lock.count(uint32(analysis.LittleEndian(raw))), err
	}
	held, err := count()
	released := map[int]int{}
	for after, changes := held, 0; err == nil && len(found) < held && changes < maxLockChanges; changes++ {
		stop, err := e.Run(replay.Backward, rsp.Traps{{Kind: rsp.Change, Address: lock.address, Size: 4}: ""})
		if err != nil || replay.AtBoundary(stop) {
			return found, err
		}
		before, err := count()
		if err != nil {
			return nil, err
		} else if before == after {
			continue
		}
		id, err := who()
		if err != nil {
			return nil, err
		}
		if before > after {
			released[id]++
		} else if released[id]--; released[id] < 0 {
			site, _, _, err := e.Where()
			if err != nil {
				return nil, err
			}
			found, released[id] = append(found, holder{id, site.Place}), 0
		}
		after = before
	}
	return found, err
}

// heldBy makes a wait one for the holders of a lock.
func (w *wait) heldBy(holders []holder, noun string, alive func(id int) bool) {
	var parts []string
	for _, h := range holders {
		part := fmt.Sprintf("%s %d", noun, h.id)
		if h.place.Function != "" {
			part += fmt.Sprintf(" since %s", h.place)
		}
		if !alive(h.id) {
			part += ", which still held it when it ended"
		}
		w.blockers, parts = append(w.blockers, h.id), append(parts, part)
	}
	if len(parts) > 0 {
		w.what += ", held by " + view.Shorten(strings.Join(parts, " and "), 300)
	}
}
