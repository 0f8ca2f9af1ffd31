package gdb

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Goroutine is one live goroutine.
type Goroutine struct {
	ID      int
	State   string // running, runnable, syscall or waiting
	Reason  string // in the runtime's words, if it is waiting
	Tid     int    // the thread that has it, or 0
	Parent  int    // 0 before Go 1.21
	Created *Frame // its go statement
	Frames  []Frame
	Objects []string // the channels or the lock that it waits on
	Mutex   uint64   // the address of the sync.Mutex that it waits for, or 0
	Readers uint64   // the address of the count of readers in the sync.RWMutex that it waits for, or 0
	Timed   bool     // a timer will wake it
}

// User returns the innermost frame of the user's own code, else the innermost outside the runtime, else the newest.
func (g Goroutine) User() Frame {
	if at := slices.IndexFunc(g.Frames, func(f Frame) bool { return f.User }); at >= 0 {
		return g.Frames[at]
	}
	if at := slices.IndexFunc(g.Frames, func(f Frame) bool { return !strings.HasPrefix(f.Function, "runtime.") }); at >= 0 {
		return g.Frames[at]
	}
	if len(g.Frames) == 0 {
		return Frame{}
	}
	return g.Frames[0]
}

// Census is a page of a process's goroutines.
type Census struct {
	Goroutines []Goroutine
	Total      int
	System     int // the runtime's own, which were left out
}

// Goroutines returns up to count goroutines from position first on, in order of id.
func (s Scripts) Goroutines(ctx context.Context, first, count int, system bool) (Census, error) {
	return Run[Census](ctx, s, "census.page", struct {
		First  int  `json:"first"`
		Count  int  `json:"count"`
		System bool `json:"system"`
	}{first, count, system})
}

// IsGo reports whether the process has a Go runtime with debug info.
func (s Scripts) IsGo(ctx context.Context) (bool, error) {
	return Run[bool](ctx, s, "goroutines.is_go", none{})
}

// GoroutineOn returns the id of the goroutine that a thread is running, or 0 if there is none.
func (s Scripts) GoroutineOn(ctx context.Context, tid int) (int, error) {
	return Run[int](ctx, s, "goroutines.running", map[string]int{"tid": tid})
}

// GoStack is the stack of a goroutine. The runtime copies it elsewhere to resize it, and everything keeps its distance from the top.
type GoStack struct {
	G     uint64 // the runtime's structure for the goroutine, which Go code keeps in r14
	Top   uint64
	TopAt uint64 `json:"top_at"` // where that structure holds Top
}

// GoStackAt returns the goroutine's stack that holds an address, or nil.
func (s Scripts) GoStackAt(ctx context.Context, address uint64) (*GoStack, error) {
	return Run[*GoStack](ctx, s, "goroutines.stack_at", map[string]uint64{"address": address})
}

// PinMoving is Pin for a watchpoint on the value at an address. On a goroutine's stack it counts from the top,
// so that gdb watches the top as well, and follows when the stack moves.
func (s Scripts) PinMoving(ctx context.Context, expression string, address uint64) (string, error) {
	pinned, err := s.Pin(ctx, expression)
	if err != nil {
		return "", err
	}
	stack, err := s.GoStackAt(ctx, address)
	if stack == nil {
		return pinned, err
	}
	kind := strings.TrimSuffix(pinned, fmt.Sprintf("%#x", address))
	return fmt.Sprintf("%s(*(unsigned long *) %#x - %d)", kind, stack.TopAt, stack.Top-address), nil
}

// ArmGoStep sets hidden breakpoints at which running ends a next or a finish of the running goroutine.
// It reports false, and sets none, where gdb's own stepping serves.
func (s Scripts) ArmGoStep(ctx context.Context, finish, backward bool) (bool, error) {
	return Run[bool](ctx, s, "gosteps.arm", map[string]bool{"finish": finish, "backward": backward})
}

// GoStepEnding is which of those breakpoints ended a run. It is empty if none did.
type GoStepEnding string

// The endings.
const (
	GoStepMade     GoStepEnding = "step"
	GoStepPanicked GoStepEnding = "runtime.gopanic"
	GoStepExited   GoStepEnding = "runtime.Goexit"
)

// DisarmGoStep removes those breakpoints.
func (s Scripts) DisarmGoStep(ctx context.Context) (GoStepEnding, error) {
	return Run[GoStepEnding](ctx, s, "gosteps.disarm", none{})
}
