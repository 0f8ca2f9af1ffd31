package races

import (
	"math/bits"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// maxUses bounds what one word remembers, when very many threads read it.
const maxUses = 64

// word is the shadow of 8 bytes.
type word struct {
	uses []use // oldest first; those that a later one stands for are dropped
	sync *syncWord
}

// syncWord is a word through which threads put their doings in order. Its halves are apart, since two neighbours often share one.
type syncWord struct {
	halves [2]latch
	atomic uint8 // the bytes that were used atomically. Every later move of them counts as atomic too.
}

// latch is what a lock, an atomic or the like passes from thread to thread.
type latch struct {
	released clock
	readers  clock // what those who held a read lock released
	passed   bool  // some call of pthread_once has returned
}

// under returns the halves that have any of some bytes.
func (s *syncWord) under(mask uint8) []latch {
	return s.halves[bits.TrailingZeros8(mask)/4 : (bits.Len8(mask)+3)/4]
}

// classifier says what kind of code the site of a use is. It is asked only about those that conflict.
type classifier func(u use, memory timeline.Range) (codeKind, error)

// outcome is what a search found, and what kept it from finding all.
type outcome struct {
	conflicts
	tooMuchMemory, tooManyThreads bool
	opaqueSites                   []*site // whose conflicts were taken for a library's own ordering
}

// detector finds the uses of memory that no chain of releases and acquires puts in order.
type detector struct {
	*outcome
	threads
	program  *program
	classify classifier
	memory   *shadow[word]
	sites    sites
	now      stamp
	err      error

	blocks   map[uint64]uint64 // the sizes of the live heap blocks that hold shared memory
	barriers map[uint64]*clock // the round that each is in
	sent     clock             // through any descriptor
	closed   clock

	allocatedUnseen stamp // frees before this no longer count
	largestUnseen   uint64
}

// search replays a process twice. What it has found is in the outcome even if it fails.
func search(t timeline.Timeline, p *program, classify classifier) (*outcome, error) {
	s, err := takeSurvey(t, p)
	if err != nil || len(s.shared) == 0 {
		return &outcome{}, err
	} else if p.isGo {
		return searchGo(t, p, s)
	}
	d := &detector{
		outcome: &outcome{}, threads: newThreads(p), program: p, classify: classify,
		memory: newShadow[word](s.shared), blocks: map[uint64]uint64{}, barriers: map[uint64]*clock{},
	}
	result := timeline.Program{}.Register(rsp.RSP, rsp.RAX)
	q := timeline.Query{Watch: timeline.Shared, Ranges: s.shared.ranges(), Ignored: p.ignored}
	q.Sites = sitesAt(slices.Concat(p.clones, s.returns), result, 2)
	firstHook := len(q.Sites)
	for _, h := range p.hooks {
		q.Sites = append(q.Sites, h.site())
	}
	err = t.Forward(q, func(r *timeline.Record) error { return d.visit(r, firstHook) })
	d.tooMuchMemory = d.memory.full
	return d.outcome, err
}

func (d *detector) visit(r *timeline.Record, firstHook int) error {
	if r.At.Tid == 0 || r.Unreadable {
		return nil
	}
	t := d.running(r.At.Tid)
	if t == nil {
		d.tooManyThreads = true
		return timeline.Done
	}
	d.now++
	t.clock[t.slot] = d.now
	switch {
	case r.Kind != timeline.Hit:
		d.instruction(t, r)
	case r.Site < len(d.program.clones):
		d.cloned(t, int(r.Values[1]))
	case r.Site < firstHook:
		d.returned(t, r.Values[0], r.Values[1])
	default:
		d.called(t, d.program.hooks[r.Site-firstHook].callOf(r))
	}
	return d.err
}

func (d *detector) instruction(t *thread, r *timeline.Record) {
	if anyHides(t.calls) {
		return
	} else if last := len(t.calls) - 1; last >= 0 && t.calls[last].relocks { // this is the handler of a cancellation
		d.acquire(t, t.calls[last].args[1])
	}
	u := use{clock: r.At.Clock, site: d.sites.at(r.At.PC, 0)}
	if r.Kind == timeline.Write {
		if u.action = writes; r.Reads {
			u.action = updates
		}
	}
	if r.Locked {
		u.site.kind = atomic
	}
	d.access(t, u, r.Range)
}

func (d *detector) access(t *thread, u use, r timeline.Range) {
	u.stamp, u.tid, u.slot, u.locks = d.now, int32(t.tid), uint16(t.slot), t.locks
	if r.End-r.Start <= lineSize {
		d.accessWords(t, u, r)
		return
	}
	for _, part := range d.memory.sharedIn(r) {
		d.accessWords(t, u, part)
	}
}

func (d *detector) accessWords(t *thread, u use, r timeline.Range) {
	for address := r.Start &^ (wordSize - 1); address < r.End; address += wordSize {
		w := d.memory.word(address, u.site.kind == atomic)
		if w == nil {
			continue
		}
		u.mask = maskOf(r, address)
		isAtomic := u.site.kind == atomic || (w.sync != nil && w.sync.atomic&u.mask != 0 && u.site.caller == 0)
		if isAtomic || !d.check(t, u, w, address) {
			d.accessAtomically(t, u, w)
		} else {
			w.remember(t, u)
		}
	}
}

// check looks for earlier uses that race with one. It returns false if the word turns out to be atomic.
func (d *detector) check(t *thread, u use, w *word, address uint64) bool {
	var stale, overwritten *use
	for i := range w.uses {
		earlier := &w.uses[i]
		switch {
		case earlier.mask&u.mask == 0:
		case earlier.tid == u.tid:
			if stale = nil; earlier.action == reads {
				stale = earlier
			}
			overwritten = nil
		case earlier.action == reads && u.action == reads:
		case t.follows(earlier):
			// A read that is still remembered raced with the writes after it, even if a lock has since been taken.
			if stale != nil && u.action == writes && earlier.stores() && d.judge(stale, earlier, address) == own && d.judge(earlier, &u, address) == own {
				overwritten = earlier
			}
		case earlier.action == frees && earlier.stamp < d.allocatedUnseen:
		default:
			switch d.judge(earlier, &u, address) {
			case atomic:
				return false
			case opaque:
				if earlier.action != reads && u.action != writes {
					d.learnRoughly(&t.clock, earlier)
				}
			default:
				if d.add(*earlier, u, address); earlier.stores() {
					overwritten = earlier
				}
			}
		}
	}
	if u.action == writes && stale != nil && overwritten != nil && stale.mask&overwritten.mask&u.mask != 0 {
		d.addLost(*stale, *overwritten, u, address)
	}
	return true
}

// judge says whether two unordered uses are a race (own), atomics, or perhaps a library's own way of ordering (opaque).
func (d *detector) judge(a, b *use, word uint64) codeKind {
	for _, u := range [...]*use{a, b} {
		if u.site.kind == unknown && d.err == nil {
			u.site.kind, d.err = d.classify(*u, bytesOf(u.mask, word))
		}
	}
	first, second := a.site.kind, b.site.kind
	switch {
	case d.err != nil:
		return opaque
	case (a.action == frees || b.action == frees) && first != opaque && second != opaque:
		return own
	case first == atomic || second == atomic:
		return atomic
	case first == own || second == own || (first != opaque && second != opaque):
		return own
	}
	for _, s := range [...]*site{a.site, b.site} {
		if s.kind == opaque && len(d.opaqueSites) < maxUses && !slices.Contains(d.opaqueSites, s) {
			d.opaqueSites = append(d.opaqueSites, s)
		}
	}
	return opaque
}

// remember drops the uses that the new one stands for: whatever races with them races with it too.
func (w *word) remember(t *thread, u use) {
	kept := 0
	for i := range w.uses {
		earlier := &w.uses[i]
		if (u.action != reads || earlier.action == reads) && t.follows(earlier) {
			earlier.mask &^= u.mask
		}
		if earlier.mask != 0 {
			if kept != i {
				w.uses[kept] = *earlier
			}
			kept++
		}
	}
	if w.uses = w.uses[:kept]; kept == maxUses {
		oldest := max(0, slices.IndexFunc(w.uses, func(u use) bool { return u.action == reads }))
		w.uses = slices.Delete(w.uses, oldest, oldest+1)
	}
	w.uses = append(w.uses, u)
}

// accessAtomically takes every load to acquire and every store to release. x86 code does not show a weaker order.
func (d *detector) accessAtomically(t *thread, u use, w *word) {
	if w.sync == nil {
		w.sync = &syncWord{}
	}
	if w.sync.atomic&u.mask != u.mask {
		d.makeAtomic(w, u.mask)
	}
	for i, latches := 0, w.sync.under(u.mask); i < len(latches) && u.action != writes; i++ {
		t.clock.learn(latches[i].released)
	}
	for i, latches := 0, w.sync.under(u.mask); i < len(latches) && u.action != reads; i++ {
		latches[i].released.learn(t.clock)
	}
}

// makeAtomic takes the earlier stores to some bytes to have been atomic too.
func (d *detector) makeAtomic(w *word, mask uint8) {
	w.sync.atomic |= mask
	latches := w.sync.under(mask)
	for i := range w.uses {
		for half := range latches {
			if earlier := &w.uses[i]; earlier.mask&mask != 0 && earlier.action != reads {
				d.learnRoughly(&latches[half].released, earlier)
			}
		}
	}
	w.uses = slices.DeleteFunc(w.uses, func(earlier use) bool { return earlier.mask&^w.sync.atomic == 0 })
}

// learnRoughly takes a write for a release after the fact. What its thread knew of
// the others is no longer known, so it goes by what that thread knows now, which is no less.
func (d *detector) learnRoughly(into *clock, write *use) {
	slot := int(write.slot)
	known := max(into.at(slot), write.stamp)
	into.learn(d.bySlot[slot].clock)
	(*into)[slot] = known
}
