package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/view"
)

const (
	threadsBudget = 5000
	// Where glibc keeps the owner's thread id in a mutex.
	mutexOwnerOffset = 8
	running          = "nothing: it is running"
)

// goToHang goes to the cut-off, and lists what each thread was waiting on.
func (e *examiner) goToHang() error {
	latest, event, err := e.lastFrames()
	if err != nil {
		return err
	}
	if _, err := e.SeekEvent(event); err != nil {
		return err
	}
	threads, err := e.probe.Threads(e.ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(threads, func(a, b replay.Thread) int { return e.Target.ThreadNumber(a.Tid) - e.Target.ThreadNumber(b.Tid) })
	var waits []WaitingThread
	for _, thread := range threads {
		wait := WaitingThread{ThreadID: e.Target.ThreadNumber(thread.Tid), Site: e.sources.Site(thread.Frames.User().Place())}
		if wait.WaitsOn, wait.HeldBy, err = e.waitsOn(thread, latest[thread.Tid]); err != nil {
			return err
		}
		waits = append(waits, wait)
	}
	shown := mostTelling(waits)
	e.tid = e.Target.Process.Threads[shown.ThreadID-1].Tid
	e.waits, e.Threads = waits, view.Fit(waits, threadsBudget)
	if len(e.Threads) < len(waits) { // the telling ones must not be those that are left out
		first := append(cycle(waits), shown)
		rest := slices.DeleteFunc(slices.Clone(waits), func(w WaitingThread) bool { return slices.Contains(first, w) })
		e.Threads = view.Fit(append(first[:max(1, len(first)-1)], rest...), threadsBudget)
	}
	e.MoreThreads = len(waits) - len(e.Threads)
	return nil
}

// lastFrames returns each thread's last event before the cut-off, and the event to go to.
func (e *examiner) lastFrames() (latest map[int]rrtrace.Frame, event int64, err error) {
	cut, latest := e.Target.Trace.CutOffEvent, map[int]rrtrace.Frame{}
	for frame, err := range e.Target.Trace.Frames(e.ctx, e.Target.Program().Event) {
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

func (e *examiner) waitsOn(thread replay.Thread, last rrtrace.Frame) (what string, heldBy int, err error) {
	if !isBlocked(last) {
		return running, 0, nil
	}
	first := last.Regs.Args[0]
	switch name := rrtrace.SyscallName(last.Syscall); {
	case name == "futex":
		return e.waitsOnFutex(thread, first, int(int32(last.Regs.Args[2])))
	case strings.Contains(name, "sleep"):
		return "a timer (" + name + ")", 0, nil
	case strings.HasPrefix(name, "wait"):
		return "a child process (" + name + ")", 0, nil
	case slices.Contains([]string{"read", "write", "readv", "writev", "recvfrom", "recvmsg", "sendto", "accept", "accept4", "connect", "flock"}, name):
		return fmt.Sprintf("descriptor %d (%s)", int32(first), name), 0, nil
	default:
		return "the system call " + name, 0, nil
	}
}

func (e *examiner) waitsOnFutex(thread replay.Thread, address uint64, expected int) (what string, heldBy int, err error) {
	if _, err := e.Select(e.ctx, replay.Selection{Tid: thread.Tid}); err != nil {
		return "", 0, err
	}
	name, err := e.NameOf(e.ctx, address, 4)
	if err != nil {
		return "", 0, err
	}
	name, _, _ = strings.Cut(name, ".__data")
	name = cmp.Or(name, "at "+view.Hex(address))
	in := func(part string) bool {
		return slices.ContainsFunc(thread.Frames, func(f replay.Frame) bool { return !f.User && strings.Contains(f.Function, part) })
	}
	switch joined := e.Target.ThreadNumber(expected); {
	case in("pthread_mutex_"):
		owner, err := e.word(address + mutexOwnerOffset)
		heldBy = e.Target.ThreadNumber(int(int32(owner)))
		if heldBy == 0 {
			return "the mutex " + name, 0, err
		}
		if e.Target.Process.Threads[heldBy-1].End < e.Target.Trace.CutOffEvent && e.Target.Process.Threads[heldBy-1].End != 0 {
			return fmt.Sprintf("the mutex %s, which thread %d still held when it ended", name, heldBy), heldBy, err
		}
		return fmt.Sprintf("the mutex %s, held by thread %d", name, heldBy), heldBy, err
	case in("pthread_cond_"):
		return "the condition variable " + name, 0, nil
	case in("pthread_rwlock_"):
		return "the read-write lock " + name, 0, nil
	case in("sem_"):
		return "the semaphore " + name, 0, nil
	case joined != 0: // a joiner waits while the word still holds the other's thread id
		return fmt.Sprintf("the end of thread %d", joined), joined, nil
	}
	return "the futex " + name, 0, nil
}

// cycle returns the threads that wait for each other, if any do.
func cycle(waits []WaitingThread) []WaitingThread {
	for _, start := range waits {
		ring := []WaitingThread{start}
		for range waits {
			at := slices.IndexFunc(waits, func(w WaitingThread) bool { return w.ThreadID == ring[len(ring)-1].HeldBy })
			if at < 0 {
				break
			} else if waits[at].ThreadID == start.ThreadID {
				return ring
			}
			ring = append(ring, waits[at])
		}
	}
	return nil
}

// mostTelling picks a thread in a deadlock, else one that is running, else one that waits for no other.
func mostTelling(waits []WaitingThread) WaitingThread {
	if ring := cycle(waits); ring != nil {
		return ring[0]
	}
	for _, test := range []func(WaitingThread) bool{
		func(w WaitingThread) bool { return w.WaitsOn == running },
		func(w WaitingThread) bool { return !strings.HasPrefix(w.WaitsOn, "the end of") && w.File != "" },
	} {
		if at := slices.IndexFunc(waits, test); at >= 0 {
			return waits[at]
		}
	}
	return waits[0]
}

func describeHang(waits []WaitingThread, where string) string {
	var parts []string
	for _, w := range cycle(waits) {
		parts = append(parts, fmt.Sprintf("thread %d waits in %s for %s", w.ThreadID, w.Place, w.WaitsOn))
	}
	if len(parts) > 0 {
		return "it is deadlocked, as " + view.Shorten(strings.Join(parts, ", and "), 800)
	}
	shown := mostTelling(waits)
	if shown.WaitsOn == running {
		return fmt.Sprintf("thread %d was busy %s", shown.ThreadID, where)
	}
	return fmt.Sprintf("thread %d was waiting %s for %s", shown.ThreadID, where, shown.WaitsOn)
}
