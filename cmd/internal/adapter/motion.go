package adapter

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/google/go-dap"

	"github.com/rrscope/rrscope/app/session"
)

const (
	// longestRun is the most that continue takes, in seconds. The person can pause.
	longestRun = 86400
	// pauseAgainAfter is for an interrupt that overtook its motion on the way to the service.
	pauseAgainAfter = 500 * time.Millisecond
)

// motion answers at once, as the protocol asks, and reports the stop when it comes.
func motion(tool string) handler {
	return handle(func(a *adapter, ctx context.Context, asked dap.NextArguments) (body dap.ContinueResponseBody, err error) {
		var given arguments
		if strings.HasSuffix(tool, "continue") {
			given.Timeout = longestRun
		} else if err := a.choose(ctx, frame{thread: cmp.Or(asked.ThreadId, a.stop.ThreadID)}); err != nil {
			return body, err
		}
		a.forgetPause()
		a.afterResponse = func() {
			stop, err := pausable[session.Stop](ctx, a, tool, given)
			if err != nil && ctx.Err() == nil {
				a.say(err.Error())
				stop = a.whereNow(ctx)
			}
			if ctx.Err() == nil {
				a.arrive(stop)
			}
		}
		return dap.ContinueResponseBody{AllThreadsContinued: true}, nil
	})
}

// whereNow follows a motion that failed, which may still have moved.
func (a *adapter) whereNow(ctx context.Context) session.Stop {
	stop, err := call[session.Stop](ctx, a, "interrupt", arguments{})
	if err != nil {
		stop = a.stop
	}
	return session.Stop{Reason: "interrupted", Moment: stop.Moment, ThreadID: stop.ThreadID}
}

// pause may be called from anywhere.
func (a *adapter) pause() {
	select {
	case a.pausing <- struct{}{}:
	default:
	}
}

func (a *adapter) forgetPause() {
	select {
	case <-a.pausing:
	default:
	}
}

// pausable is call for a tool that may run the program.
func pausable[Reply any](ctx context.Context, a *adapter, tool string, given arguments) (reply Reply, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		reply, err = call[Reply](ctx, a, tool, given)
	}()
	for again := (<-chan time.Time)(nil); ; again = time.After(pauseAgainAfter) {
		select {
		case <-done:
			return reply, err
		case <-a.pausing:
		case <-again:
		}
		_, _ = call[nothing](ctx, a, "interrupt", arguments{}) // the motion's own reply says what came of it
	}
}

// reasons are the protocol's words for gdb's. All others are a step.
var reasons = map[string]string{
	"breakpoint-hit": "breakpoint", "signal-received": "exception", "interrupted": "pause",
	"watchpoint-trigger": "data breakpoint", "read-watchpoint-trigger": "data breakpoint", "access-watchpoint-trigger": "data breakpoint",
}

// arrive tells the editor of a stop. The end of the process is one too, since the person can go back from it.
func (a *adapter) arrive(stop session.Stop) {
	a.stop, a.selected, a.focus = stop, frame{}, frame{thread: stop.ThreadID}
	a.frames.forget()
	a.values.forget()
	body := dap.StoppedEventBody{Reason: cmp.Or(reasons[stop.Reason], "step"), ThreadId: stop.ThreadID, AllThreadsStopped: true}
	if stop.Reason != "end-stepping-range" {
		body.Description = stop.Description
		a.say(stop.Description)
	}
	if stop.Signal != nil {
		body.Text = stop.Signal.Name
	}
	if stop.UserFrame != nil && (stop.Signal != nil || stop.Watchpoint != nil) {
		a.focus.level = stop.UserFrame.FrameNum
	}
	if stop.Watchpoint != nil {
		body.HitBreakpointIds = []int{stop.Watchpoint.WatchpointID}
	} else if stop.BreakpointID != 0 {
		body.HitBreakpointIds = []int{stop.BreakpointID}
	}
	a.say(stop.Note)
	a.announce("stopped", encode(body))
}
