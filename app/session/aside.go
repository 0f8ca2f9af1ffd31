package session

import (
	"context"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/traces"
)

const (
	// asidePatience is within what a browser and a proxy will wait.
	asidePatience = 40 * time.Second
	// maxAsideMotions is how many of gdb's motions one step may take, such as through the library calls of one line.
	maxAsideMotions = 200
)

// StepAside returns where a Step, Next or Finish of one frame leads, on a spare replay and with no session.
// Unlike gdb's, it always leaves the line, and from the user's own code it does not end inside a library that they called.
func (m *Manager) StepAside(ctx context.Context, trace *traces.Trace, at moment.Moment, selection replay.Selection, motion Motion) (_ Stop, err error) {
	l := &live{Session: &Session{At: at}, Manager: m, trace: trace}
	l.Selection = replay.Selection{Tid: at.Tid}
	sound := false
	defer func() { l.release(sound) }()
	if err := l.resume(ctx); err != nil {
		return Stop{}, err
	}
	if _, err := l.choose(ctx, l.Selection); err != nil { // a spare replay may be here already, with another selection
		return Stop{}, err
	}
	if err := l.settle(ctx, why{}); err != nil {
		return Stop{}, err
	}
	err = l.leaveLine(ctx, selection, motion)
	sound = err == nil || refused(err)
	return l.Stop, err
}

func (l *live) leaveLine(ctx context.Context, selection replay.Selection, wanted Motion) error {
	start, err := l.r.Select(ctx, selection)
	if err != nil {
		return err
	}
	l.Selection = selection
	base, err := l.r.FrameBase(ctx, selection.Level)
	if err != nil {
		return err
	}
	// inner is how many frames must return before the one that steps is the newest.
	inner, deadline := selection.Level, time.Now().Add(asidePatience)
	if wanted.Verb == Finish {
		inner++
	}
	for range maxAsideMotions {
		motion := Motion{Verb: wanted.Verb, Backward: wanted.Backward, Timeout: max(time.Until(deadline), time.Millisecond)}
		if inner > 0 {
			motion.Verb = Finish
			if _, err := l.choose(ctx, replay.Selection{Tid: l.Selection.Tid, Goroutine: l.Selection.Goroutine, Level: inner - 1}); err != nil {
				return err
			}
		}
		if _, err := l.move(ctx, motion); err != nil || (l.Stop.Reason != "end-stepping-range" && l.Stop.Reason != "function-finished") {
			return err
		}
		if inner = 0; start.User && l.Stop.UserFrame != nil {
			inner = l.Stop.UserFrame.FrameNum
			continue
		}
		if wanted.Verb == Finish || l.Stop.Location.Place != start.Place() {
			return nil
		}
		if now, err := l.r.FrameBase(ctx, 0); err != nil || now != base {
			return err
		}
	}
	return fault.New(fault.Limit, "The program was still on this line after %d steps.", maxAsideMotions).Then("List the hits of another line, and open one.")
}
