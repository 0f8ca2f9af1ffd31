package races

import (
	"cmp"
	"slices"

	"github.com/rrscope/rrscope/app/internal/timeline"
)

// maxSlots bounds the threads that have been started and not joined. Every clock has a stamp for each.
const maxSlots = 2048

// birth is the start of a thread, as the trace has it.
type birth struct {
	parent int
	handle uint64 // its pthread_t, which is the base of its thread-local storage
	stack  timeline.Range
}

// thread is what the detector knows of one.
type thread struct {
	tid, slot int
	clock     clock
	calls     []call // of hooks, which have yet to return
	locks     *hold
	lastHold  *hold
	joined    bool
}

// hold is a list of the locks that a thread has, the newest first. Uses share it, so it never changes.
type hold struct {
	lock    uint64
	reading bool
	outer   *hold
}

func (h *hold) find(lock uint64) *hold {
	for h != nil && h.lock != lock {
		h = h.outer
	}
	return h
}

// without returns the list less one of its holds.
func (h *hold) without(gone *hold) *hold {
	if h == gone {
		return h.outer
	}
	return &hold{h.lock, h.reading, h.outer.without(gone)}
}

// take adds a lock to those that the thread holds. One that it takes again and again costs no memory.
func (t *thread) take(lock uint64, reading bool) {
	if h := (hold{lock, reading, t.locks}); t.lastHold == nil || *t.lastHold != h {
		t.lastHold = new(h)
	}
	t.locks = t.lastHold
}

// follows reports whether a use happened before what the thread does now.
func (t *thread) follows(u *use) bool { return u.stamp <= t.clock.at(int(u.slot)) }

func anyHides(calls []call) bool {
	for i := range calls {
		if calls[i].hides {
			return true
		}
	}
	return false
}

type threads struct {
	births   map[int]birth
	byTid    map[int]*thread
	byHandle map[uint64]*thread
	bySlot   []*thread
	current  *thread
}

func newThreads(p *program) threads {
	return threads{births: p.births, byTid: map[int]*thread{}, byHandle: map[uint64]*thread{}}
}

// running returns the thread of a record, or nil if there are too many. One that
// runs before its parent is back from clone starts from where the parent stands.
func (d *detector) running(tid int) *thread {
	if d.current == nil || d.current.tid != tid {
		if d.current = d.byTid[tid]; d.current == nil {
			d.current = d.start(tid)
		}
	}
	return d.current
}

func (d *detector) cloned(parent *thread, child int) {
	if d.births[child].parent == parent.tid && d.byTid[child] == nil {
		d.start(child)
	}
}

func (d *detector) start(tid int) *thread {
	b, t := d.births[tid], &thread{tid: tid}
	if parent := d.byTid[b.parent]; parent != nil {
		t.clock = slices.Clone(parent.clock)
	}
	// A thread that comes after all of another can go on in its slot.
	t.slot = slices.IndexFunc(d.bySlot, func(old *thread) bool { return old.joined && old.clock[old.slot] <= t.clock.at(old.slot) })
	switch {
	case t.slot >= 0:
		d.bySlot[t.slot] = t
	case len(d.bySlot) == maxSlots:
		return nil
	default:
		t.slot, d.bySlot = len(d.bySlot), append(d.bySlot, t)
	}
	t.clock.reach(t.slot + 1)
	d.byTid[tid], d.byHandle[b.handle] = t, t
	d.memory.forget(b.stack) // the C library keeps the stacks of dead threads for new ones
	return t
}

func beginJoin(d *detector, _ *thread, c *call) {
	c.joinee = cmp.Or(d.byHandle[c.args[0]], d.byHandle[0]) // the first thread has no birth, and so no handle
}

func endJoin(_ *detector, t *thread, c *call) {
	if c.joinee != nil {
		t.clock.learn(c.joinee.clock)
		c.joinee.joined = true
	}
}
