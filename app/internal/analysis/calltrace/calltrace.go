// Package calltrace shows the course of one call.
package calltrace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const maxWatched = 10

// TraceRequest asks for the course of a call.
type TraceRequest struct {
	session.Ref
	analysis.When
	FrameNum *int `json:"frame_num,omitempty" min:"0" jsonschema:"The frame whose call to show. Default: the selected one."`
	// Watch is a pointer so that requests stay comparable.
	Watch *[]string `json:"watch,omitempty" jsonschema:"Up to 10 expressions, each shown at the start and whenever its value changes."`
	view.Page
}

// Trace shows a frame's call from entry to return.
func Trace(ctx context.Context, s *analysis.Desk, request TraceRequest) (CallTrace, error) {
	watch, err := expressionsOf(*cmp.Or(request.Watch, new([]string)))
	if err != nil {
		return CallTrace{}, err
	}
	return analysis.FromSession(ctx, s, request.Ref, request.When, request.FrameNum, func(ctx context.Context, p analysis.Standpoint) (CallTrace, error) {
		terms := p.Terms(strings.Join(append([]string{"watching"}, watch...), "\n"), 0)
		trace, err := answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "call_trace", terms), func() (CallTrace, error) {
			t := &tracer{watch: watch}
			err := s.DriveFrom(ctx, p, func(r *analysis.Probe) error {
				t.Loader = routine.NewLoader(r)
				return t.trace(p.Selection.Level)
			})
			if err != nil && ctx.Err() != nil && len(t.Steps) > 0 {
				t.Ending, err = "The query was interrupted here.", nil
			}
			return t.CallTrace, err
		})
		if err != nil {
			return trace, err
		}
		heading, _ := view.Marshal(CallTrace{Args: trace.Args, Watching: trace.Watching}) // only strings
		if trace.Steps, trace.More, err = analysis.PageBeside(trace.Steps, request.Page, string(heading)); err != nil {
			return trace, err
		}
		return trace, answers.Keep(ctx, s.Answers, p.SessionID, "call_trace", trace.Place.String(), request.Page, trace)
	})
}

func expressionsOf(typed []string) ([]string, error) {
	if len(typed) > maxWatched {
		return nil, fault.New(fault.Limit, "watch has %d expressions, and takes at most %d.", len(typed), maxWatched)
	}
	expressions := []string{}
	for _, text := range typed {
		expression, err := session.Line("expression to watch", text)
		if err != nil {
			return nil, err
		}
		expressions = append(expressions, expression)
	}
	return expressions, nil
}

// tracer finds a call's steps, and then goes to each for its values.
type tracer struct {
	*routine.Loader
	CallTrace
	call  routine.Call
	watch []string
	looks
}

func (t *tracer) trace(level int) error {
	frame, err := t.OwnCallAt(level)
	if err != nil {
		return err
	}
	t.call, t.Steps = frame.Call, []TraceStep{}
	t.Place = frame.Heading()
	start, whole, err := t.GoToStart(frame)
	if err != nil {
		return err
	}
	regs, err := t.Registers()
	if err != nil {
		return err
	}
	c := newCourse(t.call, !whole)
	end, err := t.Walk(t.call, routine.Span{From: start}, c.sites, c)
	if err != nil {
		return err
	}
	steps := c.finish()
	if len(steps) == 0 { // as when its frame overflowed the stack
		steps = []step{{run: run{stretch: stretch{at: start, row: t.call.RowAt(start.PC)}}}}
	}
	if err := t.describe(steps); err != nil {
		return err
	}
	if err = t.conclude(end, steps[len(steps)-1], regs[rsp.RDI]); !whole {
		t.Ending += " The call began before this process was forked, and its earlier lines are not shown."
	}
	return err
}

// conclude says how the call ended, and what its last line changed.
func (t *tracer) conclude(found *routine.End, last step, firstArgument uint64) error {
	if found == nil {
		t.Ending = fmt.Sprintf("The call goes on, but only its first %d steps are shown.", maxSteps)
		return nil
	}
	end, err := t.Settle(*found)
	if err != nil {
		return err
	}
	switch end.How {
	case routine.Unfinished:
		return t.concludeUnfinished(last)
	case routine.Returned:
		t.Returned, t.Ending = true, "It returned."
		t.ReturnValue, err = t.Result(t.call.Entry.Start(), firstArgument)
	default:
		var unwinder string
		unwinder, err = t.Unwinder(t.call)
		t.Ending = fmt.Sprintf("It did not return: %s left it during the last line shown.", unwinder)
	}
	if err != nil {
		return err
	}
	_, err = t.look(over, stretch{}, nil)
	return err
}

// concludeUnfinished looks for the frame at the end, because after a crash its variables show the state that led there.
func (t *tracer) concludeUnfinished(last step) error {
	if _, err := t.Run(replay.Forward, nil); err != nil {
		return err
	}
	t.Ending = fmt.Sprintf("It did not return, and ran nothing after the lines shown. In the end, %s.", t.Fate())
	tid := last.at.Tid
	threads, err := t.Threads(t.Ctx)
	if err != nil || !slices.ContainsFunc(threads, func(thread replay.Thread) bool { return thread.Tid == tid }) {
		return err
	}
	if _, err := t.Select(t.Ctx, replay.Selection{Tid: tid}); err != nil {
		return err
	}
	level, err := t.OwnerOf(t.Ctx, t.call.Slot)
	if err != nil || level < 0 {
		return err
	}
	frame, err := t.Select(t.Ctx, replay.Selection{Tid: tid, Level: level})
	if err != nil || (t.call.BlockAt(frame.Address) == nil && t.call.BlockAt(frame.Address-1) == nil) {
		return err
	}
	t.Ending = fmt.Sprintf("It did not return. During the last line shown, %s.", t.Fate())
	_, err = t.look(level, stretch{}, nil)
	return err
}
