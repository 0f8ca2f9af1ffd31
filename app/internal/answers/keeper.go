// Package answers stores, pages and cancels the answers to queries. A trace never changes, so none is worked out twice.
package answers

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// Keeper stores answers, and runs the scans that make long ones. It is safe for concurrent use.
type Keeper struct {
	store    *store.Store
	traces   *traces.Library
	sessions *session.Manager
	sources  *source.Finder

	mu      sync.Mutex
	scans   map[question]*Scan
	running sync.WaitGroup
}

// NewKeeper returns a keeper.
func NewKeeper(db *store.Store, library *traces.Library, sessions *session.Manager, sources *source.Finder) *Keeper {
	return &Keeper{store: db, traces: library, sessions: sessions, sources: sources, scans: map[question]*Scan{}}
}

// question is the key of a stored answer.
type question struct {
	traceID string
	text    string
}

// answerFormat is part of every key. Raise it when answers improve or change shape, and old ones are worked out again.
const answerFormat = "3"

func Ask[Terms any](traceID, tool string, terms Terms) question {
	encoded, _ := json.Marshal(terms) // only strings and numbers
	return question{traceID, answerFormat + " " + tool + " " + string(encoded)}
}

// Keep files the first page of an answer with the session, for its report.
func Keep[T any](ctx context.Context, s *Keeper, sessionID, tool, subject string, page view.Page, answer T) error {
	encoded, err := view.Marshal(answer)
	if err != nil || page.Cursor != "" {
		return err
	}
	return s.store.AddEvidence(context.WithoutCancel(ctx), sessionID, store.Evidence{Tool: tool, Subject: subject, Body: string(encoded)})
}

// Close stops the scans that are running ahead, and waits for them.
func (s *Keeper) Close() {
	s.mu.Lock()
	for _, running := range s.scans {
		running.cancel(context.Canceled)
	}
	s.mu.Unlock()
	s.running.Wait()
}

// YieldOf returns how to pause the scan that ctx belongs to, or nil.
func YieldOf(ctx context.Context) func() {
	yield, _ := ctx.Value(yieldKey{}).(func())
	return yield
}
