package races

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
)

// maxConflicts bounds the pairs of instructions that are kept.
const maxConflicts = 10_000

type action uint8

const (
	reads action = iota
	writes
	updates // reads and writes in one instruction
	frees
)

// use is one access to the bytes of one word.
type use struct {
	stamp  stamp
	clock  uint64 // the timeline's
	site   *site
	locks  *hold
	tid    int32
	slot   uint16
	mask   uint8
	action action
}

func (u *use) stores() bool { return u.action == writes || u.action == updates }

// site is an instruction that uses memory, or a call of a library function that does.
type site struct {
	pc     uint64   // of the instruction, or of the function's entry
	caller uint64   // the call's return address, or 0
	kind   codeKind // unknown until it is in a conflict
	// rivals holds the last few sites that it was found to race with, which saves a hot race most look-ups.
	rivals [4]*site
}

// codeKind is what kind of code a site is.
type codeKind uint8

const (
	unknown codeKind = iota
	own              // the user's
	foreign          // a library's, with debug info
	opaque           // a library's, without: any move of it may be an atomic one
	atomic           // an atomic load or store, which on x86 is a plain move
)

// conflict is two uses of the same bytes that race.
type conflict struct {
	first, second use
	memory        timeline.Range
	stale         use // if an update was lost, the read before first
	lost          int
	lastLost      stamp
}

// conflicts keeps one for each pair of sites: the first that lost an update, or else the first.
type conflicts struct {
	byPair   map[[2]*site]*conflict
	overflow bool
}

func (cs *conflicts) find(first, second use, word uint64) *conflict {
	if c := cmp.Or(cs.byPair[[2]*site{first.site, second.site}], cs.byPair[[2]*site{second.site, first.site}]); c != nil {
		return c
	}
	c := &conflict{first: first, second: second, memory: bytesOf(first.mask&second.mask, word)}
	if cs.byPair == nil {
		cs.byPair = map[[2]*site]*conflict{}
	}
	if cs.overflow = len(cs.byPair) >= maxConflicts; !cs.overflow {
		cs.byPair[[2]*site{first.site, second.site}] = c
	}
	return c
}

func (cs *conflicts) add(first, second use, word uint64) {
	if rivals := &second.site.rivals; !slices.Contains(rivals[:], first.site) {
		copy(rivals[1:], rivals[:])
		rivals[0] = first.site
		cs.find(first, second, word)
	}
}

// addLost notes that second replaced first, going by a read from before it.
func (cs *conflicts) addLost(stale, first, second use, word uint64) {
	c := cs.find(first, second, word)
	if c.lost == 0 {
		c.stale, c.first, c.second, c.memory = stale, first, second, bytesOf(first.mask&second.mask, word)
	}
	if c.lastLost != second.stamp { // a wide store loses several words at once
		c.lost, c.lastLost = c.lost+1, second.stamp
	}
}

// sorted returns those that lost an update first, and otherwise the earliest.
func (cs *conflicts) sorted() []*conflict {
	return slices.SortedFunc(maps.Values(cs.byPair), func(a, b *conflict) int {
		return cmp.Or(cmp.Compare(min(b.lost, 1), min(a.lost, 1)), cmp.Compare(a.second.stamp, b.second.stamp),
			cmp.Compare(b.first.stamp, a.first.stamp), cmp.Compare(a.memory.Start, b.memory.Start))
	})
}

// sites gives each place in the code its one site.
type sites struct {
	all    map[[2]uint64]*site
	recent [1024]*site
}

func (ss *sites) at(pc, caller uint64) *site {
	slot := &ss.recent[(pc+caller)%uint64(len(ss.recent))]
	if *slot != nil && (*slot).pc == pc && (*slot).caller == caller {
		return *slot
	}
	if *slot = ss.all[[2]uint64{pc, caller}]; *slot == nil {
		if ss.all == nil {
			ss.all = map[[2]uint64]*site{}
		}
		*slot = &site{pc: pc, caller: caller}
		ss.all[[2]uint64{pc, caller}] = *slot
	}
	return *slot
}
