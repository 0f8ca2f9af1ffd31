package races

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// Go's scheduler and collector put nearly everything in order by accident, so for Go only the updates that
// were lost are found: a goroutine reads, another writes, and the first writes, having released nothing meanwhile.

// goEvent is a function of Go's runtime after which earlier reads no longer count.
type goEvent int

const (
	releases  goEvent = iota + 1 // the running goroutine may be handing something on, or ending
	moves                        // the stack of the goroutine in rax, whose old one goes to others
	collected                    // any object may have been freed, and its memory used again
)

var goEvents = map[string]goEvent{
	"runtime.chansend": releases, "runtime.chanrecv": releases, "runtime.selectgo": releases, "runtime.closechan": releases,
	"runtime.newproc": releases, "runtime.goexit1": releases, "runtime.coroswitch": releases, "runtime.reentersyscall": releases,
	"runtime.semrelease1": releases, "runtime.SetFinalizer": releases, "sync.(*Pool).Put": releases, "sync.(*Pool).Get": releases,
	"time.newTimer": releases, "time.startTimer": releases, "time.resetTimer": releases,
	"racecallatomic":    releases, // every atomic of a program built with -race
	"runtime.copystack": moves, "runtime.gcSweep": collected,
}

// goHook is one of those functions in the recorded process.
type goHook struct {
	event   goEvent
	address uint64
}

// goUse is a use by a goroutine.
type goUse struct {
	use
	g uint64
}

// goWord is the shadow of 8 bytes: the last write to each, and the reads that no write of the same goroutine has followed.
type goWord []goUse

type goDetector struct {
	*outcome
	memory    *shadow[goWord]
	sites     sites
	now       stamp
	released  map[uint64]stamp // by goroutine
	collected stamp
}

func searchGo(t timeline.Timeline, p *program, s survey) (*outcome, error) {
	d := &goDetector{outcome: &outcome{}, memory: newShadow[goWord](s.shared), released: map[uint64]stamp{}}
	q := timeline.Query{Watch: timeline.Shared, Goroutines: true, Ranges: s.shared.ranges(), Ignored: p.ignored}
	for _, h := range p.goHooks {
		q.Sites = append(q.Sites, timeline.Site{Address: h.address, Program: timeline.Program{}.Register(analysis.GoroutineRegister, rsp.RAX), Values: 2})
	}
	err := t.Forward(q, func(r *timeline.Record) error {
		d.now++
		switch {
		case r.Kind != timeline.Hit && r.Locked:
			d.released[r.Goroutine] = d.now
		case r.Kind != timeline.Hit:
			d.instruction(r)
		case p.goHooks[r.Site].event == collected:
			d.collected = d.now
		case p.goHooks[r.Site].event == moves:
			d.released[r.Values[1]] = d.now
		default:
			d.released[r.Values[0]] = d.now
		}
		return nil
	})
	d.tooMuchMemory = d.memory.full
	return d.outcome, err
}

func (d *goDetector) instruction(r *timeline.Record) {
	u := goUse{use{stamp: d.now, clock: r.At.Clock, site: d.sites.at(r.At.PC, 0), tid: int32(r.At.Tid)}, r.Goroutine}
	if r.Kind == timeline.Write {
		if u.action = writes; r.Reads {
			u.action = updates
		}
	}
	for address := r.Range.Start &^ (wordSize - 1); address < r.Range.End; address += wordSize {
		if w := d.memory.word(address, false); w != nil {
			u.mask = maskOf(r.Range, address)
			d.check(u, *w, address)
			d.remember(u, w)
		}
	}
}

func (d *goDetector) counts(read *goUse) bool {
	return read.stamp > max(d.collected, d.released[read.g])
}

func (d *goDetector) check(u goUse, w goWord, address uint64) {
	if u.action != writes {
		return
	}
	var stale *goUse
	for i := range w {
		switch earlier := &w[i]; {
		case earlier.mask&u.mask == 0:
		case earlier.action == reads && earlier.g == u.g:
			stale = earlier
		case earlier.action != reads && earlier.g != u.g && stale != nil && stale.mask&earlier.mask&u.mask != 0 && d.counts(stale):
			d.addLost(stale.use, earlier.use, u.use, address)
			return
		}
	}
}

func (d *goDetector) remember(u goUse, w *goWord) {
	crowded := len(*w) >= maxUses/8
	for i := range *w {
		earlier := &(*w)[i]
		if earlier.action != reads && u.action != reads || earlier.action == reads && earlier.g == u.g {
			earlier.mask &^= u.mask
		} else if crowded && earlier.action == reads && !d.counts(earlier) {
			earlier.mask = 0
		}
	}
	if *w = slices.DeleteFunc(*w, func(earlier goUse) bool { return earlier.mask == 0 }); len(*w) == maxUses {
		*w = slices.Delete(*w, 0, 1)
	}
	*w = append(*w, u)
}
