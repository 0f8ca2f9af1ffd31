package calls

import (
	"context"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/routine"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
)

// shown is how to get the values of a hit at one site.
type shown struct{ args, print []analysis.Shortcut }

// Where a function with no debug info has its first arguments.
var registerArguments = []analysis.Shortcut{
	analysis.RegisterShortcut("$rdi", rsp.RDI), analysis.RegisterShortcut("$rsi", rsp.RSI), analysis.RegisterShortcut("$rdx", rsp.RDX),
}

// describer makes rows in one replay.
type describer struct {
	callsTerms
	*routine.Loader
	isGo bool
}

func (l *lister) Describe(ctx context.Context, marks []mark, index int, add func(Hit) bool) (err error) {
	for len(marks) > 0 && err == nil {
		era := marks[0].era
		err = l.desk.Drive(ctx, l.eras[era].target, func(r *analysis.Probe) (err error) {
			d := describer{callsTerms: l.callsTerms, Loader: routine.NewLoader(r)}
			for d.isGo, err = r.IsGo(ctx); err == nil && len(marks) > 0 && marks[0].era == era; marks = marks[1:] {
				index++
				hit := Hit{Number: index}
				if err = d.describe(marks[0], &hit); err == nil && !add(hit) {
					marks = marks[:1]
				}
			}
			return err
		})
	}
	return err
}

func (d *describer) describe(m mark, hit *Hit) error {
	here, err := visit(d.Probe, m)
	if err != nil {
		return err
	}
	s := m.site
	hit.Place, hit.Inlined = replay.Frame{Function: s.Function, File: s.File, Line: s.Line}.Place(), s.Inlined
	at := here.Moment
	if s.Covered {
		if at.Hidden, err = d.HiddenAt(d.Ctx, at.PC, s.Function); err != nil {
			return err
		}
	}
	hit.ThreadID, hit.Moment = d.Target.ThreadNumber(at.Tid), at.String()
	if err = d.addValues(s, here, hit); err == nil && d.isGo {
		hit.GoroutineID, err = d.Goroutine(d.Ctx)
	}
	if err == nil && d.callsTerms.Caller {
		err = d.addCaller(s, hit)
	}
	if err != nil || !d.ReturnValues {
		return err
	} else if s.Inlined {
		hit.ReturnValue = "<inlined, so there is no return to observe>"
		return nil
	}
	return d.addEnding(here, hit)
}

func (d *describer) addValues(s *site, here replay.Position, hit *Hit) (err error) {
	if s.shown == nil {
		if s.shown, err = d.howToShow(s, here); err != nil {
			return err
		}
	}
	if hit.Args, err = d.Values(s.shown.args, here); err == nil {
		hit.Print, err = d.Values(s.shown.print, here)
	}
	return err
}

func (d *describer) howToShow(s *site, here replay.Position) (how *shown, err error) {
	compile := d.Compile
	if s.Covered { // gdb would compile names as those of the innermost function
		compile = func(_ replay.Position, arguments bool, expressions ...string) (plain []analysis.Shortcut, err error) {
			described, err := d.Shortcuts(d.Ctx, arguments, expressions)
			for _, each := range described {
				plain = append(plain, analysis.Shortcut{Shortcut: each})
			}
			return plain, err
		}
	}
	if how = (&shown{}); s.File == "" {
		how.args = registerArguments
	} else if s.Depth >= 0 {
		how.args, err = compile(here, true)
	}
	if err == nil && len(d.Print) > 0 {
		how.print, err = compile(here, false, d.Print...)
	}
	if err != nil {
		return nil, err
	}
	return how, nil
}

func (d *describer) addCaller(s *site, hit *Hit) error {
	if s.Depth < 0 {
		return nil
	}
	frame, err := d.Scripts.Caller(d.Ctx)
	if frame != nil {
		if frame.Function == "" {
			frame.Function = frame.Library
		}
		hit.Caller = new(frame.Place())
	}
	return err
}

// addEnding follows the call from here to its end.
func (d *describer) addEnding(here replay.Position, hit *Hit) error {
	running, err := d.Scripts.CallAt(d.Ctx, 0, false)
	if err != nil || running.Return == 0 {
		return err
	}
	call, err := d.callOf(running)
	if err != nil {
		return err
	}
	end, err := call.Follow(d, here.Moment, nil, true, nil)
	if err == nil {
		*end, err = d.Settle(*end)
	}
	if err != nil {
		return err
	}
	switch end.How {
	case routine.Unfinished:
		hit.ReturnValue = "<never returned>"
	case routine.Returned:
		hit.ReturnValue, err = d.result(running, here)
	default:
		unwinder := "a panic"
		if !strings.HasSuffix(running.File, ".rs") {
			unwinder, err = d.Unwinder(call)
		}
		hit.ReturnValue, hit.Threw = "<left by "+unwinder+">", true
	}
	return err
}

// callOf reads the function's code only for Go, which has no other way to tell the end of a call.
func (d *describer) callOf(running replay.Call) (call routine.Call, err error) {
	if d.isGo {
		stack, err := d.Running(0, 1)
		if err != nil || stack.Len() == 0 {
			return routine.Call{Slot: running.Base - 8}, err
		}
		frame, err := stack.Frame(0)
		return frame.Call, err
	}
	if call.Slot = running.Base - 8; len(d.Target.Process.Threads) > 1 {
		call.Top, err = d.RegisterValue("$fs_base")
	}
	return call, err
}

// result steps over a call's return.
func (d *describer) result(running replay.Call, start replay.Position) (string, error) {
	if _, err := d.Step(replay.Forward, nil); err != nil {
		return "", err
	}
	text, err := d.ReturnValue(d.Ctx, running.Entry, start.Regs[rsp.RDI])
	return view.Shorten(text, analysis.MaxHitValue), err
}
