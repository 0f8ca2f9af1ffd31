package rrtrace

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"sync"
)

// markEvery is the number of frames between two remembered positions, and so the most that a lookup decodes in vain.
const markEvery = 128

// Events reads a trace's frames from any event on. The first reader to pass a part
// of the stream leaves marks in it for the later ones. It is safe for concurrent use.
type Events struct {
	dir string

	mutex sync.Mutex
	marks []position // marks[i] is where event i*markEvery+1 begins
}

// NewEvents returns a reader of the trace in dir, which must not change.
func NewEvents(dir string) *Events { return &Events{dir: dir, marks: []position{{}}} }

// MemoryWrite is a range of memory that the kernel, or rr in its place, wrote during an event.
type MemoryWrite struct {
	Tid           int // a thread of the process that owns the memory
	Address, Size uint64
	Conservative  bool // rr recorded the whole range, though perhaps only part of it was written
}

// Frames yields the events numbered from and later, in order.
func (e *Events) Frames(ctx context.Context, from int64) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		err := e.scan(ctx, from, func(event int64, r record) bool { return yield(decodeFrame(event, r), nil) })
		if err != nil {
			yield(Frame{}, err)
		}
	}
}

// WritesAt returns the writes that rr recorded with an event. There are none for an event that the trace lacks.
func (e *Events) WritesAt(ctx context.Context, event int64) (writes []MemoryWrite, err error) {
	err = e.scan(ctx, event, func(found int64, frame record) bool {
		for r := range frame.pointer(0).records() {
			if found == event && r.uint64(16) > 0 {
				writes = append(writes, MemoryWrite{Tid: r.int32(0), Address: r.uint64(8), Size: r.uint64(16), Conservative: r.bit(32)})
			}
		}
		return false
	})
	return writes, err
}

// scan visits the events numbered from and later, until visit returns false.
func (e *Events) scan(ctx context.Context, from int64, visit func(event int64, r record) bool) error {
	event, start := e.markBefore(from)
	stream := &cursor{events: e, position: start}
	defer stream.close()
	in := bufio.NewReader(stream)
	var m message
	for ; ; event++ {
		if event%markEvery == 1 {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			// The buffer only ever holds bytes of the cursor's own block.
			e.mark(event, position{stream.block, stream.offset - in.Buffered()})
		}
		if err := m.read(in); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return &DamagedError{"events", err}
		}
		if event >= from && !visit(event, m.root()) {
			return nil
		}
	}
}

// markBefore returns the last known position that is not after an event.
func (e *Events) markBefore(event int64) (marked int64, at position) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	index := min((max(event, 1)-1)/markEvery, int64(len(e.marks)-1))
	return index*markEvery + 1, e.marks[index]
}

func (e *Events) mark(event int64, at position) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if event/markEvery == int64(len(e.marks)) {
		e.marks = append(e.marks, at)
	}
}
