package heap

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

const (
	allocated  = "allocated"
	Reused     = "reused"
	resized    = "resized"
	freed      = "freed"
	freedAgain = "freed again"

	maxHeapEvents = 500 // the latest that are kept
	heapStack     = 6   // frames from the user's own outwards
	// checkEvery is how many irrelevant calls pass between looks at the clock.
	checkEvery = 256
	// justPast is how far beyond the end of a block a pointer is said to have overrun it.
	justPast = 16
	// freePatience is how long the frees of other blocks are passed one by one.
	freePatience = 200 * time.Millisecond
	// freeOpening is how many bytes of free's code hold its first look at the block.
	freeOpening = 256
)

// allocator is one function of the heap's interface.
type allocator struct {
	name  string
	sizes []rsp.Register // their product is the size; none if it only frees
	frees bool           // the block in rdi
}

var cAllocators = map[string]allocator{
	"malloc":         {name: "malloc", sizes: []rsp.Register{rsp.RDI}},
	"calloc":         {name: "calloc", sizes: []rsp.Register{rsp.RDI, rsp.RSI}},
	"realloc":        {name: "realloc", sizes: []rsp.Register{rsp.RSI}, frees: true},
	"memalign":       {name: "memalign", sizes: []rsp.Register{rsp.RSI}},
	"aligned_alloc":  {name: "aligned_alloc", sizes: []rsp.Register{rsp.RSI}},
	"posix_memalign": {name: "posix_memalign", sizes: []rsp.Register{rsp.RDX}},
	"free":           {name: "free", frees: true},
}

// libstdc++'s new calls malloc. A sanitizer's or another allocator's may not.
var cxxAllocators = map[string]allocator{
	"_Znwm": {name: "new", sizes: []rsp.Register{rsp.RDI}}, "_Znam": {name: "new[]", sizes: []rsp.Register{rsp.RDI}},
	"_ZdlPv": {name: "delete", frees: true}, "_ZdlPvm": {name: "delete", frees: true},
	"_ZdaPv": {name: "delete[]", frees: true}, "_ZdaPvm": {name: "delete[]", frees: true},
}

// heap follows the blocks that contain one address. It works with any allocator,
// because it looks only at arguments and results.
type heap struct {
	pointer  uint64
	now      moment.Moment
	entries  map[uint64]allocator
	libcFree uint64 // 0 if the allocator is not glibc's

	start, size uint64 // of the latest block
	live        bool
	events      []HeapEvent
	total       int
	overrun     *HeapEvent // the allocation of the latest block that ends just before the address
	freeing     bool       // the latest free has not returned

	inCall map[int]*heapCall // by thread
	passed int
	done   bool
}

// heapCall is a call of an allocator that has not returned.
type heapCall struct {
	allocator
	regs   rsp.Registers // at its entry
	goesTo uint64
}

func (h *heap) findAllocator(r *analysis.Probe) error {
	known := maps.Clone(cAllocators)
	found, err := r.Functions(r.Ctx, slices.Collect(maps.Keys(known))...)
	if err != nil {
		return err
	}
	if found["malloc"] == 0 {
		return fault.New(fault.Invalid, "This program has no malloc at this moment, so it has no heap that can be followed.").
			Then("If it has only just started, go further in. For Go, whose memory is never freed in use, call value_origin.")
	}
	if home, err := r.PlaceOf(r.Ctx, found["malloc"]); err != nil {
		return err
	} else if home.Library == "libc.so.6" {
		h.libcFree = found["free"]
	} else {
		maps.Copy(known, cxxAllocators)
		if found, err = r.Functions(r.Ctx, slices.Collect(maps.Keys(known))...); err != nil {
			return err
		}
	}
	h.entries = map[uint64]allocator{}
	for name, address := range found {
		h.entries[address] = known[name]
	}
	return nil
}

// followHeap starts where the heap first grew over the address, which skips most of a long run.
func followHeap(ctx context.Context, s *analysis.Desk, target replay.Target, h *heap) error {
	legs, err := analysis.Lineage(target)
	if err != nil {
		return err
	}
	mapped, err := analysis.FirstMapped(legs, h.pointer)
	if err != nil || mapped == 0 || mapped > h.now.Event {
		return err
	}
	for _, l := range legs {
		if l.Until != 0 && l.Until < mapped {
			continue
		}
		if err := s.Drive(ctx, l.Target, func(r *analysis.Probe) error { return h.follow(r, l, mapped) }); err != nil {
			return err
		}
	}
	return nil
}

func (h *heap) follow(r *analysis.Probe, l analysis.Leg, mapped int64) error {
	h.inCall, h.done = map[int]*heapCall{}, false
	atEntry, err := h.position(r, mapped)
	if err == nil && atEntry {
		err = h.stopped(r, l)
	}
	for err == nil && !h.done {
		var stop rsp.Stop
		if stop, err = h.run(r, l); err != nil || h.done || (replay.AtBoundary(stop) && !stop.Halted) {
			break
		}
		err = h.stopped(r, l)
	}
	return err
}

// run goes to the next call of the allocator that can matter.
func (h *heap) run(r *analysis.Probe, l analysis.Leg) (rsp.Stop, error) {
	traps := h.traps()
	if !h.live || h.libcFree == 0 || len(h.inCall) > 0 {
		return r.Run(replay.Forward, traps)
	}
	stop, err := r.RunFor(r.Ctx, freePatience, replay.Forward, traps)
	if err != nil || !stop.Halted {
		return stop, err
	}
	if ok, err := h.inTime(r, l); err != nil || !ok {
		return stop, err
	}
	if regs, err := r.Registers(); err != nil || h.entries[regs[rsp.RIP]].frees {
		return stop, err
	}
	// Other blocks are freed too often to stop at each. glibc's free begins by reading the block's size, which a watchpoint sees at no cost.
	delete(traps, rsp.At(h.libcFree))
	traps[rsp.Trap{Kind: rsp.Access, Address: h.start - 8, Size: 8}] = rsp.Within(rsp.RIP, h.libcFree, freeOpening).String()
	if stop, err = r.Run(replay.Forward, traps); err == nil && stop.Watch {
		_, err = r.BackTo(stop.Tid, rsp.Traps{rsp.At(h.libcFree): ""})
	}
	return stop, err
}

// position goes to the allocator's call that mapped the address, or else to the start of the leg.
func (h *heap) position(r *analysis.Probe, mapped int64) (atEntry bool, err error) {
	if mapped <= r.Target.Program().Event {
		return false, r.Rewind()
	}
	here, err := r.SeekEvent(mapped - 1)
	if err != nil {
		return false, err
	}
	if atEntry, err = r.BackTo(here.Tid, h.traps()); err == nil && !atEntry {
		_, err = r.SeekEvent(mapped) // by then its library is loaded, and can take breakpoints
	}
	return atEntry, err
}

// traps are only those that can matter: while the block is live nothing else can be allocated there.
func (h *heap) traps() rsp.Traps {
	traps := rsp.Traps{}
	for address, function := range h.entries {
		if len(function.sizes) > 0 && !h.live {
			traps[rsp.At(address)] = ""
		} else if function.frees && h.start != 0 {
			traps[rsp.At(address)] = rsp.Equals(rsp.RDI, h.start).String()
		}
	}
	for _, call := range h.inCall {
		traps[rsp.At(call.goesTo)] = ""
	}
	return traps
}

func (h *heap) stopped(r *analysis.Probe, l analysis.Leg) error {
	regs, err := r.Registers()
	if err != nil {
		return err
	}
	if h.passed++; h.passed%checkEvery == 0 {
		caller.Progress(r.Ctx, fmt.Sprintf("Passed %d calls of the allocator.", h.passed/2))
		if _, err := h.inTime(r, l); err != nil {
			return err
		}
	}
	tid := r.Stop().Tid
	if call := h.inCall[tid]; call != nil && regs[rsp.RSP] <= call.regs[rsp.RSP] {
		return nil // the allocator is calling itself
	} else if call != nil {
		if delete(h.inCall, tid); regs[rsp.RIP] == call.goesTo {
			return h.returned(r, l, call, regs[rsp.RAX])
		}
	}
	function, ok := h.entries[regs[rsp.RIP]]
	if !ok {
		return nil
	}
	call := &heapCall{allocator: function, regs: regs}
	if call.goesTo, err = r.Word(regs[rsp.RSP]); err != nil {
		return err
	}
	if h.inCall[tid] = call; len(function.sizes) == 0 {
		return h.free(r, l, call)
	}
	return nil
}

// inTime reports whether the replay is still within the leg and not past the session's moment.
func (h *heap) inTime(r *analysis.Probe, l analysis.Leg) (bool, error) {
	here, err := r.Here()
	h.done = h.now.Before(here.Moment) || (l.Until != 0 && here.Event >= l.Until)
	return !h.done, err
}

func (h *heap) free(r *analysis.Probe, l analysis.Leg, call *heapCall) error {
	if call.regs[rsp.RDI] != h.start || h.start == 0 {
		return nil
	}
	kind := freed
	if !h.live {
		if internal, err := isCacheFlush(r); err != nil || internal {
			return err
		}
		kind = freedAgain
	}
	ok, err := h.note(r, l, kind, fmt.Sprintf("%s(%#x)", call.name, h.start), h.start, h.size)
	h.live, h.freeing = h.live && !ok, h.freeing || (ok && len(call.sizes) == 0)
	return err
}

// isCacheFlush reports whether libc itself is calling free, as it does for the blocks that an ending thread had cached.
func isCacheFlush(r *analysis.Probe) (bool, error) {
	stack, more, err := r.Stack(r.Ctx, 0, heapStack, false)
	return !more && !slices.ContainsFunc(stack, func(f replay.Frame) bool { return f.Library != "libc.so.6" }), err
}

func (h *heap) returned(r *analysis.Probe, l analysis.Leg, call *heapCall, result uint64) (err error) {
	if len(call.sizes) == 0 && h.freeing && call.regs[rsp.RDI] == h.start {
		returned, err := h.inTime(r, l)
		h.freeing = !returned
		return err
	} else if len(call.sizes) == 0 {
		return nil
	}
	size := uint64(1)
	for _, register := range call.sizes {
		size *= call.regs[register]
	}
	if call.name == "posix_memalign" {
		if result, err = r.Word(call.regs[rsp.RDI]); err != nil {
			return err
		}
	}
	if call.frees && h.live && call.regs[rsp.RDI] == h.start && result == h.start {
		ok, err := h.note(r, l, resized, fmt.Sprintf("%s(%d)", call.name, size), result, size)
		if ok {
			h.size = size
		}
		return err
	} else if call.frees && (result != 0 || size == 0) {
		if err := h.free(r, l, call); err != nil {
			return err
		}
	}
	return h.granted(r, l, fmt.Sprintf("%s(%d)", call.name, size), result, size)
}

// granted notes a new block, if it holds the address or ends just before it.
func (h *heap) granted(r *analysis.Probe, l analysis.Leg, call string, start, size uint64) error {
	if offset := h.pointer - start; offset >= size+justPast || start == 0 {
		return nil
	} else if offset >= max(size, 1) {
		event, err := h.event(r, l, allocated, call, start, size)
		h.overrun = cmp.Or(event, h.overrun)
		return err
	}
	kind := allocated
	if h.total > 0 {
		kind = Reused
	}
	ok, err := h.note(r, l, kind, call, start, size)
	if ok {
		h.start, h.size, h.live, h.freeing, h.overrun = start, size, true, false, nil
	}
	return err
}

// note records an event, unless it is past the session's moment.
func (h *heap) note(r *analysis.Probe, l analysis.Leg, kind, call string, start, size uint64) (bool, error) {
	event, err := h.event(r, l, kind, call, start, size)
	if event != nil {
		h.total++
		h.events = append(h.events[max(0, len(h.events)+1-maxHeapEvents):], *event)
	}
	return event != nil, err
}

// event describes what is happening here, or is nil past the session's moment.
func (h *heap) event(r *analysis.Probe, l analysis.Leg, kind, call string, start, size uint64) (*HeapEvent, error) {
	if ok, err := h.inTime(r, l); !ok || err != nil {
		return nil, err
	}
	frames, err := r.ToOwnCode()
	if err != nil {
		return nil, err
	}
	stack, _, err := r.Stack(r.Ctx, max(0, frames.User().Level-1), heapStack, false)
	if err != nil {
		return nil, err
	}
	here, err := r.Here()
	return &HeapEvent{
		Event: kind, Site: r.Sources.Site(frames.User().Place()), Call: call, Address: view.Hex(start), Size: size, Stack: analysis.StackOf(stack),
		Pid: r.Target.Process.Pid, ThreadID: r.Target.ThreadNumber(here.Tid), Moment: here.String(),
	}, err
}
