package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// These are glibc's layouts, which its ABI fixes.
const (
	mutexOwnerOffset   = 8
	rwlockFutexOffset  = 8
	rwlockWriterOffset = 24
	rwlockReaderShift  = 3
	rwlockWritersWait  = 4 // a flag in the count of readers, which the later readers then wait on
	condvarSize        = 48
)

const (
	rustWriteLocked = 1<<30 - 1
	// futexCallers is how many frames are searched for the kind of a futex.
	futexCallers = 24
)

var futexKind = regexp.MustCompile(
	`pthread_(mutex|cond|rwlock|barrier|once)|sem_(?:timed|clock)?wait|std::sys.*::(Mutex|RwLock|Condvar)>?::(?:lock|read|write|wait)\w*|std::sync::mp[ms]c::` +
		`|__future_base|std::thread::scoped::scope`)

// futexWait is a thread that is blocked in the futex system call.
type futexWait struct {
	*wait
	address  uint64
	expected uint32
	name     string
	call     string // the part of a function's name that shows the futex's kind
	musl     bool
}

func (e *examiner) waitsOnFutex(w *wait, tid int, args [6]uint64) error {
	f := futexWait{wait: w, address: args[0], expected: uint32(args[2])}
	kind, err := e.identifyFutex(&f, tid)
	if err != nil {
		return err
	}
	w.kind = forPeer
	switch joined := e.Target.ThreadNumber(int(int32(f.expected))); {
	case kind == "mutex":
		err = e.waitsOnMutex(f)
	case kind == "rwlock":
		err = e.waitsOnRWLock(f)
	case kind == "Mutex" || kind == "RwLock":
		err = e.waitsOnRustLock(f, kind)
	case kind == "cond" || kind == "Condvar":
		w.what = "the condition variable " + f.name
		e.condvars[w.id] = condvar{f.address, kind == "Condvar"}
	case kind == "barrier" || kind == "once":
		w.what = fmt.Sprintf("the %s %s", kind, f.name)
	case strings.HasPrefix(f.call, "sem_"):
		w.what = "the semaphore " + f.name
	case f.call == "__future_base":
		w.what = "a future's result"
	case strings.HasSuffix(f.call, "::scope"):
		w.kind, w.what = forEnd, "the end of the threads of its scope"
	case f.call != "":
		w.what = "the other end of a channel"
	case joined != 0: // a joiner waits while the word still holds the other's thread id
		w.kind, w.what, w.blockers = forEnd, fmt.Sprintf("the end of thread %d", joined), []int{joined}
	default:
		w.what = "the futex " + f.name
	}
	if hasTimeout := args[3] != 0; hasTimeout {
		w.kind, w.what = forOutside, w.what+", with a timeout"
	}
	return err
}

// identifyFutex names the futex, and tells its kind by the innermost library function that has one.
func (e *examiner) identifyFutex(f *futexWait, tid int) (kind string, err error) {
	if _, err := e.Select(e.Ctx, replay.Selection{Tid: tid}); err != nil {
		return "", err
	}
	name, err := e.LockName(e.Ctx, f.address)
	if err != nil {
		return "", err
	}
	name, _, _ = strings.Cut(name, ".__data")
	f.name = cmp.Or(name, "at "+view.Hex(f.address))
	stack, _, err := e.Probe.Stack(e.Ctx, 0, futexCallers, false)
	for _, frame := range stack {
		f.musl = f.musl || strings.HasPrefix(frame.Library, "ld-musl") || strings.HasPrefix(frame.Function, "__timedwait")
		if frame.User {
			break
		} else if match := futexKind.FindStringSubmatch(frame.Function); match != nil {
			f.call = match[0]
			return match[1] + match[2], err
		}
	}
	return "", err
}

func (e *examiner) isAlive(thread int) bool {
	end := e.Target.Process.Threads[thread-1].End
	return end == 0 || end >= e.Target.Trace.CutOffEvent
}

func (e *examiner) runningThread() (int, error) { return e.Target.ThreadNumber(e.Stop().Tid), nil }

// threadAt returns the number of the thread whose id is at an address, or 0.
func (e *examiner) threadAt(address uint64) (int, error) {
	tid, err := e.Word(address)
	return e.Target.ThreadNumber(int(int32(tid))), err
}

func (e *examiner) waitsOnMutex(f futexWait) error {
	f.kind, f.what = forLock, "the mutex "+f.name
	if f.musl {
		return e.addHolders(f, lockWord{f.address, func(word uint32) int { return int(min(word<<1, 1)) }})
	}
	owner, err := e.threadAt(f.address + mutexOwnerOffset)
	if owner != 0 && !e.isAlive(owner) {
		f.what, f.blockers = fmt.Sprintf("%s, which thread %d still held when it ended", f.what, owner), []int{owner}
	} else if owner != 0 {
		f.heldBy([]holder{{id: owner}}, "thread", e.isAlive)
	}
	return err
}

func (e *examiner) waitsOnRWLock(f futexWait) error {
	if f.kind, f.what = forLock, "the read-write lock "+f.name; f.musl {
		return nil
	}
	lock := f.address&^7 - rwlockFutexOffset
	if f.expected&rwlockWritersWait != 0 {
		lock = f.address
	}
	writer, err := e.threadAt(lock + rwlockWriterOffset)
	if err != nil || writer != 0 {
		f.heldBy([]holder{{id: writer}}[:min(writer, 1)], "thread", e.isAlive)
		return err
	}
	return e.addHolders(f, lockWord{lock, func(word uint32) int { return int(word >> rwlockReaderShift) }})
}

func (e *examiner) waitsOnRustLock(f futexWait, kind string) error {
	if f.kind, f.what = forLock, fmt.Sprintf("the %s %s", kind, f.name); kind == "Mutex" {
		return e.addHolders(f, lockWord{f.address, func(word uint32) int { return int(min(word, 1)) }})
	}
	state := f.address
	if strings.Contains(f.call, "::write") { // writers wait on the word after it
		state -= 4
	}
	return e.addHolders(f, lockWord{state, func(word uint32) int {
		if word&rustWriteLocked == rustWriteLocked {
			return 1
		}
		return int(word & rustWriteLocked)
	}})
}

func (e *examiner) addHolders(f futexWait, lock lockWord) error {
	holders, err := e.holdersOf(lock, e.runningThread)
	f.heldBy(holders, "thread", e.isAlive)
	return err
}

// condvar is the futex of a condition variable.
type condvar struct {
	address uint64
	rust    bool
}

// addSignallers says who last signalled each condition variable. That takes a search of the
// whole recording if no one did, so it is left out while an idle thread's wait may be innocent.
func (e *examiner) addSignallers(threads waits, latest map[int]rrtrace.Frame) error {
	from, err := e.Here()
	if err != nil || len(e.condvars) > maxLocksTraced {
		return err
	}
	for i := range threads.all {
		w := &threads.all[i]
		waited, ok := e.condvars[w.id]
		if !ok || w.kind != forPeer || (!threads.stuck() && len(threads.behind(w.id)) == 0) {
			continue
		}
		if err := e.addSignaller(w, waited, latest[e.Target.Process.Threads[w.id-1].Tid].Event); err != nil {
			return err
		}
		if err := e.Seek(from.Moment); err != nil {
			return err
		}
	}
	return nil
}

func (e *examiner) addSignaller(w *wait, waited condvar, since int64) (err error) {
	// Rust counts notifications in the word. glibc writes nothing if no one waits, which is just the case of interest.
	traps := rsp.Traps{{Kind: rsp.Change, Address: waited.address, Size: 4}: ""}
	if !waited.rust {
		names := []string{"pthread_cond_signal", "pthread_cond_broadcast"}
		names = slices.Concat(names, []string{"___" + names[0], "___" + names[1], names[0] + "@@GLIBC_2.3.2", names[1] + "@@GLIBC_2.3.2"})
		traps, err = e.Entries(rsp.Within(rsp.RDI, waited.address-condvarSize+4, condvarSize-3), names...)
	} else if word, err := e.Word(waited.address); err != nil || uint32(word) == 0 {
		w.what += ", which nothing has notified"
		return err
	}
	if err != nil || len(traps) == 0 {
		return err
	}
	if found, err := e.BackTo(analysis.AnyThread, traps); err != nil || !found {
		w.what += ", which nothing in this process has signalled"
		return err
	}
	site, _, _, err := e.Where()
	if err != nil {
		return err
	}
	here, err := e.Here()
	signaller := e.Target.ThreadNumber(here.Tid)
	w.what += fmt.Sprintf(", last signalled by thread %d in %s", signaller, site.Place)
	if here.Event < since {
		w.what += " before this wait began"
	}
	if !e.isAlive(signaller) {
		w.what += "; that thread has ended"
	} else if signaller != w.id {
		w.blockers = []int{signaller}
	}
	return err
}
