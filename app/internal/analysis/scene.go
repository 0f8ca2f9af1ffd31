package analysis

import (
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

const (
	sceneFrames = 12 // from the user's own outwards
	// Of the library frames inside that, this many at each end are shown.
	libraryFrames = 3
	localsBudget  = 4000
	stackBudget   = 4000
	pythonBudget  = 2500
	listingLine   = 200
)

// SceneAt returns what can be seen at a moment of a session's trace. It needs the trace only the first time.
func (s *Desk) SceneAt(ctx context.Context, sessionID, at string) (Scene, error) {
	m, err := moment.Parse(at)
	if err != nil {
		return Scene{}, err
	}
	stored, err := s.Sessions.Load(ctx, session.Ref{SessionID: sessionID})
	if err != nil {
		return Scene{}, err
	}
	trace, gone := s.Sessions.Trace(stored)
	return answers.Recall(ctx, s.Answers, answers.Ask(stored.Row.TraceID, "scene", m.String()), func() (scene Scene, err error) {
		p := Standpoint{Trace: trace, At: m, Selection: replay.Selection{Tid: m.Tid}}
		if gone != nil {
			return scene, gone
		}
		if p.Target, err = replay.TargetOf(p.Trace, m); err != nil {
			return scene, err
		}
		err = s.DriveFrom(ctx, p, func(r *Probe) (err error) {
			scene, _, err = r.SceneOf(m.Tid, 20)
			return err
		})
		return scene, err
	})
}

// StackAt selects the newest frame of a goroutine, or else of a thread, or else of the moment's own thread.
func StackAt(target replay.Target, at moment.Moment, threadID, goroutineID int) (replay.Selection, error) {
	selection, threads := replay.Selection{Tid: at.Tid, Goroutine: goroutineID}, target.Process.Threads
	if threadID < 0 || threadID > len(threads) {
		return selection, fault.New(fault.NotFound, "Thread %d does not exist: the process had %d in all.", threadID, len(threads))
	} else if threadID > 0 && goroutineID == 0 {
		selection.Tid = threads[threadID-1].Tid
	}
	return selection, nil
}

// SceneOf describes a thread here, with so many lines of source on each side. It leaves the user's frame selected.
func (r *Probe) SceneOf(tid, margin int) (scene Scene, frames replay.Frames, err error) {
	if _, err = r.Select(r.Ctx, replay.Selection{Tid: tid, Goroutine: r.Task}); err != nil {
		return scene, nil, err
	}
	if scene.Site, _, frames, err = r.Where(); err != nil {
		return scene, nil, err
	}
	user := frames.User()
	stack, _, err := r.Stack(r.Ctx, 0, user.Level+sceneFrames, false)
	if err != nil {
		return scene, nil, err
	}
	if user.Level > 2*libraryFrames {
		stack = slices.Delete(stack, libraryFrames, user.Level-libraryFrames)
	}
	if _, err = r.Select(r.Ctx, replay.Selection{Tid: tid, Level: user.Level, Goroutine: r.Task}); err != nil {
		return scene, nil, err
	}
	locals, err := r.Variables(r.Ctx, false)
	if err != nil {
		return scene, nil, err
	}
	if scene.PythonStack, err = r.PythonStack(r.Ctx, true, pythonBudget); err != nil {
		return scene, nil, err
	}
	here, err := r.Here()
	scene.Moment, scene.Pid, scene.ThreadID, scene.FrameNum = here.String(), r.Target.Process.Pid, r.Target.ThreadNumber(tid), user.Level
	scene.Stack, scene.Locals = view.Fit(StackOf(stack), stackBudget), view.Fit(view.Brief(locals, 400), localsBudget)
	if file, missing := r.Sources.FindIn(scene.Place, session.ProgramOf(r.Target, user)); missing != nil {
		scene.Missing = missing.Error()
	} else {
		scene.Listing = file.Around(user.Line, margin, margin)
		for i, line := range scene.Listing {
			scene.Listing[i].Content = view.Shorten(line.Content, listingLine)
		}
	}
	return scene, frames, err
}
