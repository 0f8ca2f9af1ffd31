package session

import (
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// No more frames than this fit in a reply.
	maxFrames     = 150
	maxFullFrames = 50
	localsInFrame = 4000 // bytes
	pythonBudget  = 8000
)

// BacktraceRequest chooses frames.
type BacktraceRequest struct {
	Ref
	Count int  `json:"count,omitempty" default:"20" jsonschema:"How many frames."`
	Full  bool `json:"full,omitempty" jsonschema:"Include each frame's arguments and locals."`
	view.Page
}

// Frame is one entry of a backtrace. Some facts have two names, as clients of earlier servers expect.
type Frame struct {
	FrameNum int `json:"frame_num"`
	view.Place
	Address string     `json:"address"`
	Library string     `json:"library,omitempty"`
	Locals  []view.Var `json:"locals"`
	Omitted int        `json:"locals_omitted,omitempty" jsonschema:"to see them, call frame_select and locals"`

	Level int       `json:"level"`
	Func  view.Text `json:"func"`
	Addr  string    `json:"addr"`
}

// Backtrace is part of the selected thread's stack, newest first.
type Backtrace struct {
	Frames    []Frame `json:"frames"`
	Recursion string  `json:"recursion,omitempty" jsonschema:"which frames repeat further up the stack, and how often"`
	view.PythonStack
	view.More
}

// Backtrace lists frames. The selection stays.
func (m *Manager) Backtrace(ctx context.Context, request BacktraceRequest) (Backtrace, error) {
	first, err := request.Offset()
	if err != nil {
		return Backtrace{}, err
	}
	count := min(max(request.Count, 0), maxFrames)
	if request.Full {
		count = min(count, maxFullFrames)
	}
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (Backtrace, error) {
		stack, more, err := l.r.Stack(ctx, first, count, request.Full)
		result, budget := Backtrace{}, view.Budget
		if err == nil && first == 0 {
			if result.PythonStack, err = l.r.PythonStack(ctx, request.Full, pythonBudget); len(result.PythonFrames) > 0 {
				budget -= pythonBudget
			}
		}
		if err == nil && first == 0 && more {
			var recursion *gdb.Recursion
			recursion, err = l.r.Recursion(ctx)
			result.Recursion = recursion.String()
		}
		var frames []Frame
		for _, frame := range stack {
			place, address := frame.Place(), view.Hex(frame.Address)
			entry := Frame{
				FrameNum: frame.Level, Place: place, Address: address, Library: frame.Library,
				Level: frame.Level, Func: place.Function, Addr: address,
			}
			if request.Full {
				entry.Locals = view.Fit(view.Brief(frame.Locals, 400), localsInFrame)
				entry.Omitted = len(frame.Locals) - len(entry.Locals)
			}
			frames = append(frames, entry)
		}
		result.Frames = view.Fit(frames, budget)
		result.More = view.MoreAfter(first+len(result.Frames), more || len(result.Frames) < len(frames))
		return result, err
	})
}

// FrameRequest names a frame.
type FrameRequest struct {
	Ref
	FrameNum int `json:"frame_num" min:"0" jsonschema:"From backtrace; 0 is the newest."`
}

// SelectFrame chooses the frame in which expressions are evaluated.
func (m *Manager) SelectFrame(ctx context.Context, request FrameRequest) (UserFrame, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (UserFrame, error) {
		site, err := l.choose(ctx, replay.Selection{Tid: l.Selection.Tid, Level: request.FrameNum, Goroutine: l.Selection.Goroutine})
		return UserFrame{FrameNum: request.FrameNum, Site: site}, advise(err, "Call backtrace to see them.")
	})
}

func (l *live) choose(ctx context.Context, selection replay.Selection) (view.Site, error) {
	frame, err := l.r.Select(ctx, selection)
	if err != nil {
		return view.Site{}, err
	}
	l.Selection = selection
	return l.finder().Site(frame.Place()), nil
}

// ShortFrame is a thread's newest frame.
type ShortFrame struct {
	Func view.Text `json:"func"`
	view.Place
}

// Thread is one live thread.
type Thread struct {
	ThreadID  int        `json:"thread_id" jsonschema:"its place in order of creation, from 1"`
	Tid       int        `json:"tid" jsonschema:"its id in the kernel during the recording"`
	Name      view.Text  `json:"name"`
	State     string     `json:"state"`
	Selected  bool       `json:"selected,omitempty"`
	Frame     ShortFrame `json:"frame"`
	UserFrame *UserFrame `json:"user_frame,omitempty"`
}

// Threads is a page of the process's threads.
type Threads struct {
	Threads []Thread `json:"threads"`
	view.More
}

// ListThreads returns the threads that exist at the session's moment.
func (m *Manager) ListThreads(ctx context.Context, request PagedRef) (Threads, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (list Threads, err error) {
		threads, err := l.r.Threads(ctx)
		if err != nil {
			return list, err
		}
		var all []Thread
		for _, thread := range threads {
			place := thread.Frames[0].Place()
			entry := Thread{
				ThreadID: l.r.Target.ThreadNumber(thread.Tid), Tid: thread.Tid, Name: view.Text(thread.Name), State: "stopped",
				Selected: thread.Tid == l.Selection.Tid, Frame: ShortFrame{Func: place.Function, Place: place},
			}
			if user := thread.Frames.User(); user.Level > 0 {
				entry.UserFrame = &UserFrame{FrameNum: user.Level, Site: l.finder().Site(user.Place())}
			}
			all = append(all, entry)
		}
		slices.SortFunc(all, func(a, b Thread) int { return a.ThreadID - b.ThreadID })
		list.Threads, list.More, err = view.PageOf(all, request.Page)
		return list, err
	})
}

// ThreadRequest names a thread.
type ThreadRequest struct {
	Ref
	ThreadID int `json:"thread_id" jsonschema:"From threads_list."`
}

// SelectedThread confirms a selection.
type SelectedThread struct {
	ThreadID int       `json:"thread_id"`
	Frame    view.Site `json:"frame"`
}

// SelectThread chooses the thread whose stack and variables are shown.
func (m *Manager) SelectThread(ctx context.Context, request ThreadRequest) (SelectedThread, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (SelectedThread, error) {
		const next = "Call threads_list to see those that do."
		threads := l.r.Target.Process.Threads
		if request.ThreadID < 1 || request.ThreadID > len(threads) {
			return SelectedThread{}, fault.New(fault.NotFound, "Thread %d does not exist.", request.ThreadID).Then(next)
		}
		site, err := l.choose(ctx, replay.Selection{Tid: threads[request.ThreadID-1].Tid})
		return SelectedThread{ThreadID: request.ThreadID, Frame: site}, advise(err, next)
	})
}
