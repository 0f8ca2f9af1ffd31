package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/diagnose"
)

// The request and its answer.
type (
	DiagnoseRequest  = diagnose.DiagnoseRequest
	Diagnosis        = diagnose.Diagnosis
	FailedTest       = diagnose.FailedTest
	WaitingThread    = diagnose.WaitingThread
	WaitingGoroutine = diagnose.WaitingGoroutine
)

// Diagnose finds what failed in a trace and opens a session there.
func (s *Service) Diagnose(ctx context.Context, request DiagnoseRequest) (Diagnosis, error) {
	return diagnose.Diagnose(ctx, s.desk, request)
}
