package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/store"
)

const retentionEvery = 10 * time.Minute

// enforceRetention deletes what is past its time, now and until ctx is cancelled.
func enforceRetention(ctx context.Context, a *app.App, audit *store.AuditLog) {
	for ctx.Err() == nil {
		var err error
		if keep := a.Config.KeepHistory; keep > 0 {
			before := time.Now().Add(-keep)
			err = errors.Join(err, a.Store.DeleteSessionsBefore(ctx, before), audit.DeleteBefore(ctx, before))
		}
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot delete old data", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retentionEvery):
		}
	}
}
