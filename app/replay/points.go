package replay

import (
	"context"
	"fmt"

	"github.com/rrscope/rrscope/mi"
)

// InsertBreakpoint sets a breakpoint and returns gdb's record of it. It stays pending if no loaded code matches.
func (r *Replay) InsertBreakpoint(ctx context.Context, location, condition string, temporary bool) (mi.Value, error) {
	operation, args := "-break-insert -f", []string{"--", location}
	if temporary {
		operation += " -t"
	}
	reply, err := r.Do(ctx, operation, args...)
	if err != nil || condition == "" {
		return reply.Get("bkpt"), err
	}
	number := reply.Get("bkpt").Int("number")
	if err = r.setCondition(ctx, number, condition); err != nil && r.Usable() {
		if _, failed := r.timed(context.WithoutCancel(ctx), fmt.Sprint("-break-delete ", number)); failed != nil {
			r.Discard()
		}
	}
	return reply.Get("bkpt"), err
}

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
func (r *Replay) RestorePoint(ctx context.Context, spec PointSpec) error {
	_, err := call[none](ctx, r, "breakpoints.restore", spec)
	return err
}

// SkipPointsTo makes number the lowest that the next point can get.
func (r *Replay) SkipPointsTo(ctx context.Context, number int) error {
	_, err := call[none](ctx, r, "breakpoints.skip_to", map[string]int{"number": number})
	return err
}

// Pin returns a C++ expression for the memory that an expression names now, valid in any scope.
func (r *Replay) Pin(ctx context.Context, expression string) (string, error) {
	return call[string](ctx, r, "breakpoints.pin", map[string]string{"expression": expression})
}

// TidOf returns the recorded id of the thread that gdb knows by a number, or 0.
func (r *Replay) TidOf(ctx context.Context, number int) (int, error) {
	return call[int](ctx, r, "frames.tid_of", map[string]int{"number": number})
}
