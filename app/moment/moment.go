// Package moment names one instruction of one thread in one trace.
package moment

import (
	"cmp"
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
)

// Moment is an exact, durable position in a recording.
//
// Event and Ticks narrow it to the instructions between two conditional
// branches. PC and Digest tell those apart, because one function may run
// several times with no branch in between. Clock puts them in order, and is how a
// replay with a timeline goes there. A bare moment has only Tid, Clock and PC.
type Moment struct {
	Trace  uint32 // Tag of the trace's id
	Tid    int    // the recorded thread id
	Event  int64  // the last completed event
	Ticks  int64  // conditional branches that the thread has retired
	PC     uint64
	Digest uint32 // of the registers and the top of the stack; 0 just after a system call, which Event fixes
	Cursor uint64 // rdi, inside a repeated string instruction; otherwise 0
	End    bool   // the process is about to vanish
	Clock  uint64 // jumps that the process has made; 0 if not known
	// Hidden is how many of the inlined functions that begin at PC have not been entered yet, as a person sees it.
	// It chooses the newest frame, and has no part in the position.
	Hidden int
}

const prefix = "m"

// The versions of the text. The second adds the clock, and the third Hidden after that.
const (
	withoutClock = 1
	withClock    = 2
	withHidden   = 3
)

// Lower case only, so that a moment survives URLs, double clicks and retyping.
var encoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// Tag shortens a trace's id to the part that its moments carry.
func Tag(traceID string) uint32 { return crc32.ChecksumIEEE([]byte(traceID)) & (1<<21 - 1) }

// AfterSyscall is the moment at which a system call returned. Its arguments are
// those of the call's exit event in the trace, so no replay is needed.
func AfterSyscall(traceID string, tid int, event, ticks int64, pc uint64) Moment {
	return Moment{Trace: Tag(traceID), Tid: tid, Event: event, Ticks: ticks, PC: pc}
}

// IsZero reports whether the moment is unset.
func (m Moment) IsZero() bool { return m == Moment{} }

// IsBare reports whether the moment comes from a timeline's record, and has not been visited.
func (m Moment) IsBare() bool { return m.Event == 0 && m.Clock != 0 }

// Same reports whether two moments of one process are one, although either may know less of it.
func (m Moment) Same(other Moment) bool {
	if m.IsBare() || other.IsBare() {
		return m.Clock == other.Clock && m.PC == other.PC
	}
	m.Clock, other.Clock, m.Hidden, other.Hidden = 0, 0, 0, 0
	return m == other
}

// Before reports whether m is certainly earlier than other. That is a total order on the moments of
// a process that have clocks. Without them, those of one thread within one tick are not ordered.
// A bare moment can be compared only with one that has a clock.
func (m Moment) Before(other Moment) bool {
	switch {
	case m.Event != other.Event && !m.IsBare() && !other.IsBare():
		return m.Event < other.Event
	case m.Clock != 0 && other.Clock != 0:
		return cmp.Or(cmp.Compare(m.Clock, other.Clock), cmp.Compare(m.PC, other.PC), cmp.Compare(m.Cursor, other.Cursor)) < 0
	case m.Digest == 0 && other.Digest != 0 && m.Event == other.Event:
		return true // the event itself ended the system call
	}
	return m.Tid == other.Tid && m.Ticks < other.Ticks
}

// String leaves out the clock just after a system call, so that AfterSyscall gives the same text as a replay.
func (m Moment) String() string {
	if m.IsZero() {
		return ""
	}
	fields := []uint64{withoutClock << 1, uint64(m.Trace), uint64(m.Tid), uint64(m.Event), uint64(m.Ticks), m.PC, uint64(m.Digest), m.Cursor}
	if m.Hidden > 0 {
		fields = append(fields, m.Clock, uint64(m.Hidden))
		fields[0] = withHidden << 1
	} else if m.Clock != 0 && (m.Digest != 0 || m.IsBare()) {
		fields = append(fields, m.Clock)
		fields[0] = withClock << 1
	}
	if m.End {
		fields[0] |= 1
	}
	var raw []byte
	for _, n := range fields {
		raw = binary.AppendUvarint(raw, n)
	}
	return prefix + encoding.EncodeToString(binary.LittleEndian.AppendUint16(raw, checksum(raw)))
}

// A mistyped moment must fail here, not after a long replay to nowhere.
func checksum(raw []byte) uint16 { return uint16(crc32.ChecksumIEEE(raw)) }

// Parse reads what String wrote, in either case and with any space around it.
func Parse(text string) (Moment, error) {
	fields, ok := decode(strings.ToLower(strings.TrimSpace(text)))
	if !ok {
		return Moment{}, fault.New(fault.Invalid, "%.80q is not a moment.", text).
			Then("Copy the whole moment field from a stop or a query result.")
	}
	return Moment{
		End: fields[0]&1 != 0, Trace: uint32(fields[1]), Tid: int(fields[2]), Event: int64(fields[3]),
		Ticks: int64(fields[4]), PC: fields[5], Digest: uint32(fields[6]), Cursor: fields[7], Clock: fields[8], Hidden: int(uint8(fields[9])),
	}, nil
}

func decode(text string) (fields [10]uint64, ok bool) {
	body, found := strings.CutPrefix(text, prefix)
	raw, err := encoding.DecodeString(body)
	if !found || err != nil || len(raw) < 2 {
		return fields, false
	}
	raw, sum := raw[:len(raw)-2], raw[len(raw)-2:]
	if checksum(raw) != binary.LittleEndian.Uint16(sum) {
		return fields, false
	}
	for i := range fields {
		if version := int(fields[0] >> 1); version >= withoutClock && i == len(fields)-withHidden+version {
			return fields, len(raw) == 0
		}
		value, size := binary.Uvarint(raw)
		if size <= 0 {
			return fields, false
		}
		fields[i], raw = value, raw[size:]
	}
	return fields, len(raw) == 0 && fields[0]>>1 == withHidden
}
