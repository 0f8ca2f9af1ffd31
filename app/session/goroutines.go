package session

import (
	"context"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// No more goroutines than this fit in a reply.
	goroutinesPerPage = 40
	goroutineFrames   = 6
)

// GoroutinesRequest chooses goroutines.
type GoroutinesRequest struct {
	Ref
	System bool `json:"system,omitempty" jsonschema:"Also list the runtime's own, such as the garbage collector's."`
	view.Page
}

// GoroutineFrame is one frame of a goroutine's stack.
type GoroutineFrame struct {
	FrameNum int `json:"frame_num"`
	view.Place
}

// Goroutine is one live goroutine. Its place is its innermost frame of the user's own code, if it has one.
type Goroutine struct {
	GoroutineID int    `json:"goroutine_id"`
	State       string `json:"state" jsonschema:"running, runnable, syscall or waiting"`
	WaitReason  string `json:"wait_reason,omitempty" jsonschema:"as in Go's tracebacks"`
	WaitsOn     string `json:"waits_on,omitempty" jsonschema:"the channels or the lock"`
	ThreadID    int    `json:"thread_id,omitempty"`
	Selected    bool   `json:"selected,omitempty"`
	view.Site
	CreatedBy int              `json:"created_by,omitempty" jsonschema:"the goroutine_id that started it"`
	CreatedAt *view.Place      `json:"created_at,omitempty" jsonschema:"its go statement"`
	Stack     []GoroutineFrame `json:"stack" jsonschema:"a few frames, from its place outwards; goroutine_select and backtrace give all"`
}

// Goroutines is a page of the process's goroutines.
type Goroutines struct {
	Goroutines []Goroutine `json:"goroutines"`
	Total      int         `json:"total"`
	System     int         `json:"system,omitempty" jsonschema:"how many of the runtime's own were left out"`
	view.More
}

// GoroutineOf describes a goroutine of a target.
func GoroutineOf(g replay.Goroutine, target replay.Target, sources *source.Finder) Goroutine {
	user := g.User()
	entry := Goroutine{
		GoroutineID: g.ID, State: g.State, WaitReason: g.Reason, WaitsOn: view.Shorten(strings.Join(g.Objects, ", "), 200),
		ThreadID: target.ThreadNumber(g.Tid), Site: sources.Site(user.Place()), CreatedBy: g.Parent, Stack: []GoroutineFrame{},
	}
	if g.Created != nil {
		entry.CreatedAt = new(g.Created.Place())
	}
	for _, frame := range g.Frames {
		if frame.Level >= user.Level && len(entry.Stack) < goroutineFrames && frame.Function != "runtime.goexit" {
			entry.Stack = append(entry.Stack, GoroutineFrame{frame.Level, frame.Place()})
		}
	}
	return entry
}

// ListGoroutines returns the goroutines that exist at the session's moment.
func (m *Manager) ListGoroutines(ctx context.Context, request GoroutinesRequest) (Goroutines, error) {
	first, err := request.Offset()
	if err != nil {
		return Goroutines{}, err
	}
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (Goroutines, error) {
		census, err := l.r.Goroutines(ctx, first, goroutinesPerPage, request.System)
		var all []Goroutine
		for _, g := range census.Goroutines {
			entry := GoroutineOf(g, l.r.Target, l.finder())
			entry.Selected = g.ID == l.Selection.Goroutine || (l.Selection.Goroutine == 0 && g.Tid == l.Selection.Tid)
			all = append(all, entry)
		}
		list := Goroutines{Goroutines: view.Fit(all, view.Budget), Total: census.Total, System: census.System}
		list.More = view.MoreAfter(first+len(list.Goroutines), first+len(list.Goroutines) < census.Total)
		return list, err
	})
}

// GoroutineRequest names a goroutine.
type GoroutineRequest struct {
	Ref
	GoroutineID int `json:"goroutine_id" min:"1" jsonschema:"From goroutines_list."`
}

// SelectedGoroutine confirms a selection.
type SelectedGoroutine struct {
	GoroutineID int       `json:"goroutine_id"`
	Frame       UserFrame `json:"frame" jsonschema:"the frame that is now selected: the innermost of your own code"`
}

// SelectGoroutine chooses the goroutine whose stack and variables are shown.
func (m *Manager) SelectGoroutine(ctx context.Context, request GoroutineRequest) (SelectedGoroutine, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (SelectedGoroutine, error) {
		if _, err := l.choose(ctx, replay.Selection{Tid: l.At.Tid, Goroutine: request.GoroutineID}); err != nil {
			return SelectedGoroutine{}, err
		}
		selection, err := l.r.Selection(ctx) // it knows the goroutine's thread
		if err != nil {
			return SelectedGoroutine{}, err
		}
		frames, err := l.r.ToUser(ctx)
		if err != nil {
			return SelectedGoroutine{}, err
		}
		selection.Level = frames.User().Level
		site, err := l.choose(ctx, selection)
		return SelectedGoroutine{request.GoroutineID, UserFrame{FrameNum: selection.Level, Site: site}}, err
	})
}

// leaveGoroutine readies gdb for a motion, which only a thread can make.
func (l *live) leaveGoroutine(ctx context.Context, verb Verb) error {
	selected := l.Selection.Goroutine
	if selected == 0 {
		return nil
	}
	running, err := l.r.Goroutine(ctx)
	if err != nil {
		return err
	}
	if running != selected && verb != Continue {
		return fault.New(fault.Invalid, "Goroutine %d is not the one that is running, so it cannot step.", selected).
			Then("Set a breakpoint with the condition $goroutine == %d and run to it in either direction, or call thread_select.", selected)
	}
	own, err := l.r.Selected(ctx)
	if err != nil {
		return err
	}
	// On the thread's stack the same frame has another level if the runtime has switched stacks, or none.
	selection := replay.Selection{Tid: l.At.Tid}
	if _, err = l.choose(ctx, selection); err != nil || running != selected {
		return err
	}
	stack, _, err := l.r.Stack(ctx, own.Level, 1, false)
	if err == nil && slices.ContainsFunc(stack, func(f replay.Frame) bool { return f.Address == own.Address }) {
		selection.Level = own.Level
		_, err = l.choose(ctx, selection)
	}
	return err
}
