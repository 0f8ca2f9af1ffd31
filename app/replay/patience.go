package replay

import (
	"context"
	"errors"
	"time"

	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/rsp"
)

// RunFor is Run that gives up after a time, and then reports a Halted stop. It has passed no trap by then.
// A trap whose condition fails is slow and silent, so only the clock can tell that one is hit too often.
func (r *Replay) RunFor(ctx context.Context, patience time.Duration, direction Direction, traps rsp.Traps) (rsp.Stop, error) {
	halted := make(chan struct{})
	timer := time.AfterFunc(patience, safely.Func(func() {
		defer close(halted)
		r.rr.Halt()
	}))
	stop, err := r.Run(direction, traps)
	if timer.Stop() {
		return stop, err
	}
	<-halted
	r.rr.Proceed()
	if ctx.Err() != nil { // Proceed may have undone its halt too
		r.rr.Halt()
		return stop, ctx.Err()
	}
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return stop, err
}
