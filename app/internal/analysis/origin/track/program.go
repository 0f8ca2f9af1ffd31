// Package track follows a value backwards through a timeline. It deals in facts: names and words are package origin's.
//
// The last write to memory is one search. A register's is found in a log of the steps before
// the instruction that read it, which is taken from the timeline only as far as it is needed.
package track

import (
	"encoding/binary"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/x86"
)

// Program is a timeline, and what symbols and the trace's events say about it. Any method may move the replay.
type Program interface {
	timeline.Timeline
	HasLog() bool
	// Instruction decodes the one that runs at a moment.
	Instruction(at moment.Moment) (x86.Instruction, error)
	// Function returns the code of the function that runs at a moment, its entry first, or none.
	Function(at moment.Moment) ([]x86.Instruction, error)
	// StatementAt returns the user's line that a moment's instruction belongs to, if it belongs to one.
	StatementAt(at moment.Moment) (statement Statement, found bool, err error)
	// InRuntime reports whether an address is in the C or C++ library.
	InRuntime(address uint64) bool
	// OwnerAt reads the stack at a moment in other code.
	OwnerAt(at moment.Moment) (*Owner, error)
	// FrameAt returns the user's call whose variables hold an address at a moment. Its Slot is 0 if there is none.
	FrameAt(at moment.Moment, address uint64) (Frame, error)
	RegionOf(address uint64) (Region, error)
	// MovedFrom returns where some bytes were, if the event at a moment only gave them a new address.
	MovedFrom(at moment.Moment, bytes timeline.Range) (old timeline.Range, moved bool, err error)
}

// Statement is a line of the user's source, or without debug info a function.
type Statement struct {
	Function, File string
	Line           int
}

func (s Statement) same(other Statement) bool {
	return s.File == other.File && s.Line == other.Line && (s.File != "" || s.Function == other.Function)
}

// IsGo reports whether the statement's stack can move.
func (s Statement) IsGo() bool { return len(s.File) > 3 && s.File[len(s.File)-3:] == ".go" }

// Owner is the statement that an instruction runs for.
type Owner struct {
	Statement
	Via    string // the library function that the statement called, if the instruction is within that
	Return uint64 // where that call returns to, or 0
	Stack  uint64 // the statement's own stack pointer during that call, or 0
	Role   Role
	Users  bool // the statement is the user's own
	// Foreign is set if the stack holds only the code of runtimes and libraries, as before main.
	Foreign bool

	goroutine uint64
}

// InLibrary reports whether the instruction runs within a library call of the statement.
func (o *Owner) InLibrary() bool { return o.Return != 0 }

// Role marks library code whose doings explain nothing.
type Role int

// The roles.
const (
	Ordinary   Role = iota
	Allocating      // malloc or new
	Filling         // calloc or realloc, which also fill the block
	Freeing
	Loading   // the dynamic loader, before the program began
	Buffering // rr's stand-in for a system call
	Switching // Go's runtime, moving a stack or a goroutine
)

// Frame is a running call.
type Frame struct {
	Function string
	Slot     uint64 // of its return address
}

// Region is the kind of memory at an address.
type Region int

// The regions.
const (
	Private  Region = iota
	ReadOnly        // literals and constant tables
	Internal        // the C or C++ library's own variables
	Static          // other variables that the program or a library has from the start
	Shared          // with another process, or with another address
)

// Item is some bytes in memory or in a register.
type Item struct {
	x86.Location
	Bits  uint64 // of the first 8 bytes, those that matter
	Value []byte // nil if it is not known
	// Partial is set if the bytes are only a piece of the value that they are followed for.
	Partial bool
}

// Whole returns an item of which every bit matters.
func Whole(l x86.Location, value []byte) Item {
	return Item{Location: l, Bits: x86.AllBits, Value: value}
}

// Range returns the bytes of an item in memory.
func (i Item) Range() timeline.Range { return timeline.Bytes(i.Start, i.Size) }

// Number returns the first 8 bytes of the value.
func (i Item) Number() uint64 {
	var word [8]byte
	copy(word[:], i.Value)
	return binary.LittleEndian.Uint64(word[:])
}

func bytesOf(number uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(nil, number)[:min(size, 8)]
}

// part narrows an item to a location within it.
func (i Item) part(l x86.Location) Item {
	offset := l.Start - i.Start
	if i.Bits != x86.AllBits && i.Kind != x86.Flags {
		i.Bits = i.Bits >> (8 * offset) & x86.MaskOf(l.Size)
	}
	if i.Value != nil {
		i.Value = i.Value[offset:][:l.Size]
	}
	i.Partial, i.Location = i.Partial || l.Size < i.Size, l
	return i
}

// First returns no more than the first bytes of an item.
func (i Item) First(size int) Item {
	first := i.Location
	first.Size = min(size, i.Size)
	return i.part(first)
}

// without returns the pieces of an item on each side of a location within it, if they matter.
func (i Item) without(l x86.Location) (rest []Item) {
	below, above := i.Location, i.Location
	below.Size, above.Start = int(l.Start-i.Start), l.Start+uint64(l.Size)
	above.Size -= below.Size + l.Size
	for _, piece := range []x86.Location{below, above} {
		if piece.Size > 0 && i.part(piece).Bits != 0 {
			rest = append(rest, i.part(piece))
		}
	}
	return rest
}

// copiedFrom returns the same bytes in the location that they were copied from, which is smaller if they were widened.
func (i Item) copiedFrom(from x86.Location) Item {
	first, partial := i.Location, i.Partial
	first.Size = from.Size
	if i.Value != nil {
		for _, b := range i.Value[from.Size:] {
			partial = partial || (b != 0 && b != 0xff)
		}
	}
	i = i.part(first)
	i.Location, i.Partial = from, partial
	return i
}

// agrees reports whether the item can have a value, of which the first 8 bytes are given.
func (i Item) agrees(number uint64) bool {
	return i.Value == nil || (i.Number()^number)&i.Bits&x86.MaskOf(i.Size) == 0
}

// in reads an item in a general register, and reports whether it held what was expected.
func (i Item) in(m x86.Machine) (Item, bool) {
	if i.Kind != x86.General {
		return i, true
	}
	number := m.Regs[i.Register] >> (8 * i.Start)
	agrees := i.agrees(number)
	i.Value = bytesOf(number, i.Size)
	return i, agrees
}
