package adapter

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/google/go-dap"

	"github.com/rrscope/rrscope/app/session"
)

const (
	// firstGoroutine is added to a goroutine's id to make it a thread's.
	firstGoroutine = 10_000_000
	mostGoroutines = 200
	// mostFrames is how many an editor gets when it asks for all.
	mostFrames = 500
)

// frame is a level on the stack of a thread, as the editor numbers threads.
type frame struct{ thread, level int }

// choose selects a frame in the service, unless it is selected already.
func (a *adapter) choose(ctx context.Context, wanted frame) (err error) {
	now := a.selected
	a.selected = frame{}
	switch {
	case now.thread == wanted.thread:
	case wanted.thread > firstGoroutine:
		var chosen session.SelectedGoroutine
		chosen, err = call[session.SelectedGoroutine](ctx, a, "goroutine_select", arguments{GoroutineID: wanted.thread - firstGoroutine})
		now.level = chosen.Frame.FrameNum
	default:
		_, err = call[nothing](ctx, a, "thread_select", arguments{ThreadID: wanted.thread})
		now.level = 0
	}
	if err == nil && now.level != wanted.level {
		_, err = call[nothing](ctx, a, "frame_select", arguments{FrameNum: &wanted.level})
	}
	if err == nil {
		a.selected = wanted
	}
	return err
}

func (a *adapter) threads(ctx context.Context, _ nothing) (body dap.ThreadsResponseBody, err error) {
	inGo := a.Start.Goroutine != 0
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := call[session.Threads](ctx, a, "threads_list", arguments{Cursor: cursor})
		if err != nil {
			return body, err
		}
		for _, thread := range page.Threads {
			body.Threads = append(body.Threads, dap.Thread{Id: thread.ThreadID, Name: fmt.Sprintf("Thread %d %s", thread.ThreadID, thread.Name)})
			inGo = inGo || slices.Contains([]string{".go", ".s"}, path.Ext(string(thread.Frame.File)))
		}
		cursor = page.Cursor
	}
	if inGo {
		body.Threads = append(body.Threads, a.goroutines(ctx)...)
	}
	return body, nil
}

func (a *adapter) goroutines(ctx context.Context) (threads []dap.Thread) {
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := call[session.Goroutines](ctx, a, "goroutines_list", arguments{Cursor: cursor})
		if err != nil { // the file was assembly, but not Go's
			break
		}
		for _, g := range page.Goroutines {
			name := fmt.Sprintf("Goroutine %d %s [%s]", g.GoroutineID, g.Function, cmp.Or(g.WaitReason, g.State))
			threads = append(threads, dap.Thread{Id: firstGoroutine + g.GoroutineID, Name: name})
		}
		if cursor = page.Cursor; cursor != "" && len(threads) >= mostGoroutines {
			a.say(fmt.Sprintf("Only the first %d of %d goroutines are listed.", len(threads), page.Total))
			break
		}
	}
	return threads
}

func (a *adapter) stackTrace(ctx context.Context, asked dap.StackTraceArguments) (body dap.StackTraceResponseBody, err error) {
	if a.selected.thread != asked.ThreadId {
		if err := a.choose(ctx, frame{thread: asked.ThreadId}); err != nil {
			return body, err
		}
	}
	body.StackFrames = []dap.StackFrame{}
	wanted, cursor := min(cmp.Or(asked.Levels, mostFrames), mostFrames), strconv.Itoa(asked.StartFrame)
	for cursor != "" && len(body.StackFrames) < wanted {
		page, err := call[session.Backtrace](ctx, a, "backtrace", arguments{Count: wanted - len(body.StackFrames), Cursor: cursor})
		if err != nil {
			return body, err
		}
		for _, found := range page.Frames {
			body.StackFrames = append(body.StackFrames, a.stackFrame(ctx, asked.ThreadId, found))
		}
		cursor = page.Cursor
	}
	// A total past the last frame given makes the editor offer more.
	if body.TotalFrames = asked.StartFrame + len(body.StackFrames); cursor != "" {
		body.TotalFrames += mostFrames
	}
	return body, nil
}

func (a *adapter) stackFrame(ctx context.Context, thread int, found session.Frame) dap.StackFrame {
	shown := dap.StackFrame{Id: a.frames.add(frame{thread, found.FrameNum}), Name: cmp.Or(string(found.Function), found.Address)}
	if found.File == "" {
		shown.PresentationHint = "subtle"
		return shown
	}
	source := a.sourceOf(ctx, string(found.File))
	if thread == a.focus.thread && found.FrameNum < a.focus.level {
		source.PresentationHint = "deemphasize" // an editor opens the newest frame that is not
	}
	shown.Source, shown.Line, shown.Column = &source, int(found.Line)-a.lineOffset, a.firstColumn
	return shown
}
