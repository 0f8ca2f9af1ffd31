// Package query answers questions about a whole recording.
//
// A query runs on a replay of its own, so the session stays where it was. A
// trace never changes, so its answer is stored and never worked out twice.
package query

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// Service runs queries. It is safe for concurrent use.
type Service struct {
	store    *store.Store
	traces   *traces.Library
	pool     *replay.Pool
	sessions *session.Manager
	sources  *source.Finder

	mu      sync.Mutex
	scans   map[question]*scan
	running sync.WaitGroup
}

// New returns a service.
func New(db *store.Store, library *traces.Library, pool *replay.Pool, sessions *session.Manager, sources *source.Finder) *Service {
	return &Service{store: db, traces: library, pool: pool, sessions: sessions, sources: sources, scans: map[question]*scan{}}
}

// question is the key of a stored answer.
type question struct {
	traceID string
	text    string
}

// answerFormat is part of every key. Raise it when answers improve or change shape, and old ones are worked out again.
const answerFormat = "3"

func ask[Terms any](traceID, tool string, terms Terms) question {
	encoded, _ := json.Marshal(terms) // only strings and numbers
	return question{traceID, answerFormat + " " + tool + " " + string(encoded)}
}

// standpoint is where a session stands, for the length of one query.
type standpoint struct {
	sessionID string
	trace     *traces.Trace
	target    replay.Target
	at        moment.Moment
	selection replay.Selection
}

// ExpressionRequest is a question about an expression.
type ExpressionRequest struct {
	session.Ref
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

func (p standpoint) terms(expression string, option int) terms {
	return terms{p.at.String(), p.selection, expression, option}
}

// fromSession runs a query from where a session stands. interrupt on that session cancels it.
func fromSession[T any](ctx context.Context, s *Service, ref session.Ref, frame *int, work func(context.Context, standpoint) (T, error)) (result T, err error) {
	ctx, done := s.sessions.Track(ctx, ref)
	defer done()
	stored, err := s.sessions.LoadOpen(ctx, ref)
	if err != nil {
		return result, err
	}
	p := standpoint{sessionID: stored.Row.ID, at: stored.At, selection: stored.Selection}
	if frame != nil {
		p.selection.Level = *frame
	}
	if p.trace, err = s.sessions.Trace(stored); err != nil {
		return result, err
	}
	if p.target, err = replay.TargetOf(p.trace, p.at); err != nil {
		return result, err
	}
	result, err = work(ctx, p)
	return result, session.Cause(ctx, err)
}

// drive runs work on a spare replay of the target, wherever that is.
func (s *Service) drive(ctx context.Context, target replay.Target, work func(*probe) error) error {
	lease, err := s.pool.Acquire(ctx, "", target)
	if err != nil {
		return err
	}
	defer lease.Release()
	if yield, ok := ctx.Value(yieldKey{}).(func()); ok {
		lease.OnPressure(yield)
	}
	return lease.Drive(ctx, func() error {
		return work(&probe{Replay: lease.Replay, ctx: ctx, sources: s.sources.For(target.Trace)})
	})
}

// driveFrom is drive, starting at the standpoint.
func (s *Service) driveFrom(ctx context.Context, p standpoint, work func(*probe) error) error {
	return s.drive(ctx, p.target, func(r *probe) error {
		if err := r.Seek(p.at); err != nil {
			return err
		}
		if _, err := r.Select(ctx, p.selection); err != nil {
			return err
		}
		return work(r)
	})
}

// keep files the first page of an answer with the session, for its report.
func keep[T any](ctx context.Context, s *Service, sessionID, tool, subject string, page view.Page, answer T) error {
	encoded, err := view.Marshal(answer)
	if err != nil || page.Cursor != "" {
		return err
	}
	return s.store.AddEvidence(context.WithoutCancel(ctx), sessionID, store.Evidence{Tool: tool, Subject: subject, Body: string(encoded)})
}

// Close stops the scans that are running ahead, and waits for them.
func (s *Service) Close() {
	s.mu.Lock()
	for _, running := range s.scans {
		running.cancel(context.Canceled)
	}
	s.mu.Unlock()
	s.running.Wait()
}
