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
		if err := deleteOld(ctx, a, audit, time.Now()); err != nil && ctx.Err() == nil {
			slog.Error("cannot delete old data", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retentionEvery):
		}
	}
}

func deleteOld(ctx context.Context, a *app.App, audit *store.AuditLog, now time.Time) error {
	deleted, err := a.Traces.Prune(now)
	if len(deleted) > 0 {
		slog.Info("deleted old traces", "traces", deleted)
	}
	if a.Config.KeepHistory == 0 {
		return err
	}
	before := now.Add(-a.Config.KeepHistory)
	return errors.Join(err, a.Store.DeleteSessionsBefore(ctx, before), audit.DeleteBefore(ctx, before))
}
