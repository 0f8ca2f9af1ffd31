package rr

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/rrscope/rrscope/app/rsp"
)

// instant is softticks' name for one instruction of a process's life. Between two ticks of the clock the pc only rises.
// A pc of 0 stands for the gap before a tick, in which the process takes events and runs nothing.
type instant struct{ clock, pc uint64 }

var never = instant{math.MaxUint64, math.MaxUint64}

func (i instant) compare(other instant) int {
	return cmp.Or(cmp.Compare(i.clock, other.clock), cmp.Compare(i.pc, other.pc))
}

func (i instant) before(other instant) bool { return i.compare(other) < 0 }

// restPacket reads where softticks last left a thread: the clock, the pc and the stack pointer.
var restPacket = rsp.ReadPacket(Page+0xf08, 24)

// instantAt returns the instant of a stopped thread. One that is not where it was left has yet to jump there.
func instantAt(rest []byte, regs rsp.Registers) instant {
	var words [3]uint64
	_, _ = binary.Decode(rest, binary.LittleEndian, &words) // zeros if the process has gone
	const longestRepeat = 4                                 // as in docker/softticks/clock.h
	if words[1]-regs[rsp.RIP] > longestRepeat || words[2] != regs[rsp.RSP] {
		return instant{words[0] + 1, 0}
	}
	return instant{words[0], regs[rsp.RIP]}
}
