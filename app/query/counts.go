package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/counts"
	"github.com/rrscope/rrscope/app/session"
)

// The requests and their answers.
type (
	ListingRequest = counts.ListingRequest
	CountsRequest  = counts.Request
	LineCounts     = counts.Counts
)

// ListSource returns the lines around a location, and how often each ran.
func (s *Service) ListSource(ctx context.Context, request ListingRequest) (session.Listing, error) {
	return counts.List(ctx, s.desk, request)
}

// LineCounts returns how often some lines of a file ran.
func (s *Service) LineCounts(ctx context.Context, request CountsRequest) (LineCounts, error) {
	return counts.Ask(ctx, s.desk, request)
}
