// Package analysis is what the analyses in its subfolders share: where a question is asked from, and a replay to ask it of.
//
// An analysis runs on a gdb and a cursor of its own, so the session stays where it was.
package analysis

import (
	"context"
	"strings"

	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// Desk is what an analysis works with. It is safe for concurrent use.
type Desk struct {
	Store    *store.Store
	Traces   *traces.Library
	pool     *replay.Pool
	Sessions *session.Manager
	Sources  *source.Finder

	Answers *answers.Keeper
}

// New returns a desk.
func New(db *store.Store, library *traces.Library, pool *replay.Pool, sessions *session.Manager, sources *source.Finder) *Desk {
	return &Desk{Store: db, Traces: library, pool: pool, Sessions: sessions, Sources: sources, Answers: answers.NewKeeper(db, library, sources)}
}

// Standpoint is where a session stands, for the length of one query.
type Standpoint struct {
	SessionID string
	Trace     *traces.Trace
	Target    replay.Target
	At        moment.Moment
	Selection replay.Selection
}

// When lets a question be asked away from where its session is. Every request that reads that position embeds it.
type When struct {
	Moment      string `json:"moment,omitempty" jsonschema:"Ask at this moment, in its thread and by default its newest frame. Default: where the session is."`
	ThreadID    int    `json:"thread_id,omitempty" min:"0" jsonschema:"Ask from this thread's stack instead."`
	GoroutineID int    `json:"goroutine_id,omitempty" min:"0" jsonschema:"Or from this goroutine's."`
}

// ExpressionRequest is a question about an expression.
type ExpressionRequest struct {
	session.Ref
	When
	Expression string `json:"expression" jsonschema:"A variable, member, element or register, as print takes it."`
	FrameNum   *int   `json:"frame_num,omitempty" min:"0" jsonschema:"The frame to evaluate it in. Default: the selected one."`
	view.Page
}

// terms identifies a question about an expression at a standpoint.
type terms struct {
	At         string
	Selection  replay.Selection
	Expression string
	Option     int
}

func (p Standpoint) Terms(expression string, option int) terms {
	return terms{p.At.String(), p.Selection, expression, option}
}

// FromSession runs a query from where a session stands, or from a moment of its trace. interrupt on that session cancels it.
func FromSession[T any](ctx context.Context, s *Desk, ref session.Ref, when When, frame *int, work func(context.Context, Standpoint) (T, error)) (result T, err error) {
	ctx, done := s.Sessions.Track(ctx, ref)
	defer done()
	load := s.Sessions.LoadOpen
	if strings.TrimSpace(when.Moment) != "" { // a conclusion is mostly checked after its session is closed
		load = s.Sessions.Load
	}
	stored, err := load(ctx, ref)
	if err != nil {
		return result, err
	}
	p := Standpoint{SessionID: stored.Row.ID, At: stored.At, Selection: stored.Selection}
	if strings.TrimSpace(when.Moment) != "" {
		if p.At, err = moment.Parse(when.Moment); err != nil {
			return result, err
		}
		p.Selection = replay.Selection{Tid: p.At.Tid}
	}
	if p.Trace, err = s.Sessions.Trace(stored); err != nil {
		return result, err
	}
	if p.Target, err = replay.TargetOf(p.Trace, p.At); err != nil {
		return result, err
	}
	if when.ThreadID != 0 || when.GoroutineID != 0 {
		if p.Selection, err = StackAt(p.Target, p.At, when.ThreadID, when.GoroutineID); err != nil {
			return result, err
		}
	}
	if frame != nil {
		p.Selection.Level = *frame
	}
	// An analysis sees every inlined frame, wherever it goes.
	if p.Selection.Tid == p.At.Tid && p.Selection.Goroutine == 0 {
		p.Selection.Level += p.At.Hidden
	}
	p.At.Hidden = 0
	result, err = work(ctx, p)
	return result, session.Cause(ctx, err)
}

// Prepare starts the background pass over a target.
func (s *Desk) Prepare(target replay.Target) { s.pool.Prepare(target) }

// Drive runs work on a spare replay of the target, wherever that is.
func (s *Desk) Drive(ctx context.Context, target replay.Target, work func(*Probe) error) error {
	lease, err := s.pool.Acquire(ctx, "", target)
	if err != nil {
		return err
	}
	defer lease.Release()
	return lease.Drive(ctx, func() error {
		return work(&Probe{Replay: lease.Replay, Ctx: ctx, Sources: s.Sources.For(target.Trace)})
	})
}

// DriveFrom is drive, starting at the standpoint.
func (s *Desk) DriveFrom(ctx context.Context, p Standpoint, work func(*Probe) error) error {
	return s.Drive(ctx, p.Target, func(r *Probe) error {
		if err := r.Seek(p.At); err != nil {
			return err
		}
		if err := r.ShowInlined(ctx, p.At.Hidden); err != nil {
			return err
		}
		if _, err := r.Select(ctx, p.Selection); err != nil {
			return err
		}
		return work(r)
	})
}
