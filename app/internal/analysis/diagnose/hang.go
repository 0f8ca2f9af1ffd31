package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	threadsBudget = 5000
	Running       = "nothing: it is running"
)

// hang is what is known of a hung process.
type hang struct {
	waits    waits
	holders  map[uint64][]holder // by the address of the lock
	condvars map[int]condvar     // by the thread that waits
	plumbing *traces.Plumbing
}

func newHang() hang { return hang{holders: map[uint64][]holder{}, condvars: map[int]condvar{}} }

// goToHang goes to the cut-off, and lists what each goroutine, or else each thread, was waiting on.
func (e *examiner) goToHang() error {
	latest, event, err := e.lastFrames()
	if err != nil {
		return err
	}
	if _, err := e.SeekEvent(event); err != nil {
		return err
	}
	if err := e.listGoroutines(); err != nil {
		return err
	}
	found, err := e.threadWaits(latest)
	if err != nil {
		return err
	}
	ranked, ring := found.ranked(), found.cycle()
	rows := func(all []wait) (rows []WaitingThread) {
		for _, w := range all {
			rows = append(rows, WaitingThread{ThreadID: w.id, Site: w.site, WaitsOn: w.what, HeldBy: firstBlocker(w, ring)})
		}
		return rows
	}
	budget := threadsBudget
	if e.Task == 0 {
		e.waits, e.tid = found, e.Target.Process.Threads[ranked[0].id-1].Tid
	} else {
		budget /= 4 // they are mostly the scheduler's, and idle
	}
	if e.Threads = view.Fit(rows(found.all), budget); len(e.Threads) < len(ranked) { // the telling ones must not be left out
		e.Threads = view.Fit(rows(ranked), budget)
	}
	e.MoreThreads = len(ranked) - len(e.Threads)
	return nil
}

func (e *examiner) threadWaits(latest map[int]rrtrace.Frame) (waits, error) {
	found := waits{noun: "thread"}
	threads, err := e.Probe.Threads(e.Ctx)
	if err != nil {
		return found, err
	}
	slices.SortFunc(threads, func(a, b replay.Thread) int { return e.Target.ThreadNumber(a.Tid) - e.Target.ThreadNumber(b.Tid) })
	for _, thread := range threads {
		user := thread.Frames.User()
		w := wait{id: e.Target.ThreadNumber(thread.Tid), site: e.Sources.Site(user.Place()), user: user.User}
		if err := e.waitsOn(&w, thread.Tid, latest); err != nil {
			return found, err
		}
		found.all = append(found.all, w)
	}
	return found, e.addSignallers(found, latest)
}

// lastFrames returns each thread's last event before the cut-off, and the event to go to.
func (e *examiner) lastFrames() (latest map[int]rrtrace.Frame, event int64, err error) {
	cut, latest := e.Target.Trace.CutOffEvent, map[int]rrtrace.Frame{}
	for frame, err := range e.Target.Trace.Frames(e.Ctx, e.Target.Program().Event) {
		if err != nil {
			return nil, 0, err
		} else if frame.Kind.IsBookkeeping() {
			continue
		} else if frame.Event < cut {
			latest[frame.Tid] = frame
			continue
		}
		// A thread that spins makes no events, so its last one can be long before the loop.
		if e.Target.ThreadNumber(frame.Tid) != 0 && (frame.Kind == rrtrace.Signal || frame.Kind == rrtrace.Sched) && !isBlocked(latest[frame.Tid]) {
			return latest, frame.Event, nil
		}
		break
	}
	return latest, cut - 1, nil
}

func isBlocked(last rrtrace.Frame) bool {
	return last.Kind == rrtrace.Syscall && last.State != rrtrace.Exiting
}

func (e *examiner) waitsOn(w *wait, tid int, latest map[int]rrtrace.Frame) error {
	last := latest[tid]
	if !isBlocked(last) {
		w.kind, w.what = notWaiting, Running
		return nil
	}
	w.kind = forOutside
	switch name, first := rrtrace.SyscallName(last.Syscall), int(int32(last.Regs.Args[0])); {
	case name == "futex":
		return e.waitsOnFutex(w, tid, last.Regs.Args)
	case strings.Contains(name, "sleep"):
		w.what, w.sleeps = "a timer ("+name+")", true
	case strings.HasPrefix(name, "wait"):
		w.what = "a child process (" + name + ")"
		if name == "waitid" {
			first = 0
		}
		others, err := e.neighbours(latest)
		if err != nil {
			return err
		}
		others.addChildren(w, first)
	case transfers(last):
		w.what = fmt.Sprintf("descriptor %d (%s)", first, name)
		others, err := e.neighbours(latest)
		if err != nil {
			return err
		}
		others.addPipe(w, tid, e.Target.ThreadNumber)
	case slices.Contains([]string{"recvfrom", "recvmsg", "sendto", "accept", "accept4", "connect", "flock"}, name):
		w.what = fmt.Sprintf("descriptor %d (%s)", first, name)
	default:
		w.what = "the system call " + name
	}
	return nil
}
