package gdb

import "context"

// Goal is the breakpoint that ends a finish, and the lowest stack pointer at which it does.
type Goal struct{ Address, Floor uint64 }

// GoalOfFinish returns that of the selected frame. It is zero if gdb must see every hit.
func (s Scripts) GoalOfFinish(ctx context.Context, reverse bool) (Goal, error) {
	return Run[Goal](ctx, s, "motions.goal_of_finish", map[string]bool{"reverse": reverse})
}

// JITHooks returns gdb's own breakpoints that tell it of code made at run time.
func (s Scripts) JITHooks(ctx context.Context) ([]uint64, error) {
	return Run[[]uint64](ctx, s, "motions.jit_hooks", none{})
}
