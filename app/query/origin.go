package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/origin"
)

// The request and its answer.
type (
	OriginRequest = origin.OriginRequest
	Origin        = origin.Origin
	Hop           = origin.Hop
	ChainEnd      = origin.ChainEnd
)

// Origin follows a value back through its copies to where it was made.
func (s *Service) Origin(ctx context.Context, request OriginRequest) (Origin, error) {
	return origin.Find(ctx, s.desk, request)
}
