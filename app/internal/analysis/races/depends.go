package races

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/replay"
)

func markDependence(ctx context.Context, s *analysis.Desk, target replay.Target, races []*found) error {
	return nil
}
