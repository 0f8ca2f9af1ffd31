package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/output"
)

// The request and its answer.
type (
	OutputRequest = output.OutputRequest
	Output        = output.Output
	OutputLine    = output.OutputLine
)

// Output lists the lines that any process wrote to stdout and stderr.
func (s *Service) Output(ctx context.Context, request OutputRequest) (Output, error) {
	return output.List(ctx, s.desk, request)
}

// ReadOutput is Output without the lines that did the printing, so it needs no replay.
func (s *Service) ReadOutput(ctx context.Context, request OutputRequest) (Output, error) {
	return output.Read(ctx, s.desk, request)
}
