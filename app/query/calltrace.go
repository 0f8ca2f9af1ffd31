package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/calltrace"
)

// The request and its answer.
type (
	TraceRequest = calltrace.TraceRequest
	CallTrace    = calltrace.CallTrace
	TraceStep    = calltrace.TraceStep
	Effects      = calltrace.Effects
	LoopTurn     = calltrace.LoopTurn
)

// CallTrace shows a frame's call from entry to return.
func (s *Service) CallTrace(ctx context.Context, request TraceRequest) (CallTrace, error) {
	return calltrace.Trace(ctx, s.desk, request)
}
