package replay

import (
	"context"
	"encoding/hex"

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
	OptimizedOut bool `json:"optimized_out"`
}

type none struct{}

// Stack returns count frames of the selected thread, starting at level first, and whether there are more.
func (r *Replay) Stack(ctx context.Context, first, count int, withLocals bool) (frames []Frame, more bool, err error) {
	frames, err = call[[]Frame](ctx, r, "frames.stack", struct {
		First      int  `json:"first"`
		Count      int  `json:"count"`
		WithLocals bool `json:"with_locals"`
	}{first, count, withLocals})
	return frames[:min(count, len(frames))], len(frames) > count, err
}

// ToUser returns the selected thread's frames down to the user's own code.
func (r *Replay) ToUser(ctx context.Context) (Frames, error) {
	return call[Frames](ctx, r, "frames.to_user", none{})
}

// Selected returns the selected frame.
func (r *Replay) Selected(ctx context.Context) (Frame, error) {
	return call[Frame](ctx, r, "frames.selected", none{})
}

// Selection returns the selected thread and frame.
func (r *Replay) Selection(ctx context.Context) (Selection, error) {
	return call[Selection](ctx, r, "frames.selection", none{})
}

// Select selects a thread and frame. If that fails, the selection stays.
func (r *Replay) Select(ctx context.Context, selection Selection) (Frame, error) {
	return call[Frame](ctx, r, "frames.select", selection)
}

// Threads returns the live threads.
func (r *Replay) Threads(ctx context.Context) ([]Thread, error) {
	return call[[]Thread](ctx, r, "frames.threads", none{})
}

// FrameBase returns the stack pointer in the caller of a frame, or 0. It is lower for a deeper call.
func (r *Replay) FrameBase(ctx context.Context, level int) (uint64, error) {
	return call[uint64](ctx, r, "frames.base", map[string]int{"level": level})
}

// Variables returns the selected frame's arguments and, unless told otherwise, its locals.
func (r *Replay) Variables(ctx context.Context, onlyArguments bool) ([]view.Var, error) {
	return call[[]view.Var](ctx, r, "values.variables", map[string]bool{"only_arguments": onlyArguments})
}

// Evaluate returns an expression's value at length. It may call functions, in a throwaway copy of the process.
func (r *Replay) Evaluate(ctx context.Context, expression string) (view.Var, error) {
	return call[view.Var](ctx, r, "values.evaluate", map[string]string{"expression": expression})
}

// EvaluateEach returns brief values. One that fails has its Error set.
func (r *Replay) EvaluateEach(ctx context.Context, expressions []string) ([]view.Var, error) {
	return call[[]view.Var](ctx, r, "values.evaluate_each", map[string][]string{"expressions": append([]string{}, expressions...)})
}

// Locate returns an expression's value and where it lives. A reference stands for what it refers to.
func (r *Replay) Locate(ctx context.Context, expression string) (Value, error) {
	return call[Value](ctx, r, "values.locate", map[string]string{"expression": expression})
}

// LocateEach is Locate for many expressions. One that fails is nil.
func (r *Replay) LocateEach(ctx context.Context, expressions []string) ([]*Value, error) {
	return call[[]*Value](ctx, r, "values.locate_each", map[string][]string{"expressions": append([]string{}, expressions...)})
}

// RegisterValues returns the selected frame's general registers, or all of them, in hex.
func (r *Replay) RegisterValues(ctx context.Context, all bool) (map[string]string, error) {
	return call[map[string]string](ctx, r, "frames.registers", map[string]bool{"everything": all})
}

// Resolve returns the place in the source that a location names.
func (r *Replay) Resolve(ctx context.Context, location string) (Frame, error) {
	return call[Frame](ctx, r, "sources.resolve", map[string]string{"location": location})
}

// SourceFiles returns the files in the loaded debug info, the user's own first.
func (r *Replay) SourceFiles(ctx context.Context) ([]string, error) {
	return call[[]string](ctx, r, "sources.files", none{})
}

// Format shows raw bytes as values of the type of an expression from Pin.
func (r *Replay) Format(ctx context.Context, pinned string, contents ...[]byte) ([]string, error) {
	args := struct {
		Pinned   string   `json:"pinned"`
		Contents []string `json:"contents"`
	}{Pinned: pinned, Contents: []string{}}
	for _, raw := range contents {
		args.Contents = append(args.Contents, hex.EncodeToString(raw))
	}
	return call[[]string](ctx, r, "values.format_bytes", args)
}
