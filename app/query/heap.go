package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/heap"
)

// The request and its answer.
type (
	Allocation = heap.Allocation
	HeapEvent  = heap.HeapEvent
	Block      = heap.Block
)

// Allocation tells the life of the heap memory that a pointer points into.
func (s *Service) Allocation(ctx context.Context, request ExpressionRequest) (Allocation, error) {
	return heap.Tell(ctx, s.desk, request)
}
