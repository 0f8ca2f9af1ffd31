package compare

import (
	"math/bits"

	"github.com/rrscope/rrscope/app/x86"
)

// demand says that the failure depends on a byte or a branch: how distantly, and through which line last. Zero is none.
type demand uint32

const (
	lineBits    = 20
	maxDistance = 1<<(32-lineBits) - 2
	direct      = demand(1 << lineBits)
)

func (d demand) distance() int { return int(d>>lineBits) - 1 }
func (d demand) line() uint32  { return uint32(d) & (1<<lineBits - 1) }

func (d demand) further(cost int) demand {
	if d == 0 || d.distance()+cost > maxDistance {
		return d
	}
	return d + demand(cost)<<lineBits
}

func (d demand) through(line uint32) demand {
	return d>>lineBits<<lineBits | demand(line&(1<<lineBits-1))
}

// nearer takes a demand that is none for the furthest.
func nearer(a, b demand) demand { return min(a-1, b-1) + 1 }

const (
	pageSize   = 1024
	vectorSize = 64
)

// demands holds one for each byte of memory.
type demands struct {
	pages      map[uint64]*[pageSize]demand
	latest     *[pageSize]demand // nil if there is none at that number
	latestPage uint64
}

// run returns the demands of as many bytes as lie in the first one's page, and their count. They are nil if that page has none.
func (m *demands) run(start, size uint64, create bool) ([]demand, uint64) {
	page, offset := start/pageSize, start%pageSize
	if page != m.latestPage {
		m.latest, m.latestPage = m.pages[page], page
	}
	if size = min(size, pageSize-offset); m.latest == nil && !create {
		return nil, size
	} else if m.latest == nil {
		m.latest = new([pageSize]demand)
		m.pages[page] = m.latest
	}
	return m.latest[offset : offset+size], size
}

// registers holds the demands on one thread's registers.
type registers struct {
	general [16][8]demand
	vector  [32][vectorSize]demand
	flags   [12]demand
}

// of returns nil for a register that is not followed.
func (r *registers) of(l x86.Location) []demand {
	switch l.Kind {
	case x86.General:
		return r.general[l.Register][l.Start:min(8, l.Start+uint64(l.Size))]
	case x86.Vector:
		return r.vector[l.Register][l.Start:min(vectorSize, l.Start+uint64(l.Size))]
	}
	return nil
}

// takeFlags returns the nearest demand on some flags, and drops them all.
func (r *registers) takeFlags(mask uint64) (best demand) {
	for ; mask != 0; mask &= mask - 1 {
		flag := &r.flags[bits.TrailingZeros64(mask)]
		best, *flag = nearer(best, *flag), 0
	}
	return best
}

func (r *registers) wantFlags(mask uint64, d demand) {
	for ; mask != 0; mask &= mask - 1 {
		flag := &r.flags[bits.TrailingZeros64(mask)]
		*flag = nearer(*flag, d)
	}
}
