package heap

import "slices"

// course is how things have gone for the block that a pointer is from.
type course int

const (
	neverInHeap course = iota
	stillLive
	beingFreed
	nowFree
	freeAfterOthers // the pointer may be from an earlier block, and dangles either way
	freedTwice
	perhapsOutlived // the memory was reused, and the pointer may be from before that
	outlived
)

// fate is the verdict on a pointer.
type fate struct {
	course   course
	state    string
	dangling bool
	cited    []int // the events that show it, or -1 for one that was too early to be kept
}

func (b *biography) fate() fate {
	last := len(b.events) - 1
	if last < 0 {
		return fate{neverInHeap, "not-heap", false, nil}
	}
	latest, born := b.events[last].kind, b.latest(last, allocated, Reused)
	inDoubt := born >= 0 && b.events[born].kind == Reused && !b.fromAllocator
	switch stale := b.firstFreeSince(); {
	case stale >= 0 && stale < born:
		return fate{outlived, "reused", true, []int{stale, born, b.latest(stale, allocated, Reused)}}
	case latest == freedAgain:
		return fate{freedTwice, "double-freed", true, []int{b.latest(last, freed), last, born}}
	case latest == freed && b.freeing:
		return fate{beingFreed, "live", false, []int{last, born}}
	case latest == freed && inDoubt:
		return fate{freeAfterOthers, "freed", true, []int{born, last}}
	case latest == freed:
		return fate{nowFree, "freed", true, []int{last, born}}
	case inDoubt:
		return fate{perhapsOutlived, "reused", false, []int{born - 1, born, b.latest(born-1, allocated, Reused)}}
	}
	return fate{stillLive, "live", false, []int{born}}
}

// firstFreeSince returns the first free that the pointer is known to have outlived, or -1.
func (b *biography) firstFreeSince() int {
	return slices.IndexFunc(b.events, func(e event) bool { return e.kind == freed && !b.since.IsZero() && b.since.Before(e.at) })
}

// latest returns the last event of one of the kinds, up to an index, or -1.
func (b *biography) latest(upTo int, kinds ...string) int {
	for upTo >= 0 && !slices.Contains(kinds, b.events[upTo].kind) {
		upTo--
	}
	return upTo
}
