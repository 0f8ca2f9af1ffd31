package traces

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/sandbox"
)

// MountPoint is where sandboxes see the trace.
const MountPoint = "/run/rrscope/trace"

// Trace is a complete recording. It never changes, and is safe for concurrent use.
type Trace struct {
	ID         string // the same after a download and an upload
	Name, Path string
	Counter    host.Counter // the one to replay it with; Facts has the one that recorded it
	ReadOnly   bool         // it lies outside the library, so it cannot be deleted
	CreatedAt  time.Time    // when it was recorded or uploaded

	TimedOut    bool  // the timeout, or an interrupt, cut the recording off
	CutOffEvent int64 // if so, the first event that happened only because of that

	Header rrtrace.Header
	Facts  Facts

	library *Library
	stamp   stamp
	events  lazy[*rrtrace.Events]
	index   lazy[*Index]
	files   lazy[[]rrtrace.Mapping]
	sources lazy[*kept.List]
	place   lazy[*sandbox.Sandbox]
	sysroot sync.Mutex
	damage  atomic.Pointer[fault.Error] // the last that reading it has met
}

// lazy keeps the first successful result of a computation.
type lazy[T any] struct {
	mutex sync.Mutex
	done  bool
	value T
}

func (l *lazy[T]) get(compute func() (T, error)) (_ T, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.done {
		l.value, err = compute()
		l.done = err == nil
	}
	return l.value, err
}

// stamp changes when a folder gets another trace, or its trace is packed or damaged.
type stamp [5]struct{ size, modified int64 }

func stampOf(dir string) (s stamp) {
	for i, name := range append([]string{"version"}, rrtrace.Streams...) {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			s[i].size, s[i].modified = info.Size(), info.ModTime().UnixNano()
		}
	}
	return s
}

func (s stamp) created() time.Time { return time.Unix(0, s[0].modified) }
func (s stamp) mappings() int64    { return s[1+slices.Index(rrtrace.Streams, "mmaps")].modified }

// load reads the trace in dir and checks that it is whole. Errors call it name.
func (l *Library) load(name, dir string) (*Trace, error) {
	t := &Trace{Name: name, Path: dir, ReadOnly: filepath.Dir(dir) != l.dir, library: l, stamp: stampOf(dir)}
	if err := checkComplete(name, dir); err != nil {
		return nil, err
	}
	var err error
	if t.Header, err = rrtrace.ReadHeader(dir); err != nil {
		return nil, t.unreadable(err)
	}
	if err := rrtrace.CheckStreams(dir); err != nil {
		return nil, t.unreadable(err)
	}
	t.ID, t.Facts, t.CreatedAt = t.Header.Digest, readFacts(dir), t.stamp.created()
	t.TimedOut, t.CutOffEvent = t.Facts.CutOffEvent > 0, t.Facts.CutOffEvent
	// softticks counts what the hardware counts, so it can stand in where there is no hardware.
	if t.Counter = l.host.Counter; t.Facts.Counter == host.Software {
		t.Counter = host.Software
	}
	return t, nil
}

func checkComplete(name, dir string) error {
	switch stateOf(dir) {
	case BeingRecorded:
		return fault.New(fault.Conflict, "Trace %q is still being recorded.", name).Then("Wait for the recording to end.")
	case Abandoned:
		return fault.New(fault.Invalid, "Trace %q is incomplete: rr was killed before it finished writing.", name).
			Then("Record it again. To stop rr early, send it SIGTERM and give it 15 seconds.")
	}
	return nil
}

// unreadable explains an error from reading the trace's files.
func (t *Trace) unreadable(err error) error {
	if _, ok := errors.AsType[*rrtrace.VersionError](err); ok {
		return fault.New(fault.Invalid, "Trace %q was recorded by another version of rr: %v.", t.Name, err).
			Then("Record it again with rr %s.", t.library.host.RRVersion)
	}
	if errors.Is(err, os.ErrPermission) {
		return fault.New(fault.Invalid, "Trace %q belongs to another user: %v.", t.Name, err).
			Then("Make it readable with `chmod -R a+rX`, or upload it with `rrscope push`.")
	}
	damage := fault.New(fault.Invalid, "Trace %q is damaged: %v.", t.Name, err).Then("Copy it again, or record it again.")
	t.damage.Store(damage)
	return damage
}

// Mount shows the trace at MountPoint, read-only.
func (t *Trace) Mount() sandbox.Mount { return sandbox.Mount{Host: t.Path, Inside: MountPoint} }

// Frames yields the events numbered from and later, in order.
func (t *Trace) Frames(ctx context.Context, from int64) iter.Seq2[rrtrace.Frame, error] {
	return func(yield func(rrtrace.Frame, error) bool) {
		for frame, err := range t.eventReader().Frames(ctx, from) {
			if !yield(frame, t.explainDamage(err)) {
				return
			}
		}
	}
}

// WritesAt returns what the kernel wrote to memory during an event.
func (t *Trace) WritesAt(ctx context.Context, event int64) ([]rrtrace.MemoryWrite, error) {
	writes, err := t.eventReader().WritesAt(ctx, event)
	return writes, t.explainDamage(err)
}

func (t *Trace) eventReader() *rrtrace.Events {
	events, _ := t.events.get(func() (*rrtrace.Events, error) { return rrtrace.NewEvents(t.Path), nil })
	return events
}

// explainDamage words an error about the trace's files, and passes any other on.
func (t *Trace) explainDamage(err error) error {
	if _, damaged := errors.AsType[*rrtrace.DamagedError](err); damaged {
		return t.unreadable(err)
	}
	return err
}
