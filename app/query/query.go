// Package query answers questions about a whole recording. Each is worked out in a package of app/internal/analysis.
package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/store"
)

// Service runs queries. It is safe for concurrent use.
type Service struct{ desk *analysis.Desk }

// New returns a service.
func New(db *store.Store, library *traces.Library, pool *replay.Pool, sessions *session.Manager, sources *source.Finder) *Service {
	return &Service{analysis.New(db, library, pool, sessions, sources)}
}

// Close stops the scans that are running ahead, and waits for them.
func (s *Service) Close() { s.desk.Answers.Close() }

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
