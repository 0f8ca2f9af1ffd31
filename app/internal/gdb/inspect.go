package gdb

import (
	"context"
	"encoding/hex"
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

// Frame is one stack frame.
type Frame struct {
	Level    int
	Address  uint64
	Function string
	File     string
	Line     int
	Library  string // the base name of the shared library; empty in the program itself
	User     bool   // the user's own code, as opposed to a runtime or system library
	Signal   bool   // the kernel made it, to call a signal handler
	Locals   []view.Var
	Hidden   int // how many inlined frames gdb leaves off the stack; only in the first of ToUser
}

// Place returns the frame's place in the code.
func (f Frame) Place() view.Place {
	return view.Place{Function: view.Text(view.Shorten(f.Function, 300)), File: view.Text(f.File), Line: view.Number(f.Line)}
}

// Frames runs from the newest frame to the innermost of the user's own code, or holds just the newest.
type Frames []Frame

// User returns the innermost frame of the user's own code, or else the newest.
func (f Frames) User() Frame { return f[len(f)-1] }

// Thread is one live thread.
type Thread struct {
	Tid    int
	Name   string
	Frames Frames
}

// Selection is the thread and frame in which expressions are evaluated.
type Selection struct {
	Tid   int `json:"tid"`
	Level int `json:"level"`
	// Goroutine, if not 0, is shown in place of the thread's own stack.
	Goroutine int `json:"goroutine,omitempty"`
}

// Value is an expression's value and where it lives.
type Value struct {
	Value        string
	Type         string
	Address      uint64 // 0 unless it is in memory
	Size         int
	Number       uint64 // its first 8 bytes, unless it is larger than 16
	Register     string // that holds it, if it is not in memory
	Pointer      bool
	Scalar       bool
	Array        bool
	OptimizedOut bool `json:"optimized_out"`
}

type none struct{}

// Stack returns count frames of the selected thread, starting at level first, and whether there are more.
func (s Scripts) Stack(ctx context.Context, first, count int, withLocals bool) (frames []Frame, more bool, err error) {
	frames, err = Run[[]Frame](ctx, s, "frames.stack", struct {
		First      int  `json:"first"`
		Count      int  `json:"count"`
		WithLocals bool `json:"with_locals"`
	}{first, count, withLocals})
	return frames[:min(count, len(frames))], len(frames) > count, err
}

// ToUser returns the selected thread's frames down to the user's own code.
func (s Scripts) ToUser(ctx context.Context) (Frames, error) {
	return Run[Frames](ctx, s, "frames.to_user", none{})
}

// Selected returns the selected frame.
func (s Scripts) Selected(ctx context.Context) (Frame, error) {
	return Run[Frame](ctx, s, "frames.selected", none{})
}

// Selection returns the selected thread and frame.
func (s Scripts) Selection(ctx context.Context) (Selection, error) {
	return Run[Selection](ctx, s, "frames.selection", none{})
}

// Select selects a thread and frame. If that fails, the selection stays.
func (s Scripts) Select(ctx context.Context, selection Selection) (Frame, error) {
	return Run[Frame](ctx, s, "frames.select", selection)
}

// Threads returns the live threads.
func (s Scripts) Threads(ctx context.Context) ([]Thread, error) {
	return Run[[]Thread](ctx, s, "frames.threads", none{})
}

// FrameBase returns the stack pointer in the caller of a frame, or 0. It is lower for a deeper call.
func (s Scripts) FrameBase(ctx context.Context, level int) (uint64, error) {
	return Run[uint64](ctx, s, "frames.base", map[string]int{"level": level})
}

// Variables returns the selected frame's arguments and, unless told otherwise, its locals.
func (s Scripts) Variables(ctx context.Context, onlyArguments bool) ([]view.Var, error) {
	return Run[[]view.Var](ctx, s, "values.variables", map[string]bool{"only_arguments": onlyArguments})
}

// Evaluate returns an expression's value at length. It may call functions, in a throwaway copy of the process.
func (s Scripts) Evaluate(ctx context.Context, expression string) (view.Var, error) {
	return Run[view.Var](ctx, s, "values.evaluate", map[string]string{"expression": expression})
}

// EvaluateEach returns brief values. One that fails has its Error set.
func (s Scripts) EvaluateEach(ctx context.Context, expressions []string) ([]view.Var, error) {
	return Run[[]view.Var](ctx, s, "values.evaluate_each", map[string][]string{"expressions": append([]string{}, expressions...)})
}

// Locate returns an expression's value and where it lives. A reference stands for what it refers to.
func (s Scripts) Locate(ctx context.Context, expression string) (Value, error) {
	return Run[Value](ctx, s, "values.locate", map[string]string{"expression": expression})
}

// LocateEach is Locate for many expressions. One that fails is nil.
func (s Scripts) LocateEach(ctx context.Context, expressions []string) ([]*Value, error) {
	return Run[[]*Value](ctx, s, "values.locate_each", map[string][]string{"expressions": append([]string{}, expressions...)})
}

// RegisterValues returns the selected frame's general registers, or all of them, in hex.
func (s Scripts) RegisterValues(ctx context.Context, all bool) (map[string]string, error) {
	return Run[map[string]string](ctx, s, "frames.registers", map[string]bool{"everything": all})
}

// Resolve returns the place in the source that a location names.
func (s Scripts) Resolve(ctx context.Context, location string) (Frame, error) {
	return Run[Frame](ctx, s, "sources.resolve", map[string]string{"location": location})
}

// Spelled returns a location with its file's path as gdb has it.
func (s Scripts) Spelled(ctx context.Context, location string) (string, error) {
	if !strings.Contains(location, "/") {
		return location, nil
	}
	return Run[string](ctx, s, "sources.spelled", map[string]string{"location": location})
}

// SourceFiles returns the files in the loaded debug info, the user's own first.
func (s Scripts) SourceFiles(ctx context.Context) ([]string, error) {
	return Run[[]string](ctx, s, "sources.files", none{})
}

// Format shows raw bytes as values of the type of an expression from Pin.
func (s Scripts) Format(ctx context.Context, pinned string, contents ...[]byte) ([]string, error) {
	args := struct {
		Pinned   string   `json:"pinned"`
		Contents []string `json:"contents"`
	}{Pinned: pinned, Contents: []string{}}
	for _, raw := range contents {
		args.Contents = append(args.Contents, hex.EncodeToString(raw))
	}
	return Run[[]string](ctx, s, "values.format_bytes", args)
}
