package session

import (
	"context"
	"time"

	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// focusPatience is how long a note or a checkpoint waits for a replay, only to name its line.
const focusPatience = 5 * time.Second

// Site is the line of a stop, in the user's own code if there is any.
func (s Stop) Site() view.Site {
	if s.UserFrame != nil {
		return s.UserFrame.Site
	}
	return view.Site{Place: s.Location.Place, Source: s.Source, SourceWarning: s.SourceWarning}
}

// storedFocus returns what a session had selected, and whether that is known down to the line.
func (m *Manager) storedFocus(s *Session) (focus view.Focus, whole bool) {
	chosen, stop := s.Selection, s.Stop
	if chosen.Goroutine != 0 {
		return view.Focus{ThreadID: stop.ThreadID, GoroutineID: chosen.Goroutine, FrameNum: chosen.Level}, false
	}
	if chosen.Tid == 0 || chosen.Tid == s.At.Tid {
		if chosen.Level == 0 || (stop.UserFrame != nil && chosen.Level == stop.UserFrame.FrameNum) {
			return view.Focus{Site: stop.Site()}, true
		}
		return view.Focus{ThreadID: stop.ThreadID, FrameNum: chosen.Level}, false
	}
	trace, err := m.Trace(s)
	if err != nil {
		return focus, false
	}
	target, err := replay.TargetOf(trace, s.At)
	if err != nil {
		return focus, false
	}
	return view.Focus{ThreadID: target.ThreadNumber(chosen.Tid), FrameNum: chosen.Level}, false
}

// Focus returns the thread, frame and line that a session has selected. The line is left out if no replay can tell it soon.
func (m *Manager) Focus(ctx context.Context, s *Session) view.Focus {
	focus, whole := m.storedFocus(s)
	if whole {
		return focus
	}
	ctx, cancel := context.WithTimeout(ctx, focusPatience)
	defer cancel()
	focus.Site, _ = with(ctx, m, Ref{s.Row.ID}, func(ctx context.Context, l *live) (view.Site, error) {
		if l.At != s.At || l.Selection != s.Selection { // a call that came between has moved it
			return view.Site{}, nil
		}
		return l.choose(ctx, l.Selection)
	})
	return focus
}

// focusInTurn is Focus for a call that has the session's turn.
func (m *Manager) focusInTurn(ctx context.Context, s *Session) view.Focus {
	focus, whole := m.storedFocus(s)
	if whole {
		return focus
	}
	ctx, cancel := context.WithTimeout(ctx, focusPatience)
	defer cancel()
	focus.Site, _, _ = attempt(ctx, m, s, func(ctx context.Context, l *live) (view.Site, error) {
		if err := l.resume(ctx); err != nil {
			return view.Site{}, err
		}
		return l.choose(ctx, l.Selection)
	})
	return focus
}
