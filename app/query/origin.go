package query

import (
	"context"
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis/compare"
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
	return origin.FindPrinted(ctx, s.desk, s.contrast, request)
}

// contrast joins two analyses, of which compare already depends on origin.
func (s *Service) contrast(ctx context.Context, trace, passing, text string) (suspects []Suspect, err error) {
	ranked, err := compare.Suspects(ctx, s.desk, compare.Request{Trace: trace, Passing: passing, Text: text})
	if !slices.ContainsFunc(ranked, func(line compare.Suspect) bool { return len(line.Signs) > 0 }) {
		return nil, err // they are only the nearest lines, which the chain tells better
	}
	for _, line := range ranked {
		suspects = append(suspects, origin.Differs(origin.Event{Site: line.Site, Moment: line.Moment}, line.Reasons("The text")))
	}
	return suspects, err
}

// Origin follows a value back to where it was made.
func (s *Service) Origin(ctx context.Context, request OriginRequest) (Origin, error) {
	return origin.Find(ctx, s.desk, request)
}
