package heap

import (
	"fmt"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// What can happen to a block.
const (
	allocated  = "allocated"
	Reused     = "reused"
	resized    = "resized"
	freed      = "freed"
	freedAgain = "freed again"
)

const (
	maxEvents = 500 // the latest that are kept
	// justPast is how far beyond the end of a block a pointer is said to have overrun it.
	justPast = 16
)

// allocator is one function of the heap's interface.
type allocator struct {
	name     string
	sizes    []rsp.Register // their product is the size; none if it only frees
	frees    bool           // the block in rdi
	indirect bool           // it stores the new block where rdi points
	entry    uint64
}

// event is one thing that happened to the memory.
type event struct {
	kind        string
	function    string
	start, size uint64
	onlyFrees   bool
	at          moment.Moment // the entry of a call that only frees, or else the return
	leg         int
}

func (e event) call() string {
	if e.kind == freed || e.kind == freedAgain {
		return fmt.Sprintf("%s(%#x)", e.function, e.start)
	}
	return fmt.Sprintf("%s(%d)", e.function, e.size)
}

// ledger follows the blocks that contain one address. It works with any allocator,
// because it looks only at arguments and results.
type ledger struct {
	pointer    uint64
	allocators []allocator // in the order of their sites
	// isOwnFree reports whether the allocator itself is calling free at a moment.
	isOwnFree func(moment.Moment) (bool, error)
	budget    int // of records, or 0 for no limit

	start, size uint64 // of the latest block
	live        bool
	events      []event
	total       int
	born        moment.Moment // the call that made the latest block began then
	overrun     *event        // the allocation of the latest block that ends just before the address
	freeing     bool          // the latest free has not returned

	timeline timeline.Timeline
	leg      int
	running  []running
}

// running is a thread's outermost call of the allocator.
type running struct {
	*allocator
	at                moment.Moment
	slot, block, size uint64
}

func (l *ledger) sites() (sites []timeline.Site) {
	for _, a := range l.allocators {
		var program timeline.Program
		if len(a.sizes) == 0 { // no block that begins above the address can hold it
			program = program.Require(rsp.Within(rsp.RDI, 1, l.pointer))
		}
		program = program.ExpectReturn().Register(rsp.RSP, rsp.RDI).Register(a.sizes...)
		sites = append(sites, timeline.Site{Address: a.entry, Program: program, Values: 2 + len(a.sizes)})
	}
	return sites
}

// follow takes in one leg of the address space's history.
func (l *ledger) follow(t timeline.Timeline, leg int, from, until moment.Moment) error {
	l.timeline, l.leg, l.running = t, leg, nil
	return t.Forward(timeline.Query{Sites: l.sites(), Watch: timeline.Returns, From: from, Until: until, Running: l.slots}, l.visit)
}

func (l *ledger) slots() (slots []timeline.Range) {
	for _, call := range l.running {
		slots = append(slots, timeline.Bytes(call.slot, 8))
	}
	return slots
}

func (l *ledger) visit(r *timeline.Record) error {
	if l.budget--; l.budget == 0 {
		return ErrBusy
	}
	i := len(l.running) - 1
	for i >= 0 && l.running[i].at.Tid != r.At.Tid {
		i--
	}
	if r.Kind == timeline.Hit {
		return l.entered(r, i)
	} else if i < 0 || r.Range.Start < l.running[i].slot {
		return nil
	}
	call := l.running[i]
	if l.running = slices.Delete(l.running, i, i+1); r.Range.Start > call.slot {
		return nil // an exception has left it
	}
	return l.returned(&call, r.At, r.After)
}

func (l *ledger) entered(r *timeline.Record, outer int) error {
	if outer >= 0 && r.Values[0] <= l.running[outer].slot {
		return nil // the allocator is calling itself
	} else if outer >= 0 {
		l.running = slices.Delete(l.running, outer, outer+1)
	}
	call := running{&l.allocators[r.Site], r.At, r.Values[0], r.Values[1], 1}
	for _, factor := range r.Values[2:] {
		call.size *= factor
	}
	if l.running = append(l.running, call); len(call.sizes) == 0 {
		return l.free(&call, r.At)
	}
	return nil
}

func (l *ledger) free(call *running, at moment.Moment) error {
	if call.block != l.start || l.start == 0 {
		return nil
	}
	kind := freed
	if !l.live {
		if own, err := l.isOwnFree(at); err != nil || own {
			return err
		}
		kind = freedAgain
	}
	l.note(l.event(kind, call, at, l.start, l.size))
	l.live, l.freeing = false, len(call.sizes) == 0
	return nil
}

func (l *ledger) returned(call *running, at moment.Moment, result uint64) (err error) {
	if len(call.sizes) == 0 {
		l.freeing = l.freeing && call.block != l.start
		return nil
	}
	if call.indirect {
		if result, err = l.stored(call, at, result); err != nil {
			return err
		}
	}
	if call.frees && l.live && call.block == l.start && result == l.start {
		l.size = call.size
		l.note(l.event(resized, call, at, result, call.size))
		return nil
	} else if call.frees && (result != 0 || call.size == 0) {
		if err := l.free(call, at); err != nil {
			return err
		}
	}
	l.granted(call, at, result)
	return nil
}

// stored returns the block that a call left in its caller's variable. No record holds that, so it costs a visit.
func (l *ledger) stored(call *running, at moment.Moment, status uint64) (uint64, error) {
	if uint32(status) != 0 {
		return 0, nil
	}
	if err := l.timeline.Seek(at); err != nil {
		return 0, err
	}
	raw, err := l.timeline.Read(call.block, 8)
	return analysis.LittleEndian(raw), err
}

// granted notes a new block, if it holds the address or ends just before it.
func (l *ledger) granted(call *running, at moment.Moment, start uint64) {
	switch offset := l.pointer - start; {
	case offset >= call.size+justPast || start == 0:
	case offset >= max(call.size, 1):
		l.overrun = new(l.event(allocated, call, at, start, call.size))
	default:
		kind := allocated
		if l.total > 0 {
			kind = Reused
		}
		l.note(l.event(kind, call, at, start, call.size))
		l.start, l.size, l.born, l.live, l.freeing, l.overrun = start, call.size, call.at, true, false, nil
	}
}

func (l *ledger) event(kind string, call *running, at moment.Moment, start, size uint64) event {
	return event{kind: kind, function: call.name, start: start, size: size, onlyFrees: len(call.sizes) == 0, at: at, leg: l.leg}
}

func (l *ledger) note(e event) {
	if len(l.events) == 2*maxEvents {
		l.events = slices.Delete(l.events, 0, maxEvents)
	}
	l.events, l.total = append(l.events, e), l.total+1
}

// kept returns the latest events, oldest first.
func (l *ledger) kept() []event { return l.events[max(0, len(l.events)-maxEvents):] }
