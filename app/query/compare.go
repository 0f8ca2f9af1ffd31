package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/compare"
)

// The request and its answer.
type (
	CompareRequest   = compare.Request
	Comparison       = compare.Comparison
	ComparedRun      = compare.Run
	ComparedSuspect  = compare.Suspect
	Difference       = compare.Difference
	ComparedDecision = compare.Decision
	ComparedVisit    = compare.Visit
	CallDifference   = compare.CallDifference
	CallSide         = compare.CallSide
)

// Compare finds where a failing run parts from a passing one.
func (s *Service) Compare(ctx context.Context, request CompareRequest) (Comparison, error) {
	return compare.Compare(ctx, s.desk, request)
}
