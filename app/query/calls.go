package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/calls"
)

// The request and its answer.
type (
	CallsRequest = calls.CallsRequest
	Calls        = calls.Calls
	Hit          = calls.Hit
)

// Calls lists every hit of a location in the session's process, oldest first.
func (s *Service) Calls(ctx context.Context, request CallsRequest) (Calls, error) {
	return calls.List(ctx, s.desk, request)
}
