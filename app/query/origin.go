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

	Suspect        = origin.Suspect
	OriginOperand  = origin.Operand
	OriginDecision = origin.Decision
	OriginEvent    = origin.Event

	OutputOriginRequest = origin.OutputRequest
	OutputOrigin        = origin.OutputOrigin
	OutputMatch         = origin.Match
)

// OutputOrigin follows some text back from the output to the value that was printed, and on to where that was made.
func (s *Service) OutputOrigin(ctx context.Context, request OutputOriginRequest) (OutputOrigin, error) {
	return origin.FindPrinted(ctx, s.desk, request)
}

// Origin follows a value back to where it was made.
func (s *Service) Origin(ctx context.Context, request OriginRequest) (Origin, error) {
	return origin.Find(ctx, s.desk, request)
}
