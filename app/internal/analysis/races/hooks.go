package races

import (
	"cmp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file is what the C library's functions mean to the detector. Its own code is not watched: it
// races on purpose, and its inner locks, such as those of malloc and printf, would hide the program's races.

// meaning is what a function does, as it is entered and once it has returned. Either may be nil.
type meaning struct {
	enter     func(*detector, *thread, *call)
	leave     func(d *detector, t *thread, c *call, result uint64)
	callsBack bool // it runs the program's code
	brief     bool // only its first argument matters
	hides     bool // nothing that it does inside counts
	relocks   bool // it takes back the mutex in its second argument, even if the thread is cancelled
	allocates bool // it is part of an allocator, which any library may supply
}

// hidden is a meaning for code that cannot be left out by its addresses, and is left out from entry to return.
func (m meaning) hidden() meaning {
	if m.hides = !m.callsBack; m.leave == nil {
		m.leave = func(*detector, *thread, *call, uint64) {}
	}
	return m
}

// hook is a function of the recorded process that has a meaning.
type hook struct {
	meaning
	address   uint64
	hasHeader bool // it is glibc's free, so the size of a block is in the word before it
}

// call is one call of a hook.
type call struct {
	*hook
	clock, sp, caller uint64
	args              [3]uint64

	header uint64  // of the block that glibc's free was given
	size   uint64  // of the block that realloc was given
	round  *clock  // of a barrier
	joinee *thread // found on entry, since its handle may be another's by the return
}

// site logs the stack pointer and the first argument; then the others and the return address; and then the header.
func (h *hook) site() timeline.Site {
	s := timeline.Site{Address: h.address, Program: timeline.Program{}.Register(rsp.RSP, rsp.RDI), Values: 2}
	if !h.brief {
		s.Program, s.Values = s.Program.Register(rsp.RSI, rsp.RDX).Word(rsp.RSP, 0), 5
	}
	if h.hasHeader {
		s.Program, s.Values = s.Program.Word(rsp.RDI, -wordSize), 6
	}
	return s
}

func (h *hook) callOf(hit *timeline.Record) call {
	var values [6]uint64
	copy(values[:], hit.Values)
	return call{hook: h, clock: hit.At.Clock, sp: values[0], args: [3]uint64(values[1:]), caller: values[4], header: values[5]}
}

var meanings = func() map[string]meaning {
	byName := map[string]meaning{}
	add := func(m meaning, names string) {
		for name := range strings.FieldsSeq(names) {
			byName[name] = m
		}
	}
	add(meaning{leave: ifZero(lock), brief: true}, `pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_clocklock
		pthread_rwlock_wrlock pthread_rwlock_trywrlock pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock
		pthread_spin_lock pthread_spin_trylock mtx_lock mtx_trylock mtx_timedlock ftrylockfile`)
	add(meaning{leave: ifZero(lockToRead), brief: true}, "pthread_rwlock_rdlock pthread_rwlock_tryrdlock pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock")
	add(meaning{leave: always(lock)}, "flockfile")
	add(meaning{enter: unlock, brief: true}, "pthread_mutex_unlock pthread_spin_unlock pthread_rwlock_unlock mtx_unlock funlockfile")

	add(meaning{enter: beginWait, leave: endWait, relocks: true}, "pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait")
	add(meaning{enter: release}, "pthread_cond_signal pthread_cond_broadcast sem_post")
	add(meaning{leave: ifZero(acquire)}, "sem_wait sem_trywait sem_timedwait sem_clockwait")
	add(meaning{enter: reachBarrier, leave: always(passBarrier)}, "pthread_barrier_wait")
	add(meaning{leave: always(passOnce), callsBack: true}, "pthread_once")
	add(meaning{enter: beginJoin, leave: ifZero(endJoin)}, "pthread_join pthread_tryjoin_np pthread_timedjoin_np pthread_clockjoin_np")
	add(meaning{enter: beginFutex, leave: always(endFutex)}, "syscall")

	add(meaning{enter: sendBuffer}, "write send sendto")
	add(meaning{enter: send}, "writev sendmsg sendmmsg eventfd_write epoll_ctl connect mq_timedsend")
	add(meaning{enter: signal}, "pthread_kill kill")
	add(meaning{enter: hangUp}, "close shutdown")
	add(meaning{leave: receiveBuffer}, "read recv recvfrom")
	add(meaning{leave: receive}, "readv recvmsg recvmmsg eventfd_read accept accept4 mq_timedreceive")
	add(meaning{leave: wake}, "poll ppoll select pselect epoll_wait epoll_pwait epoll_pwait2 sigtimedwait")

	add(meaning{enter: copyBytes}, "memcpy memmove mempcpy __memcpy_chk __memmove_chk")
	add(meaning{enter: setBytes}, "memset __memset_chk")
	add(meaning{enter: compareSome}, "memcmp bcmp __memcmpeq strncmp")
	add(meaning{enter: compareText}, "strcmp")
	add(meaning{enter: readText}, "strlen")
	add(meaning{enter: copyText}, "strcpy stpcpy strcat")
	add(meaning{enter: writeText}, "sprintf __sprintf_chk")
	add(meaning{enter: writeSomeText}, "strncpy snprintf __snprintf_chk")

	add(meaning{leave: mapped}, "mmap mmap64")
	add(meaning{leave: allocated(0), allocates: true}, "malloc valloc pvalloc")
	add(meaning{leave: allocated(1), allocates: true}, "memalign aligned_alloc")
	add(meaning{leave: allocatedMany, allocates: true}, "calloc")
	add(meaning{leave: allocatedUnseen, allocates: true}, "posix_memalign")
	add(meaning{enter: free, leave: endRealloc, allocates: true}, "realloc")
	add(meaning{enter: free, allocates: true}, "free")
	return byName
}()

func (d *detector) called(t *thread, c call) {
	for len(t.calls) > 0 && t.calls[len(t.calls)-1].sp < c.sp { // an exception or a longjmp left it
		t.calls = t.calls[:len(t.calls)-1]
	}
	t.calls = append(t.calls, c)
	if c.enter != nil {
		c.enter(d, t, &t.calls[len(t.calls)-1])
	}
	if c.leave == nil {
		t.calls = t.calls[:len(t.calls)-1]
	}
}

// returned ends the calls whose frames are gone. Several end at once if one jumped to the next.
func (d *detector) returned(t *thread, sp, result uint64) {
	for last := len(t.calls) - 1; last >= 0 && t.calls[last].sp < sp; last-- {
		if c := &t.calls[last]; c.sp+wordSize == sp {
			c.leave(d, t, c, result)
		}
		t.calls = t.calls[:last]
	}
}

// object returns the state of a lock or the like, or nil if only one thread ever uses it.
func (d *detector) object(address uint64) *latch {
	w := d.memory.word(address, true)
	if w == nil {
		return nil
	} else if w.sync == nil {
		w.sync = &syncWord{}
	}
	return &w.sync.halves[address%wordSize/4]
}

func (d *detector) acquire(t *thread, address uint64) {
	if s := d.object(address); s != nil {
		t.clock.learn(s.released)
	}
}

func (d *detector) release(t *thread, address uint64) {
	if s := d.object(address); s != nil {
		s.released.learn(t.clock)
	}
}

func ifZero(then func(*detector, *thread, *call)) func(*detector, *thread, *call, uint64) {
	return func(d *detector, t *thread, c *call, result uint64) {
		if code := unix.Errno(uint32(result)); code == 0 || code == unix.EOWNERDEAD {
			then(d, t, c)
		}
	}
}

func always(then func(*detector, *thread, *call)) func(*detector, *thread, *call, uint64) {
	return func(d *detector, t *thread, c *call, _ uint64) { then(d, t, c) }
}

func acquire(d *detector, t *thread, c *call) { d.acquire(t, c.args[0]) }
func release(d *detector, t *thread, c *call) { d.release(t, c.args[0]) }

func lock(d *detector, t *thread, c *call) {
	t.take(c.args[0], false)
	if s := d.object(c.args[0]); s != nil {
		t.clock.learn(s.released)
		t.clock.learn(s.readers)
	}
}

func lockToRead(d *detector, t *thread, c *call) {
	t.take(c.args[0], true)
	acquire(d, t, c)
}

func unlock(d *detector, t *thread, c *call) {
	held := t.locks.find(c.args[0])
	if held != nil {
		t.locks = t.locks.without(held)
	}
	if s := d.object(c.args[0]); s != nil && held != nil && held.reading {
		s.readers.learn(t.clock)
	} else if s != nil {
		s.released.learn(t.clock)
	}
}

func beginWait(d *detector, t *thread, c *call) { d.release(t, c.args[1]) }

func endWait(d *detector, t *thread, c *call, result uint64) {
	if d.acquire(t, c.args[1]); uint32(result) == 0 {
		acquire(d, t, c)
	}
}

func reachBarrier(d *detector, t *thread, c *call) {
	if c.round = d.barriers[c.args[0]]; c.round == nil {
		c.round = &clock{}
		d.barriers[c.args[0]] = c.round
	}
	c.round.learn(t.clock)
}

// passBarrier closes the round. The first thread through may reach the next before the others have run at all.
func passBarrier(d *detector, t *thread, c *call) {
	if t.clock.learn(*c.round); d.barriers[c.args[0]] == c.round {
		delete(d.barriers, c.args[0])
	}
}

// passOnce orders every caller after the one that ran the function. At the first return, that is one of those inside.
func passOnce(d *detector, t *thread, c *call) {
	if s := d.object(c.args[0]); s != nil && !s.passed {
		s.passed = true
		for _, other := range d.bySlot {
			for _, inside := range other.calls {
				if inside.hook == c.hook && inside.args[0] == c.args[0] {
					s.released.learn(other.clock)
				}
			}
		}
	}
	acquire(d, t, c)
}

func waitsOnFutex(c *call) bool {
	const wait, waitBitset, options = 0, 9, 128 | 256
	operation := uint32(c.args[2]) &^ options
	return operation == wait || operation == waitBitset
}

func beginFutex(d *detector, t *thread, c *call) {
	if c.args[0] == unix.SYS_FUTEX && !waitsOnFutex(c) {
		d.release(t, c.args[1])
	}
}

func endFutex(d *detector, t *thread, c *call) {
	if c.args[0] == unix.SYS_FUTEX && waitsOnFutex(c) {
		d.acquire(t, c.args[1])
	}
}

// send goes through one clock for all descriptors, because which of them are connected is not known. Printing orders nothing.
func send(d *detector, t *thread, c *call) {
	if fd := int32(c.args[0]); fd != 1 && fd != 2 {
		signal(d, t, c)
	}
}

func signal(d *detector, t *thread, _ *call) { d.sent.learn(t.clock) }
func hangUp(d *detector, t *thread, _ *call) { d.closed.learn(t.clock) }

func sendBuffer(d *detector, t *thread, c *call) {
	d.onBehalf(t, c, reads, c.args[1], min(c.args[2], 1)) // it may send only a part
	send(d, t, c)
}

func receive(d *detector, t *thread, _ *call, result uint64) {
	if int32(result) >= 0 {
		t.clock.learn(d.sent)
	}
	if int32(result) == 0 {
		t.clock.learn(d.closed)
	}
}

func receiveBuffer(d *detector, t *thread, c *call, result uint64) {
	if receive(d, t, c, result); int64(result) > 0 {
		d.onBehalf(t, c, writes, c.args[1], min(result, c.args[2]))
	}
}

func wake(d *detector, t *thread, _ *call, result uint64) {
	if int32(result) > 0 {
		t.clock.learn(d.sent)
		t.clock.learn(d.closed)
	}
}

// isProgramsCall reports whether a thread's newest call was made by code that is watched.
func (d *detector) isProgramsCall(t *thread, c *call) bool {
	return !d.program.ignores(c.caller) && !anyHides(t.calls[:len(t.calls)-1])
}

// onBehalf is an access that a function makes for its caller.
func (d *detector) onBehalf(t *thread, c *call, a action, address, size uint64) {
	r := timeline.Range{Start: address, End: address + size}
	if d.memory.sharesAny(r) && d.isProgramsCall(t, c) {
		d.access(t, use{clock: c.clock, site: d.sites.at(c.address, c.caller), action: a}, r)
	}
}

func copyBytes(d *detector, t *thread, c *call) {
	d.onBehalf(t, c, reads, c.args[1], c.args[2])
	setBytes(d, t, c)
}

func setBytes(d *detector, t *thread, c *call) { d.onBehalf(t, c, writes, c.args[0], c.args[2]) }

// How far a text goes, or where two differ, is not known. So only the first byte counts.

func readText(d *detector, t *thread, c *call)  { d.onBehalf(t, c, reads, c.args[0], 1) }
func writeText(d *detector, t *thread, c *call) { d.onBehalf(t, c, writes, c.args[0], 1) }

func writeSomeText(d *detector, t *thread, c *call) {
	if c.args[1] > 0 && c.args[2] > 0 { // one of the two is its limit
		writeText(d, t, c)
	}
}

func copyText(d *detector, t *thread, c *call) {
	d.onBehalf(t, c, reads, c.args[1], 1)
	writeText(d, t, c)
}

func compareText(d *detector, t *thread, c *call) {
	readText(d, t, c)
	d.onBehalf(t, c, reads, c.args[1], 1)
}

func compareSome(d *detector, t *thread, c *call) {
	if c.args[2] > 0 {
		compareText(d, t, c)
	}
}

func mapped(d *detector, _ *thread, c *call, result uint64) {
	if int64(result) > 0 {
		d.memory.forget(timeline.Range{Start: result, End: result + c.args[1]})
	}
}

func (d *detector) allocate(address, size uint64) {
	const slack = 48 // that a block's header counts beyond what was asked for
	if address != 0 && d.memory.sharesAny(timeline.Range{Start: address, End: address + size + slack}) {
		d.memory.forget(timeline.Range{Start: address, End: address + size})
		d.blocks[address] = size
	}
}

func allocated(sizeAt int) func(*detector, *thread, *call, uint64) {
	return func(d *detector, _ *thread, c *call, result uint64) { d.allocate(result, c.args[sizeAt]) }
}

func allocatedMany(d *detector, _ *thread, c *call, result uint64) {
	d.allocate(result, c.args[0]*c.args[1])
}

// allocatedUnseen is for a function that returns its block through a pointer. Any freed memory may now be in use again.
func allocatedUnseen(d *detector, _ *thread, c *call, _ uint64) {
	d.allocatedUnseen, d.largestUnseen = d.now, max(d.largestUnseen, c.args[2])
}

// usableSize reads the header of a block of glibc's.
func usableSize(header uint64) uint64 {
	const flags, isMapped = 7, 2
	overhead := uint64(wordSize)
	if header&isMapped != 0 {
		overhead *= 2
	}
	return max(header&^flags, overhead) - overhead
}

// free is a write to the whole block, which lasts until the memory is allocated again.
func free(d *detector, t *thread, c *call) {
	c.size = cmp.Or(d.blocks[c.args[0]], usableSize(c.header))
	delete(d.blocks, c.args[0])
	if c.size == 0 && c.args[0] != 0 { // it may be one of those, which leaves its end unknown
		d.forgetUses(timeline.Range{Start: c.args[0], End: c.args[0] + d.largestUnseen})
	} else if !d.isProgramsCall(t, c) {
		d.memory.forget(timeline.Range{Start: c.args[0], End: c.args[0] + c.size})
	} else {
		d.onBehalf(t, c, frees, c.args[0], c.size)
	}
}

// forgetUses keeps what the locks in a range know, so that at worst a race is missed.
func (d *detector) forgetUses(r timeline.Range) {
	for _, part := range d.memory.sharedIn(r) {
		for address := part.Start; address < part.End; address += wordSize {
			if w := d.memory.word(address, false); w != nil {
				w.uses = nil
			}
		}
	}
}

func endRealloc(d *detector, t *thread, c *call, result uint64) {
	d.allocate(result, c.args[1])
	d.onBehalf(t, c, writes, result, min(c.size, c.args[1]))
}
