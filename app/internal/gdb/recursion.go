package gdb

import (
	"context"
	"fmt"
)

// Recursion is a cycle of calls that a stack repeats.
type Recursion struct {
	First, Period int    // the level of its first frame, and how many it has
	Turns         int    // whole ones
	Outside       *Frame // the call that follows them, if known
}

// Recursion returns the deep recursion near the top of the selected thread's stack, or nil.
func (s Scripts) Recursion(ctx context.Context) (*Recursion, error) {
	return Run[*Recursion](ctx, s, "recursion.find", none{})
}

func (r *Recursion) String() string {
	if r == nil {
		return ""
	}
	text := fmt.Sprintf("Frame %d repeats", r.First)
	if r.Period > 1 {
		text = fmt.Sprintf("Frames %d to %d repeat", r.First, r.First+r.Period-1)
	}
	if text += fmt.Sprintf(" %d times", r.Turns); r.Outside != nil && r.Outside.Function != "" {
		text += ", under a call by " + r.Outside.Place().String()
	}
	return text + "."
}
