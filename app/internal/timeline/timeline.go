// Package timeline is what analyses know of a recording: a few primitive questions
// about one process, which are answered by running it. docs/timeline.md has the design.
package timeline

import (
	"errors"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

// Timeline answers questions about one process between two execs.
//
// A search leaves the replay anywhere. Its visitor may move the replay and search again,
// and must not keep the record, which is reused. Once the work is interrupted, each method returns context.Canceled.
type Timeline interface {
	// Forward visits what a query matches, oldest first.
	Forward(Query, Visitor) error
	// Backward visits the same, newest first.
	Backward(Query, Visitor) error

	// Seek goes to a moment, which may be a record's.
	Seek(moment.Moment) error
	// Now returns the whole moment that the replay stands at.
	Now() (moment.Moment, error)
	Registers() (rsp.Registers, error)
	// Read returns as much as is mapped of size bytes at an address.
	Read(address uint64, size int) ([]byte, error)
}

// Visitor takes one record. It returns Done to end the search without an error.
type Visitor func(*Record) error

// Done is what a visitor returns when it has seen enough.
var Done = errors.New("the search is done") //nolint:staticcheck // like fs.SkipAll, it is no failure

// Range is the bytes from Start up to End.
type Range struct{ Start, End uint64 }

// Bytes returns the range of size bytes at an address.
func Bytes(address uint64, size int) Range { return Range{address, address + uint64(size)} }

// Overlaps reports whether two ranges share a byte.
func (r Range) Overlaps(other Range) bool { return r.Start < other.End && other.Start < r.End }

// Holds reports whether an address is in the range.
func (r Range) Holds(address uint64) bool { return r.Start <= address && address < r.End }

// Watch is what a query notes beside the hits of its sites.
type Watch int

// The things to watch.
const (
	Nothing  Watch = iota
	Writes         // to the ranges, by the program and by the kernel
	Accesses       // those, and the program's reads
	Leaves         // the returns and jumps that give up a stack slot in the ranges
	Returns        // the same for the calls that sites have marked with ExpectReturn, and perhaps for others
	Steps          // every instruction and every write: for short spans only

	// These two are for finding races, and only the log can answer them. They leave out the kernel's writes, pushes and
	// pops, accesses through fs, and the code that the query ignores. Records have Goroutine, Locked and Reads, and no Before or After.

	Touches // after each event, at least a thread's first read and first write of each Line
	Shared  // the accesses to the ranges, which may be very many, and perhaps others
)

// Line is the size and alignment of the pieces of memory that Touches tells apart.
const Line = 64

// Site is an instruction whose hits are wanted.
type Site struct {
	Address uint64
	Program Program // runs just before the instruction
	Values  int     // how many words the program leaves for the record
}

// Query says what to look for.
type Query struct {
	Sites  []Site
	Watch  Watch
	Ranges []Range

	// The search covers the instructions from the one at From, up to but not including
	// the one at Until. A zero moment stands for the start or the end of the target.
	From, Until moment.Moment
	// Eager hands over each record as soon as it is made, and only the first of each instruction.
	// It suits a forward search for the first of many.
	Eager bool
	// Running gives a search for Returns the slots of the marked calls that the visitor has not seen end. The log forgets
	// its marks between batches, and while there are none it can skip the stretches with no hit.
	Running func() []Range
	// Counting, in a forward search, reports that from now on the visitor only counts the hits of sites with no values. It may then get Hits.
	Counting func() bool

	// Ignored is the code, in order, whose accesses Touches and Shared leave out.
	Ignored []Range
	// Goroutines makes them leave out accesses through rsp too, and has Touches go by goroutines in place of threads and events.
	Goroutines bool
}

// Kind says what a record is of.
type Kind int

// The kinds of record, in softticks' order.
const (
	Hit    Kind = iota // of a site
	Write              // by an instruction
	Read               // by an instruction
	Leave              // of a stack slot
	Step               // any instruction
	Kernel             // a write by a system call, or for a signal's handler
	Mapped             // memory that was mapped or discarded
	Hits               // of one site, in a row. At is the last, and Values[0] how many.
)

// Record is one thing that a search found.
//
// One instruction can make several: a hit for each of its sites, then a step, then its accesses.
// A masked or repeated instruction may write in pieces.
type Record struct {
	Kind Kind
	// At is just before the instruction ran. For Kernel and Mapped it is just after the event.
	// It may be a bare moment: Seek to it for the rest. Its Tid is 0 if a vfork child ran it.
	At moment.Moment

	// Site is the index of a hit's site. Unreadable is set if its program could
	// not finish, as on a bad pointer, and then the values mean nothing.
	Site       int
	Unreadable bool
	// Values holds what a hit's program left, or a step's registers: see Registers.
	Values []uint64

	// Range is all that an access touched, which may be more than was watched. For a leave it starts at the slot.
	Range Range
	// Before and After hold the first bytes of the query's first range, at most 8, around an access.
	// Those past the range's end, and all if there is no range, are undefined. For a leave, After is rax.
	Before, After uint64

	Goroutine uint64 // r14, where Go keeps the running one
	Locked    bool   // the access is atomic. A compare-and-swap counts as a write even if it fails.
	Reads     bool   // it reads the bytes, whether or not it writes them
}

// IsWrite reports whether the record is of anything that replaces bytes in memory.
func (r *Record) IsWrite() bool { return r.Kind == Write || r.Kind == Kernel || r.Kind == Mapped }

// Registers returns the state that a step's instruction ran in.
func (r *Record) Registers() (regs rsp.Registers, flags, fsBase uint64) {
	copy(regs[:rsp.RIP], r.Values)
	regs[rsp.RIP] = r.At.PC
	return regs, r.Values[rsp.RIP], r.Values[rsp.RIP+1]
}
