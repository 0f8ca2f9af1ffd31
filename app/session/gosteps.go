package session

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/mi"
)

// stepGoroutine makes a next or a finish in Go code, where gdb would lose the frame. It reports whether it did.
func (l *live) stepGoroutine(ctx context.Context, motion Motion) (stepped bool, err error) {
	if motion.Verb != Next && motion.Verb != Finish {
		return false, nil
	}
	for left := max(1, motion.Count); left > 0; left-- {
		armed, err := l.r.ArmGoStep(ctx, motion.Verb == Finish, motion.Backward)
		if err != nil {
			l.disarm(ctx)
		}
		if err != nil || (!armed && !stepped) {
			return stepped, err
		}
		stepped = true
		if goOn, err := l.runStep(ctx, motion, armed); err != nil || !goOn {
			return true, err
		}
	}
	return true, nil
}

// runStep makes one step, and reports whether it ended as a step should.
func (l *live) runStep(ctx context.Context, motion Motion, armed bool) (bool, error) {
	one, ending := Motion{Verb: motion.Verb, Backward: motion.Backward}, gdb.GoStepMade
	_, err := l.run(ctx, run{Motion: motion, send: func(ctx context.Context) (mi.Reply, error) {
		if !armed {
			return l.r.Move(ctx, true, one.operation())
		}
		reply, err := l.r.Move(ctx, true, Motion{Verb: Continue, Backward: motion.Backward}.operation())
		ending = l.disarm(ctx)
		return reply, err
	}})
	if err != nil || l.Stop.Reason != "end-stepping-range" {
		return false, err
	}
	switch {
	case ending == gdb.GoStepPanicked:
		l.Stop.Description = "The goroutine began to panic on the way."
	case ending == gdb.GoStepExited:
		l.Stop.Description = "The goroutine called runtime.Goexit on the way, so the call never returns."
	case armed && ending == gdb.GoStepMade && motion.Verb == Finish && !motion.Backward:
		l.Stop.Reason, l.Stop.Description = "function-finished", "The function returned."
	}
	return ending == gdb.GoStepMade, nil
}

// disarm discards a replay that may still have a step's breakpoints.
func (l *live) disarm(ctx context.Context) gdb.GoStepEnding {
	ending, err := l.r.DisarmGoStep(context.WithoutCancel(ctx))
	if err != nil {
		l.r.Discard()
	}
	return ending
}
