package gdb

import (
	"context"
)

// PointSpec is how to set a breakpoint, watchpoint or catchpoint again.
type PointSpec struct {
	Number    int      `json:"number"`
	Command   string   `json:"command"`
	Enabled   bool     `json:"enabled"`
	Condition string   `json:"condition"`
	Ignore    int      `json:"ignore"`
	Script    []string `json:"script"`
	Tid       int      `json:"tid"`
}

// RestorePoint sets a point under its old number, which must be above all that this gdb has used.
func (s Scripts) RestorePoint(ctx context.Context, spec PointSpec) error {
	_, err := Run[none](ctx, s, "breakpoints.restore", spec)
	return err
}

// SkipPointsTo makes number the lowest that the next point can get.
func (s Scripts) SkipPointsTo(ctx context.Context, number int) error {
	_, err := Run[none](ctx, s, "breakpoints.skip_to", map[string]int{"number": number})
	return err
}

// Pin returns a C++ expression for the memory that an expression names now, valid in any scope.
func (s Scripts) Pin(ctx context.Context, expression string) (string, error) {
	return Run[string](ctx, s, "breakpoints.pin", map[string]string{"expression": expression})
}

// TidOf returns the recorded id of the thread that gdb knows by a number, or 0.
func (s Scripts) TidOf(ctx context.Context, number int) (int, error) {
	return Run[int](ctx, s, "frames.tid_of", map[string]int{"number": number})
}

// Addresses returns where a breakpoint is set.
func (s Scripts) Addresses(ctx context.Context, number int) ([]uint64, error) {
	return Run[[]uint64](ctx, s, "breakpoints.addresses", map[string]int{"number": number})
}
