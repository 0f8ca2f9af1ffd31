package session

import (
	"context"
	"strings"

	"github.com/rrscope/rrscope/app/internal/rr"
)

// intentOf says what a motion is for.
func (l *live) intentOf(ctx context.Context, motion Motion) (intent rr.Intent, err error) {
	if motion.Backward && (motion.Verb == Continue || motion.Verb == Finish) {
		// Going backwards, gdb would load each object's symbols just as it ceases to exist.
		intent.Ignored, err = l.r.JITHooks(ctx)
	}
	if err != nil || strings.HasSuffix(string(l.Stop.Location.File), ".go") { // Go moves its stacks
		return intent, err
	}
	switch motion.Verb {
	case Next, NextInstruction:
		intent.OverCalls = true
	case Finish:
		goal, failed := l.r.GoalOfFinish(ctx, motion.Backward)
		intent.Goal, intent.Floor, err = goal.Address, goal.Floor, failed
	}
	return intent, err
}
