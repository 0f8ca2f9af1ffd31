package rr

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"
	"unsafe"

	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file speaks to softticks, inside rr. docker/softticks/channel.cc is the other end.

type command uint64

const (
	follow command = iota + 1
	handIn
	seal
	findStretches
	decode
	findRan
)

// style is what translated code notes beside running the program.
type style uint64

const (
	plain style = iota
	marking
	writes
	accesses
	leaves
	steps
	touches
	sharedLines
)

// ring is why softticks stopped the program.
type ring uint64

const (
	noRing ring = iota // rr did
	arrived
	found
	full
	late
	stranger
)

// doorbell is the trap under which orders apply, and by which softticks stops rr anywhere.
// Around a checkpoint, rr takes a breakpoint out of the processor once for each ordinary one, so exactly one goes with it.
var doorbell = rsp.Traps{rsp.InProcessor(Page + 0xf80): "", rsp.At(Page + 0xf81): ""}

// leavePlane is how far from a stack slot a summary marks that it was left: kLeavePlane in softticks.
const leavePlane = 0x8005_5400

// maxReply is far above a batch of records, or the text of the most code that is decoded at once.
const maxReply = 256 << 20

// orders say what softticks does in the next run.
type orders struct {
	style                          style
	stopAtFirst, atEvent, anyLeave bool
	introduce, counting            bool
	after, until                   instant // records up to after are left out
	patience                       time.Duration
	ranges                         []timeline.Range
	sites                          []timeline.Site

	goroutines bool
	ignored    []timeline.Range
	shared     []timeline.Range // softticks keeps these for later orders
}

type request []uint64

func (r request) flags(flags ...bool) request {
	for _, flag := range flags {
		r = append(r, map[bool]uint64{true: 1}[flag])
	}
	return r
}

func (r request) ranges(ranges []timeline.Range) request {
	r = append(r, uint64(len(ranges)))
	for _, each := range ranges {
		r = append(r, each.Start, each.End)
	}
	return r
}

func (r request) bytes(data []byte) request {
	words := make([]uint64, (len(data)+7)/8)
	copy(bytesOf(words), data)
	return append(append(r, uint64(len(data))), words...)
}

// bytesOf saves copying millions of records. rr runs only on little-endian processors.
func bytesOf(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}

func (o orders) request() request {
	r := request{uint64(o.style)}.flags(o.stopAtFirst, o.atEvent, o.anyLeave, o.introduce, o.counting)
	r = append(r, o.after.clock, o.after.pc, o.until.clock, o.until.pc, uint64(o.patience)).ranges(o.ranges)
	r = append(r, uint64(len(o.sites)))
	for _, site := range o.sites {
		r = append(r, site.Address, uint64(site.Values)).bytes(site.Program)
	}
	return r.flags(o.goroutines).ranges(o.ignored).ranges(o.shared)
}

// channel is served only while rr waits for a packet.
type channel struct{ socket io.ReadWriter }

func (c channel) tell(what command, body request) error {
	_, err := c.socket.Write(bytesOf(append(request{uint64(what), uint64(len(body))}, body...)))
	return lost(err)
}

// ask returns the reply's words, in room if they fit, and its size in bytes.
func (c channel) ask(what command, body request, room []uint64) (words []uint64, size uint64, err error) {
	if err := c.tell(what, body); err != nil {
		return nil, 0, err
	}
	if err := binary.Read(c.socket, binary.LittleEndian, &size); err != nil {
		return nil, 0, lost(err)
	} else if size > maxReply {
		return nil, 0, lost(fmt.Errorf("a reply of %d bytes", size))
	}
	count := int(size+7) / 8
	words = slices.Grow(room[:0], count)[:count]
	_, err = io.ReadFull(c.socket, bytesOf(words)[:size])
	return words, size, lost(err)
}

func (c channel) askBytes(what command, body request) ([]byte, error) {
	words, size, err := c.ask(what, body, nil)
	return bytesOf(words)[:size], err
}

func lost(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", rsp.ErrLost, err)
}
