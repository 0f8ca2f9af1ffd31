// Package query answers questions about a whole recording. Each is worked out in a package of app/internal/analysis.
package query

import (
	"context"
	"sync"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/diagnose"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/store"
)

// Service runs queries. It is safe for concurrent use.
type Service struct {
	desk *analysis.Desk

	lifetime  context.Context
	end       context.CancelFunc
	preparing sync.WaitGroup
}

// New returns a service.
func New(db *store.Store, library *traces.Library, pool *replay.Pool, sessions *session.Manager, sources *source.Finder) *Service {
	s := &Service{desk: analysis.New(db, library, pool, sessions, sources)}
	s.lifetime, s.end = context.WithCancel(context.Background())
	return s
}

// Close stops the searches that are running.
func (s *Service) Close() {
	s.end()
	s.preparing.Wait()
	s.desk.Answers.Close()
}

// Prepare starts the background pass over a new trace, and returns at once.
func (s *Service) Prepare(name string) {
	s.preparing.Go(safely.Func(func() {
		if trace, err := s.desk.Traces.Find(name); err == nil && name != "" {
			_ = diagnose.Prepare(s.lifetime, s.desk, trace) // the first question meets the same error
		}
	}))
}

// Forget stops the queries of a trace, and deletes its stored answers.
func (s *Service) Forget(ctx context.Context, traceID string) error {
	return s.desk.Answers.Forget(ctx, traceID)
}

// What the queries have in common.
type (
	ExpressionRequest = analysis.ExpressionRequest
	When              = analysis.When
	StackFrame        = analysis.StackFrame
	Scene             = analysis.Scene
	Progress          = answers.Progress
)

// Scene returns what can be seen at a moment of a session's trace. It needs the trace only the first time.
func (s *Service) Scene(ctx context.Context, sessionID, at string) (Scene, error) {
	return s.desk.SceneAt(ctx, sessionID, at)
}
