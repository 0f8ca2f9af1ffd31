// Package inspect lets a person look around at any moment of a session's trace. The session stays where it is, and may be closed.
package inspect

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/gdb"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const (
	framesPerPage = 100
	maxLocals     = 500
	maxGoroutines = 100
	partsPerPage  = 50
	maxValue      = 400
	pythonBudget  = 8000
)

// standpoint finds a viewpoint in its session's trace. With no frame chosen, its level is 0.
func standpoint(ctx context.Context, s *analysis.Desk, v Viewpoint) (p analysis.Standpoint, err error) {
	stored, err := s.Sessions.Load(ctx, session.Ref{SessionID: v.SessionID})
	if err != nil {
		return p, err
	}
	p.SessionID = stored.Row.ID
	if p.At, err = moment.Parse(v.Moment); err != nil {
		return p, err
	}
	if p.Trace, err = s.Sessions.Trace(stored); err != nil {
		return p, err
	}
	if p.Target, err = replay.TargetOf(p.Trace, p.At); err != nil {
		return p, err
	}
	if p.Selection, err = analysis.StackAt(p.Target, p.At, v.ThreadID, v.GoroutineID); v.FrameNum != nil {
		p.Selection.Level = *v.FrameNum
	}
	return p, err
}

// Look returns what can be seen from a viewpoint. It is stored with no source text, so it does not depend on any file.
func Look(ctx context.Context, s *analysis.Desk, v Viewpoint) (sight Sight, err error) {
	p, err := standpoint(ctx, s, v)
	if err != nil {
		return sight, err
	}
	terms := p.Terms("", 0)
	if v.FrameNum == nil {
		terms.Selection.Level = -1
	}
	sight.Frame, err = answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "frame", terms), func() (frame Frame, err error) {
		err = s.DriveFrom(ctx, p, func(r *analysis.Probe) (err error) {
			frame, err = frameOf(r, p.Selection, v.FrameNum == nil)
			return err
		})
		return frame, err
	})
	if err != nil {
		return sight, err
	}
	p.Selection = replay.Selection{Tid: p.At.Tid}
	sight.Tasks, err = answers.Recall(ctx, s.Answers, answers.Ask(p.Trace.ID, "tasks", p.At.String()), func() (tasks Tasks, err error) {
		if len(p.Target.Process.Threads) == 1 {
			return tasks, nil
		}
		err = s.DriveFrom(ctx, p, func(r *analysis.Probe) (err error) {
			tasks, err = tasksOf(r)
			return err
		})
		return tasks, err
	})
	return sight, err
}

// frameOf describes the selected frame, or else the innermost of the user's own on the selected stack.
func frameOf(r *analysis.Probe, selection replay.Selection, own bool) (frame Frame, err error) {
	if own {
		frames, err := r.ToOwnCode()
		if err != nil {
			return frame, err
		}
		selection.Level = frames.User().Level
	}
	chosen, err := r.Select(r.Ctx, selection)
	if err != nil {
		return frame, err
	}
	here, err := r.Here()
	if err != nil {
		return frame, err
	}
	stack, more, err := r.Stack(r.Ctx, selection.Level/framesPerPage*framesPerPage, framesPerPage, false)
	if err != nil {
		return frame, err
	}
	frame = Frame{
		Moment: here.String(), Pid: r.Target.Process.Pid, ThreadID: r.Target.ThreadNumber(selection.Tid), GoroutineID: selection.Goroutine,
		FrameNum: selection.Level, Place: chosen.Place(), User: chosen.User, Program: session.ProgramOf(r.Target, chosen),
		Stack: analysis.StackOf(stack), MoreFrames: more,
	}
	if frame.Locals, frame.MoreLocals, err = localsOf(r); err != nil {
		return frame, err
	}
	frame.PythonStack, err = r.PythonStack(r.Ctx, true, pythonBudget)
	return frame, err
}

func localsOf(r *analysis.Probe) (locals []Value, omitted int, err error) {
	found, err := gdb.Run[struct {
		Variables []struct {
			view.Var
			Opens bool
		}
		Total int
	}](r.Ctx, r.Scripts, "children.variables", map[string]int{"count": maxLocals})
	for _, v := range found.Variables {
		locals = append(locals, Value{Var: view.Brief([]view.Var{v.Var}, maxValue)[0], Expression: v.Name, Opens: v.Opens})
	}
	return locals, found.Total - len(locals), err
}

// Open evaluates an expression and returns a page of its parts, from position first on.
func Open(ctx context.Context, s *analysis.Desk, v Viewpoint, expression string, first int) (opened Opened, err error) {
	if expression, err = session.Line("expression", expression); err != nil {
		return opened, err
	}
	p, err := standpoint(ctx, s, v)
	if err != nil {
		return opened, err
	}
	err = s.DriveFrom(ctx, p, func(r *analysis.Probe) error {
		found, err := r.Open(ctx, expression, first, partsPerPage)
		if err != nil {
			return err
		}
		whole := view.Var{Value: view.Text(found.Value), Type: view.Text(found.Type)}
		if first == 0 && len(found.Children) == 0 { // with no parts to show it, a long string must not stay a glimpse
			whole, err = r.Evaluate(ctx, expression)
		}
		whole.Name = expression
		opened = Opened{Value: Value{view.Brief([]view.Var{whole}, view.Budget)[0], expression, len(found.Children) > 0}, Total: found.Total, More: found.More}
		for _, child := range found.Children {
			part := view.Var{Name: view.Shorten(child.Name, maxValue), Value: child.Value, Type: child.Type, Error: child.Error}
			opened.Parts = append(opened.Parts, Value{view.Brief([]view.Var{part}, maxValue)[0], child.Expression, child.Opens})
		}
		return err
	})
	return opened, err
}

// Step returns where one step by lines leads from a viewpoint.
func Step(ctx context.Context, s *analysis.Desk, v Viewpoint, motion session.Motion) (session.Stop, error) {
	p, err := standpoint(ctx, s, v)
	if err != nil {
		return session.Stop{}, err
	}
	return s.Sessions.StepAside(ctx, p.Trace, p.At, p.Selection, motion)
}
