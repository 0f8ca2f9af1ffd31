package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/google/go-dap"

	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/internal/handover"
)

const closeTime = 10 * time.Second

// Attachment is a session that was opened for the editor, and the ways to the service.
type Attachment struct {
	Start     handover.Start // where the editor is to begin. The session may not be there yet.
	Folder    string         // the editor's copy of the sources
	Dashboard string
	// Call runs a tool to its end. Source is handover's route of that name.
	Call   func(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error)
	Source func(ctx context.Context, file string, alike bool) (handover.Source, error)
}

// Attacher opens the session that a launch configuration asks for.
type Attacher func(ctx context.Context, configuration json.RawMessage) (Attachment, error)

// adapter is one editor's state. Requests are answered one at a time.
type adapter struct {
	Attachment
	*editor
	open          Attacher
	afterResponse func()
	lineOffset    int // from the editor's numbers to ours
	firstColumn   int

	stop     session.Stop
	selected frame // in the service; zero if unknown
	focus    frame // the one that the editor should show first
	frames   handles[frame]
	values   handles[value]

	sources
	points  map[string]map[string]dap.Breakpoint // by group, and then by what was asked for
	watches handles[watch]
	pausing chan struct{}
}

func newAdapter(out io.Writer, open Attacher) *adapter {
	return &adapter{
		editor: &editor{out: out}, open: open, sources: sources{shown: map[string]dap.Source{}},
		points: map[string]map[string]dap.Breakpoint{}, pausing: make(chan struct{}, 1),
	}
}

var handlers = map[string]handler{
	"initialize": handle((*adapter).initialize), "launch": handle((*adapter).attach), "attach": handle((*adapter).attach),
	"configurationDone": handle((*adapter).begin),

	"continue": motion("continue"), "reverseContinue": motion("reverse_continue"),
	"next": motion("next"), "stepBack": motion("reverse_next"), "stepIn": motion("step"), "stepOut": motion("finish"),

	"threads": handle((*adapter).threads), "stackTrace": handle((*adapter).stackTrace), "source": handle((*adapter).source),
	"scopes": handle((*adapter).scopes), "variables": handle((*adapter).variables), "evaluate": handle((*adapter).evaluate),

	"setBreakpoints": handle((*adapter).setBreakpoints), "setFunctionBreakpoints": handle((*adapter).setFunctionBreakpoints),
	"setExceptionBreakpoints": handle((*adapter).setExceptionBreakpoints),
	"dataBreakpointInfo":      handle((*adapter).dataBreakpointInfo), "setDataBreakpoints": handle((*adapter).setDataBreakpoints),
}

// handles number things for the editor. No number is used twice, so one from before a motion is known to be stale.
type handles[T any] struct {
	items []T
	past  int
}

func (h *handles[T]) add(item T) int {
	h.items = append(h.items, item)
	return h.past + len(h.items)
}

func (h *handles[T]) get(id int) (item T, err error) {
	if id <= h.past || id > h.past+len(h.items) {
		return item, errors.New("that is not from this stop")
	}
	return h.items[id-h.past-1], nil
}

func (h *handles[T]) forget() { h.items, h.past = nil, h.past+len(h.items) }

// arguments are those of the tools that the adapter calls.
type arguments struct {
	SessionID    string `json:"session_id"`
	Moment       string `json:"moment,omitempty"`
	ThreadID     int    `json:"thread_id,omitempty"`
	GoroutineID  int    `json:"goroutine_id,omitempty"`
	FrameNum     *int   `json:"frame_num,omitempty"`
	Expression   string `json:"expression,omitempty"`
	Command      string `json:"command,omitempty"`
	Location     string `json:"location,omitempty"`
	Condition    string `json:"condition,omitempty"`
	AccessType   string `json:"access_type,omitempty"`
	Event        string `json:"event,omitempty"`
	BreakpointID int    `json:"breakpoint_id,omitempty"`
	Timeout      int    `json:"timeout,omitempty"`
	Count        int    `json:"count,omitempty"`
	Cursor       string `json:"cursor,omitempty"`
}

func call[Reply any](ctx context.Context, a *adapter, tool string, given arguments) (reply Reply, err error) {
	given.SessionID = a.Start.SessionID
	encoded, err := a.Call(ctx, tool, encode(given))
	if err == nil {
		err = json.Unmarshal(encoded, &reply)
	}
	return reply, err
}

// numbering is whether the editor counts from 1, which it does unless it says not.
type numbering struct{ LinesStartAt1, ColumnsStartAt1 *bool }

func (a *adapter) initialize(_ context.Context, n numbering) (dap.Capabilities, error) {
	if n.LinesStartAt1 != nil && !*n.LinesStartAt1 {
		a.lineOffset = 1
	}
	if n.ColumnsStartAt1 == nil || *n.ColumnsStartAt1 {
		a.firstColumn = 1
	}
	return dap.Capabilities{
		SupportsConfigurationDoneRequest: true, SupportsStepBack: true, SupportsEvaluateForHovers: true, SupportsDelayedStackTraceLoading: true,
		SupportsConditionalBreakpoints: true, SupportsFunctionBreakpoints: true, SupportsDataBreakpoints: true,
		ExceptionBreakpointFilters: []dap.ExceptionBreakpointsFilter{{Filter: "throw", Label: "C++ throw"}, {Filter: "catch", Label: "C++ catch"}},
	}, nil
}

func (a *adapter) attach(ctx context.Context, configuration json.RawMessage) (_ nothing, err error) {
	if a.Call != nil {
		return nothing{}, errors.New("a session is attached already")
	}
	attachment, err := a.open(ctx, configuration)
	if err != nil {
		return nothing{}, err
	}
	a.Attachment = attachment
	if a.stop, err = call[session.Stop](ctx, a, "goto", arguments{Moment: a.Start.Moment}); err != nil {
		return nothing{}, err
	}
	a.focus = frame{thread: a.Start.Thread}
	if a.Start.Goroutine != 0 {
		a.focus.thread = firstGoroutine + a.Start.Goroutine
	}
	if a.Start.Frame != nil {
		a.focus.level = *a.Start.Frame
	} else if a.stop.UserFrame != nil && a.focus.thread == a.stop.ThreadID {
		a.focus.level = a.stop.UserFrame.FrameNum
	}
	if err = a.choose(ctx, a.focus); err == nil {
		a.afterResponse = func() { a.announce("initialized", nil) }
	}
	return nothing{}, err
}

func (a *adapter) begin(context.Context, nothing) (nothing, error) {
	a.afterResponse = func() {
		a.say(a.Start.Failure)
		a.say(consoleHelp)
		a.announce("stopped", encode(dap.StoppedEventBody{Reason: "entry", ThreadId: a.focus.thread, AllThreadsStopped: true}))
	}
	return nothing{}, nil
}

func (a *adapter) close(ctx context.Context) (err error) {
	if a.Call != nil {
		ctx, cancel := context.WithTimeout(ctx, closeTime)
		defer cancel()
		_, err = call[nothing](ctx, a, "session_close", arguments{})
	}
	return err
}
