package answers

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/store"
)

// remembered is a stored answer. A trace never changes, but the source files that it has no copy of do.
type remembered[T any] struct {
	Answer   T
	Reliance source.Reliance `json:",omitempty"`
}

// Recall returns a stored answer, or works it out and stores it. One that was made from a missing
// or doubtful source file lasts only while that file stays as it was.
func Recall[T any](ctx context.Context, s *Keeper, q question, work func() (T, error)) (T, error) {
	return RecallIf(ctx, s, q, work, func(T) bool { return true })
}

// RecallIf is Recall that stores only an answer that is whole.
func RecallIf[T any](ctx context.Context, s *Keeper, q question, work func() (T, error), isWhole func(T) bool) (T, error) {
	ctx, end := s.begin(ctx, q.traceID)
	defer end()
	return recall(ctx, s, q, work, isWhole)
}

func recall[T any](ctx context.Context, s *Keeper, q question, work func() (T, error), isWhole func(T) bool) (T, error) {
	var known remembered[T]
	stored, err := s.store.Answer(ctx, q.traceID, q.text)
	if err == nil {
		err = json.Unmarshal([]byte(stored.Summary), &known)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return known.Answer, err
	}
	sources := s.sources.For(s.traces.Opened(q.traceID))
	if err != nil || !sources.Holds(known.Reliance) {
		known, err = workOut(ctx, s, q, work, isWhole)
	}
	source.Recheck(sources, &known.Answer)
	return known.Answer, err
}

// workOut does not store an answer that an interrupt cut short.
func workOut[T any](ctx context.Context, s *Keeper, q question, work func() (T, error), isWhole func(T) bool) (known remembered[T], err error) {
	known.Reliance = s.sources.Watch(q.traceID, func() { known.Answer, err = work() })
	if errors.Is(context.Cause(ctx), errDeleted) {
		return known, errDeleted
	} else if err != nil || !isWhole(known.Answer) {
		return known, err
	}
	encoded, err := json.Marshal(known)
	if err != nil {
		return known, err
	}
	return known, s.save(ctx, q, encoded)
}
