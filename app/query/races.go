package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/races"
)

// The request and its answer.
type (
	RacesRequest = races.Request
	Races        = races.Races
	Race         = races.Race
	RaceAccess   = races.Access
)

// Races finds the data races of a recorded process.
func (s *Service) Races(ctx context.Context, request RacesRequest) (Races, error) {
	return races.Find(ctx, s.desk, request)
}
