package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/calltree"
)

// The request and its answer.
type (
	TreeRequest = calltree.Request
	CallTree    = calltree.Tree
	TreeNode    = calltree.Node
)

// CallTree shows the calls under a call.
func (s *Service) CallTree(ctx context.Context, request TreeRequest) (CallTree, error) {
	return calltree.Ask(ctx, s.desk, request)
}
