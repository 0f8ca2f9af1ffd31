package replay

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/gdb"
)

// ShowInlined makes gdb leave so many inlined frames off the top of the stack, or as many as it can. Where inlined
// functions begin, one instruction is part of several, and gdb hides them all at a stop. Each step then shows one, and runs nothing.
func (r *Replay) ShowInlined(ctx context.Context, hidden int) error {
	count := func() (int, error) { return gdb.Run[int](ctx, r.Scripts, "inlines.hidden", struct{}{}) }
	if _, err := r.Select(ctx, Selection{Tid: r.Stop().Tid}); err != nil {
		return err
	}
	now, err := count()
	if err == nil && now < hidden {
		if err = r.resumeInPlace(ctx); err == nil {
			now, err = count()
		}
	}
	for ; err == nil && now > hidden; now-- {
		err = r.proxy.InPlace(func() error {
			_, err := r.timed(ctx, "-exec-step")
			return err
		})
	}
	return err
}

// HiddenAt returns the Hidden of a moment at an address, for it to be in a function that other code is inlined into there.
func (r *Replay) HiddenAt(ctx context.Context, address uint64, function string) (int, error) {
	return gdb.Run[int](ctx, r.Scripts, "inlines.hidden_at", struct {
		Address  uint64 `json:"address"`
		Function string `json:"function"`
	}{address, function})
}
