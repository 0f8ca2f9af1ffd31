package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/history"
)

// The request and its answer.
type (
	HistoryRequest = history.HistoryRequest
	History        = history.History
	Write          = history.Write
)

// History lists every write to the memory that an expression names.
func (s *Service) History(ctx context.Context, request HistoryRequest) (History, error) {
	return history.List(ctx, s.desk, request)
}
