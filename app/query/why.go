package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/control"
)

// The request and its answer.
type (
	WhyRequest = control.WhyRequest
	Why        = control.Why
	Turn       = control.Turn
	Decision   = control.Decision
)

// Why explains why a line ran, or never did.
func (s *Service) Why(ctx context.Context, request WhyRequest) (Why, error) {
	return control.Ask(ctx, s.desk, request)
}
