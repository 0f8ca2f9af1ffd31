// Package answers stores, pages and cancels the answers to queries. A trace never changes, so none is worked out twice.
package answers

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// keptListings is how many long answers stay in memory.
const keptListings = 16

// Keeper stores answers. It is safe for concurrent use.
type Keeper struct {
	store   *store.Store
	traces  *traces.Library
	sources *source.Finder

	mu       sync.Mutex
	listings *simplelru.LRU[question, anyListing]
	working  map[*context.CancelCauseFunc]string // the ids of the traces that answers are being worked out for
}

// NewKeeper returns a keeper.
func NewKeeper(db *store.Store, library *traces.Library, sources *source.Finder) *Keeper {
	listings, _ := simplelru.NewLRU[question, anyListing](keptListings, nil) // only a size under 1 fails
	return &Keeper{store: db, traces: library, sources: sources, listings: listings, working: map[*context.CancelCauseFunc]string{}}
}

// question is the key of a stored answer.
type question struct {
	traceID string
	text    string
}

// answerFormat is part of every key. Raise it when answers improve or change shape, and old ones are worked out again.
const answerFormat = "6"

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

// begin returns a context that ends if a trace is deleted.
func (s *Keeper) begin(ctx context.Context, traceID string) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working[&cancel] = traceID
	return ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.working, &cancel)
		cancel(nil)
	}
}

// save stores an answer, unless its work was cut short. The lock keeps it from following Forget.
func (s *Keeper) save(ctx context.Context, q question, encoded []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the caller still has the answer
	}
	return s.store.ExtendAnswer(context.WithoutCancel(ctx), q.traceID, q.text, string(encoded), true, 0, nil)
}

// errDeleted ends the work on a trace that is deleted.
var errDeleted = fault.New(fault.Conflict, "The trace was deleted before the call had a result.")

// Forget stops the searches of a trace, and then deletes its answers.
func (s *Keeper) Forget(ctx context.Context, traceID string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for cancel, id := range s.working {
		if id == traceID {
			(*cancel)(errDeleted)
		}
	}
	for _, q := range s.listings.Keys() {
		if q.traceID == traceID {
			s.listings.Remove(q)
		}
	}
	return s.store.DeleteAnswers(ctx, traceID)
}

// Close stops all searches.
func (s *Keeper) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for cancel := range s.working {
		(*cancel)(context.Canceled)
	}
}
