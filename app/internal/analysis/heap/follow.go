package heap

import (
	"context"
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// heapStack is how many frames an event shows, from the user's own outwards.
const heapStack = 6

var cAllocators = map[string]allocator{
	"malloc":         {name: "malloc", sizes: []rsp.Register{rsp.RDI}},
	"calloc":         {name: "calloc", sizes: []rsp.Register{rsp.RDI, rsp.RSI}},
	"realloc":        {name: "realloc", sizes: []rsp.Register{rsp.RSI}, frees: true},
	"memalign":       {name: "memalign", sizes: []rsp.Register{rsp.RSI}},
	"aligned_alloc":  {name: "aligned_alloc", sizes: []rsp.Register{rsp.RSI}},
	"posix_memalign": {name: "posix_memalign", sizes: []rsp.Register{rsp.RDX}, indirect: true},
	"free":           {name: "free", frees: true},
}

// libstdc++'s new calls malloc. A sanitizer's or another allocator's may not.
var cxxAllocators = map[string]allocator{
	"_Znwm": {name: "new", sizes: []rsp.Register{rsp.RDI}}, "_Znam": {name: "new[]", sizes: []rsp.Register{rsp.RDI}},
	"_ZdlPv": {name: "delete", frees: true}, "_ZdlPvm": {name: "delete", frees: true},
	"_ZdaPv": {name: "delete[]", frees: true}, "_ZdaPvm": {name: "delete[]", frees: true},
}

// follower runs a ledger over a recording, up to a standpoint.
type follower struct {
	ledger
	desk  *analysis.Desk
	now   analysis.Standpoint
	regs  rsp.Registers // there
	legs  []analysis.Leg
	traps int // the budget where there is no log, or 0
}

// BornAt returns when the call began that allocated the latest block to hold an address. It is zero if none has.
func BornAt(ctx context.Context, s *analysis.Desk, p analysis.Standpoint, address uint64) (moment.Moment, error) {
	f := &follower{ledger: ledger{pointer: address}, desk: s, now: p}
	err := s.DriveFrom(ctx, p, f.findAllocators)
	if err == nil && len(f.allocators) > 0 {
		err = f.run(ctx)
	}
	return f.born, err
}

// findAllocators finds none if the program has no malloc at the standpoint.
func (f *follower) findAllocators(r *analysis.Probe) error {
	known := maps.Clone(cAllocators)
	found, err := r.Functions(r.Ctx, slices.Collect(maps.Keys(known))...)
	if err != nil || found["malloc"] == 0 {
		return err
	}
	if home, err := r.PlaceOf(r.Ctx, found["malloc"]); err != nil {
		return err
	} else if home.Library != "libc.so.6" {
		maps.Copy(known, cxxAllocators)
		if found, err = r.Functions(r.Ctx, slices.Collect(maps.Keys(known))...); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if function := known[name]; f.siteAt(found[name]) < 0 {
			function.entry = found[name]
			f.allocators = append(f.allocators, function)
		}
	}
	f.regs, err = r.Registers()
	return err
}

func (f *follower) siteAt(address uint64) int {
	return slices.IndexFunc(f.allocators, func(a allocator) bool { return a.entry == address })
}

// run starts where the heap first grew over the address, which skips most of a long run.
func (f *follower) run(ctx context.Context) (err error) {
	if f.legs, err = analysis.Lineage(f.now.Target); err != nil {
		return err
	}
	mapped, err := analysis.FirstMapped(f.legs, f.pointer)
	if mapped == 0 || mapped > f.now.At.Event {
		return err
	}
	for i, leg := range f.legs {
		if err == nil && (leg.Until == 0 || mapped <= leg.Until) {
			err = f.desk.Drive(ctx, leg.Target, func(r *analysis.Probe) error { return f.runLeg(r, i, mapped) })
		}
	}
	return err
}

func (f *follower) runLeg(r *analysis.Probe, leg int, mapped int64) error {
	f.isOwnFree = func(at moment.Moment) (bool, error) { return isCacheFlush(r, at) }
	if !r.HasLog() {
		f.budget = f.traps
	}
	from, err := f.callThatMapped(r, mapped)
	if err != nil {
		return err
	}
	if f.legs[leg].Until != 0 {
		fork, err := r.ForkMoment(f.legs[leg])
		if err != nil {
			return err
		}
		return f.follow(r, leg, from, fork)
	}
	if err := f.follow(r, leg, from, f.now.At); err != nil {
		return err
	}
	// A search stops short of its last moment, but a session at a breakpoint on free is in that call.
	if site := f.siteAt(f.now.At.PC); site >= 0 && len(f.allocators[site].sizes) == 0 {
		return f.visit(&timeline.Record{At: f.now.At, Site: site, Values: []uint64{f.regs[rsp.RSP], f.regs[rsp.RDI]}})
	}
	return nil
}

// callThatMapped returns a moment before the allocator's call that made a mapping, or zero for the start of the leg.
func (f *follower) callThatMapped(r *analysis.Probe, mapped int64) (from moment.Moment, err error) {
	// Seeking costs more than a start so near saves.
	const nearEvents = 1000
	if mapped <= r.Target.Program().Event+nearEvents {
		return from, nil
	}
	here, err := r.SeekEvent(mapped - 1)
	if err != nil {
		return from, err
	}
	last, err := timeline.Last(r, timeline.Query{Sites: f.sites(), Until: here.Moment}, func(hit *timeline.Record) bool { return hit.At.Tid == here.Tid })
	if last == nil {
		return from, err
	}
	return last.At, err
}

// isCacheFlush reports whether libc itself is calling free, as it does for the blocks that an ending thread had cached.
func isCacheFlush(r *analysis.Probe, at moment.Moment) (bool, error) {
	if err := r.Seek(at); err != nil {
		return false, err
	}
	stack, more, err := r.Stack(r.Ctx, 0, heapStack, false)
	return !more && !slices.ContainsFunc(stack, func(f replay.Frame) bool { return f.Library != "libc.so.6" }), err
}

// describe visits some events.
func (f *follower) describe(ctx context.Context, events []event) (described map[event]HeapEvent, err error) {
	described = map[event]HeapEvent{}
	for i, leg := range f.legs {
		own := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.leg != i })
		if len(own) == 0 || err != nil {
			continue
		}
		err = f.desk.Drive(ctx, leg.Target, func(r *analysis.Probe) (err error) {
			for _, e := range own {
				if described[e], err = describe(r, e); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return described, err
}

func describe(r *analysis.Probe, e event) (described HeapEvent, err error) {
	if err = r.Seek(e.at); err == nil && !e.onlyFrees {
		_, err = r.Step(replay.Forward, nil) // to the caller, which has the block
	}
	if err != nil {
		return described, err
	}
	frames, err := r.ToOwnCode()
	if err != nil {
		return described, err
	}
	stack, _, err := r.Stack(r.Ctx, max(0, frames.User().Level-1), heapStack, false)
	if err != nil {
		return described, err
	}
	here, err := r.Here()
	if err != nil {
		return described, err
	}
	place := frames.User()
	if !e.onlyFrees && place.Level == 0 && place.User { // the return address may begin the next line
		place, err = r.OwnPlace(r.Ctx, here.PC-1)
		if !place.User {
			place = frames.User()
		}
	}
	return HeapEvent{
		Event: e.kind, Site: r.Sources.Site(place.Place()), Call: e.call(), Address: view.Hex(e.start), Size: e.size, Stack: analysis.StackOf(stack),
		Pid: r.Target.Process.Pid, ThreadID: r.Target.ThreadNumber(here.Tid), Moment: here.String(),
	}, err
}
