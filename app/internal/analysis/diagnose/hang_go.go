package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const (
	goroutinesBudget = 6000
	// A diagnosis looks at so many pages, from the oldest goroutine on. A page of unlike stacks is shorter.
	goroutinePages = 10
	goroutinePage  = 1000
	// A writer that waits takes this from an RWMutex's count of readers.
	rwmutexMaxReaders = 1 << 30
)

// WaitingGoroutine is one goroutine of a hung process.
type WaitingGoroutine struct {
	session.Goroutine
	HeldBy int `json:"held_by,omitempty" jsonschema:"the goroutine_id that holds the lock"`
	Alike  int `json:"alike,omitempty" jsonschema:"how many more wait in the same way on the same line"`
}

// isGoHang reports whether Go's runtime or its test runner ended the process because it hung.
func (f failure) isGoHang() bool {
	return f.Report.Runtime == verdict.Go && (f.allAsleep() || strings.HasPrefix(f.Report.Message, "test timed out"))
}

func (f failure) allAsleep() bool {
	return strings.Contains(f.Report.Message, "all goroutines are asleep")
}

// examineGoHang lists the goroutines as they were when Go gave up. Where the last one parks, it is still running.
func (e *examiner) examineGoHang() error {
	if isGo, err := e.IsGo(e.Ctx); err != nil || !isGo {
		return err
	}
	if e.failure.allAsleep() {
		if err := e.goToOutput(e.failure.Report.At); err != nil {
			return err
		}
	}
	return e.listGoroutines()
}

// listGoroutines finds what each goroutine waits on, and chooses the one to show. It finds none unless one is in the user's code.
func (e *examiner) listGoroutines() error {
	all, total, err := e.goroutines()
	if err != nil || !slices.ContainsFunc(all, func(g replay.Goroutine) bool { return g.User().User }) {
		return err
	}
	byID, found := map[int]replay.Goroutine{}, waits{noun: "goroutine"}
	for _, g := range all {
		byID[g.ID] = g
	}
	for _, g := range all {
		w := goroutineWait(g)
		if w.site = e.Sources.Site(g.User().Place()); w.kind == forLock {
			holders, err := e.goHolders(g, all)
			if err != nil {
				return err
			}
			w.heldBy(holders, found.noun, func(id int) bool { return byID[id].ID != 0 || total > len(all) })
		}
		found.all = append(found.all, w)
	}
	var rows []WaitingGoroutine
	ranked, ring := found.ranked(), found.cycle()
	for i, w := range ranked {
		row := WaitingGoroutine{Goroutine: session.GoroutineOf(byID[w.id], e.Target, e.Sources), HeldBy: firstBlocker(w, ring)}
		same := slices.IndexFunc(rows, func(r WaitingGoroutine) bool { return r.Place == row.Place && r.WaitReason == row.WaitReason })
		if same >= 0 && i >= len(ring) {
			rows[same].Alike++
		} else {
			rows = append(rows, row)
		}
	}
	e.Goroutines, e.MoreGoroutines = view.Fit(rows, goroutinesBudget), total
	for _, row := range e.Goroutines {
		e.MoreGoroutines -= 1 + row.Alike
	}
	shown := byID[ranked[0].id]
	e.waits, e.Task, e.tid = found, shown.ID, cmp.Or(shown.Tid, e.Stop().Tid)
	return nil
}

// goHolders returns the goroutines in the way of one that waits for a lock.
func (e *examiner) goHolders(g replay.Goroutine, all []replay.Goroutine) ([]holder, error) {
	who := func() (int, error) { return e.Goroutine(e.Ctx) }
	if g.Mutex != 0 {
		return e.holdersOf(lockWord{g.Mutex, func(word uint32) int { return int(word & 1) }}, who)
	}
	readers, err := e.holdersOf(lockWord{g.Readers, func(word uint32) int { return int(word % rwmutexMaxReaders) }}, who)
	readers = slices.Clone(readers)
	for _, other := range all { // a reader counts itself before it waits
		if other.Readers != g.Readers || other.Mutex == 0 {
			continue
		}
		if at := slices.IndexFunc(readers, func(h holder) bool { return h.id == other.ID }); at >= 0 {
			readers = slices.Delete(readers, at, at+1)
		}
	}
	return readers, err
}

func (e *examiner) goroutines() (all []replay.Goroutine, total int, err error) {
	more, err := e.IsGo(e.Ctx)
	for pages := 0; more && err == nil && pages < goroutinePages; pages++ {
		var census replay.Census
		census, err = e.Probe.Goroutines(e.Ctx, len(all), goroutinePage, false)
		all, total = append(all, census.Goroutines...), census.Total
		more = len(census.Goroutines) > 0 && len(all) < total
	}
	return all, total, err
}

func goroutineWait(g replay.Goroutine) wait {
	w := wait{id: g.ID, user: g.User().User, kind: forPeer, what: g.Reason}
	if len(g.Objects) > 0 {
		w.what = fmt.Sprintf("%s on %s", g.Reason, view.Shorten(strings.Join(g.Objects, ", "), 200))
	}
	switch {
	case g.State == "syscall":
		w.kind, w.what = forOutside, "a system call or C code"
	case g.State != "waiting":
		w.kind, w.what = notWaiting, Running
	case g.Timed || g.Reason == "IO wait":
		w.kind = forOutside
	case g.Readers != 0:
		w.kind, w.what = forLock, "the RWMutex "+g.Objects[0]
	case g.Mutex != 0:
		w.kind, w.what = forLock, "the mutex "+g.Objects[0]
	case g.Reason == "sync.WaitGroup.Wait" || slices.ContainsFunc(g.Frames, waitsForTest):
		w.kind = forEnd
	}
	return w
}

// waitsForTest reports whether a frame is of a test that waits for its subtest.
func waitsForTest(frame replay.Frame) bool { return frame.Function == "testing.(*T).Run" }
