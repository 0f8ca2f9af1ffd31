package counts

import (
	"context"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/session"
)

// ListingRequest chooses lines of source.
type ListingRequest struct {
	session.ListingRequest
	analysis.When
	NoCounts bool `json:"no_counts,omitempty" jsonschema:"Leave out how often each line ran, which on a long run can take a replay."`
}

// List returns the lines around a location, and how often each ran.
func List(ctx context.Context, s *analysis.Desk, request ListingRequest) (session.Listing, error) {
	return analysis.FromSession(ctx, s, request.Ref, request.When, nil, func(ctx context.Context, p analysis.Standpoint) (listing session.Listing, err error) {
		if request.When == (analysis.When{}) {
			listing, err = s.Sessions.ListSource(ctx, request.ListingRequest)
		} else {
			err = s.DriveFrom(ctx, p, func(r *analysis.Probe) (err error) {
				listing, err = s.Sessions.ListSourceIn(ctx, r.Replay, request.ListingRequest)
				return err
			})
		}
		if err != nil || request.NoCounts || len(listing.Lines) == 0 {
			return listing, err
		}
		counts, err := At(ctx, s, p, listing.Compiled, listing.Lines[0].Number, listing.Lines[len(listing.Lines)-1].Number)
		switch code := fault.CodeOf(err); { // the lines are worth having without them
		case err == nil || code == fault.NotFound:
		case ctx.Err() != nil:
			counts.Note = "Counting the lines' runs was interrupted."
		default:
			counts.Note = err.Error()
		}
		for i, line := range listing.Lines {
			if count, found := counts.Lines[line.Number]; found {
				listing.Lines[i].Runs, listing.Lines[i].AtLeast = &count.Runs, count.AtLeast
			}
		}
		listing.Fit()
		listing.Note = strings.TrimSpace(listing.Note + " " + counts.Note)
		return listing, nil
	})
}
