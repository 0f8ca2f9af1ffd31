package answers

import (
	"context"
	"encoding/json"

	"github.com/rrscope/rrscope/app/view"
)

// Scan takes the rows of a list that are as cheap to make as to count.
type Scan struct{ tally *Tally[json.RawMessage] }

// Count returns the number of rows so far. A search that goes on after a stop must pass over as many.
func (s *Scan) Count() int { return s.tally.Count() }

// Add appends a row.
func Add[Row any](s *Scan, row Row, _ string) error {
	encoded, err := json.Marshal(row)
	if err != nil {
		return err
	}
	return s.tally.Add(encoded)
}

// PageRequest asks for rows of a scan.
type PageRequest struct {
	Question question
	view.Page
	Limit int
	Body  func(ctx context.Context, out *Scan) error
}

// PageOf is List for a scan.
func PageOf[Row any](ctx context.Context, k *Keeper, request PageRequest) ([]Row, struct{}, Progress, error) {
	page, err := List(ctx, k, request.Question, PageTerms{Page: request.Page, Limit: request.Limit},
		func() Lister[json.RawMessage, Row, struct{}] { return scanner[Row](request.Body) })
	return page.Rows, page.Heading, page.Progress, err
}

type scanner[Row any] func(ctx context.Context, out *Scan) error

func (s scanner[Row]) Find(ctx context.Context, out *Tally[json.RawMessage]) error {
	return s(ctx, &Scan{out})
}

func (scanner[Row]) Describe(_ context.Context, marks []json.RawMessage, _ int, add func(Row) bool) error {
	for _, mark := range marks {
		var row Row
		if err := json.Unmarshal(mark, &row); err != nil || !add(row) {
			return err
		}
	}
	return nil
}

func (scanner[Row]) Heading() (none struct{}) { return none }
