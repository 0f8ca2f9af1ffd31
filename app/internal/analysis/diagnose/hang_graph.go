package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

// This file finds what matters among the waits of a hung process, whether they are of threads or of goroutines.

type waitKind int

const (
	notWaiting waitKind = iota
	// forLock can end only when its blockers let go.
	forLock
	// forEnd is a join.
	forEnd
	// forPeer can be ended by any thread of the process. Its blocker is the one that did so before.
	forPeer
	// forOutside can be ended by a timer or another process.
	forOutside
)

// wait is what one thread or goroutine was doing at the cut-off.
type wait struct {
	id       int
	site     view.Site
	user     bool // its site is in the user's own code
	kind     waitKind
	sleeps   bool
	what     string
	blockers []int
}

// waits are those of all threads, or of all goroutines.
type waits struct {
	noun string
	all  []wait // in order of id
}

func (w waits) of(id int) *wait {
	if at, found := slices.BinarySearchFunc(w.all, id, func(one wait, id int) int { return one.id - id }); found {
		return &w.all[at]
	}
	return nil
}

// stuck reports whether nothing is left that could wake any of them.
func (w waits) stuck() bool {
	return !slices.ContainsFunc(w.all, func(one wait) bool { return one.kind == notWaiting || one.kind == forOutside })
}

// cycle returns those that wait for each other, if any do.
func (w waits) cycle() []wait {
	stuck, cleared := w.stuck(), map[int]bool{}
	var search func(path []wait, id int) []wait
	search = func(path []wait, id int) []wait {
		if at := slices.IndexFunc(path, func(one wait) bool { return one.id == id }); at >= 0 {
			return path[at:]
		}
		one := w.of(id)
		if one == nil || cleared[id] || one.kind == forOutside || (one.kind == forPeer && !stuck) {
			return nil
		}
		for _, blocker := range one.blockers {
			if ring := search(append(path, *one), blocker); ring != nil {
				return ring
			}
		}
		cleared[id] = true
		return nil
	}
	for _, start := range w.all {
		if ring := search(nil, start.id); ring != nil {
			first := slices.IndexFunc(ring, func(one wait) bool { return !slices.ContainsFunc(ring, func(o wait) bool { return o.id < one.id }) })
			return slices.Concat(ring[first:], ring[:first])
		}
	}
	return nil
}

// behind returns those that wait for a lock that one holds.
func (w waits) behind(id int) []wait {
	return slices.DeleteFunc(slices.Clone(w.all), func(one wait) bool {
		return one.kind != forLock || one.id == id || !slices.Contains(one.blockers, id)
	})
}

// ranked puts the most telling first: a deadlock, one that holds others up, one that is busy, and then those that only another can wake.
func (w waits) ranked() []wait {
	ring, holdsUp := w.cycle(), map[int]bool{}
	for _, one := range w.all {
		for _, blocker := range one.blockers {
			holdsUp[blocker] = holdsUp[blocker] || one.kind == forLock
		}
	}
	rank := func(one wait) int {
		if at := slices.IndexFunc(ring, func(o wait) bool { return o.id == one.id }); at >= 0 {
			return at - len(ring)
		}
		return slices.Index([]bool{
			holdsUp[one.id] && one.kind != forLock && one.user,
			one.kind == notWaiting && (one.user || w.noun == "thread"),
			one.user && one.kind == forLock,
			one.user && one.kind == forPeer,
			one.user && one.kind == forOutside && w.noun == "thread",
			one.user && one.kind == forEnd,
			one.user,
			one.kind != forEnd,
			true,
		}, true)
	}
	return slices.SortedStableFunc(slices.Values(w.all), func(a, b wait) int { return rank(a) - rank(b) })
}

// describe says who waits for whom. where is the place of the most telling one.
func (w waits) describe(where string) string {
	const room = 900
	var parts []string
	for _, one := range w.cycle() {
		parts = append(parts, fmt.Sprintf("%s %d waits in %s for %s", w.noun, one.id, one.site.Place, one.what))
	}
	if len(parts) > 0 {
		return "it is deadlocked, as " + view.Shorten(strings.Join(parts, ", and "), room)
	}
	shown := w.ranked()[0]
	parts = []string{fmt.Sprintf("%s %d was waiting %s for %s", w.noun, shown.id, where, shown.what)}
	if shown.kind == notWaiting {
		parts[0] = fmt.Sprintf("%s %d was busy %s", w.noun, shown.id, where)
	}
	others := w.behind(shown.id)
	if joined := w.of(firstBlocker(shown, nil)); shown.kind == forEnd && joined != nil && joined.kind != notWaiting {
		others = append(others, *joined)
	}
	for _, one := range others {
		parts = append(parts, fmt.Sprintf("%s %d waits in %s for %s", w.noun, one.id, one.site.Place, one.what))
	}
	return view.Shorten(strings.Join(parts, ", and "), room)
}

// firstBlocker prefers the blocker that is next in a deadlock.
func firstBlocker(one wait, ring []wait) int {
	for _, blocker := range one.blockers {
		if slices.ContainsFunc(ring, func(o wait) bool { return o.id == blocker }) {
			return blocker
		}
	}
	if len(one.blockers) > 0 {
		return one.blockers[0]
	}
	return 0
}
