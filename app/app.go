// Package app wires together rrscope's behaviour. It has no HTTP, MCP or SQL.
package app

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/guests"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/store"
)

// App is one running appliance.
type App struct {
	Config   config.Config
	Store    *store.Store
	Sandbox  *sandbox.Sandbox
	Host     *host.Host
	Traces   *traces.Library
	Sources  *source.Finder
	Sessions *session.Manager
	Queries  *query.Service
	Guests   *guests.Desk

	replays *replay.Pool
}

// Open starts the appliance on its data directory. It fails, saying why, unless rr works in the sandbox.
func Open(ctx context.Context, cfg config.Config) (*App, error) {
	if err := os.MkdirAll(cfg.Data, 0o700); err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, filepath.Join(cfg.Data, "rrscope.db"))
	if err != nil {
		return nil, err
	}
	a := &App{Config: cfg, Store: db}
	if err := a.start(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return a, nil
}

func (a *App) start(ctx context.Context) (err error) {
	cfg := a.Config
	if a.Sandbox, err = sandbox.New(cfg); err != nil {
		return err
	}
	if a.Host, err = host.Probe(ctx, cfg, a.Sandbox); err != nil {
		return err
	}
	launcher, err := replay.NewLauncher(cfg, a.Sandbox, a.Host)
	if err != nil {
		return err
	}
	if a.Traces, err = traces.Open(cfg, a.Sandbox, a.Host); err != nil {
		return err
	}
	a.Traces.OnDelete = a.forget
	a.replays = replay.NewPool(launcher, cfg.MaxReplays, cfg.IdleTimeout)
	a.Sources = source.NewFinder(cfg, a.Sandbox)
	a.Sessions = session.NewManager(cfg, a.Store, a.Traces, a.replays, a.Sources)
	a.Queries = query.New(a.Store, a.Traces, a.replays, a.Sessions, a.Sources)
	a.Guests = guests.NewDesk(cfg, a.Sessions, a.replays.OpenPrivate)
	return nil
}

// forget drops what was derived from a deleted trace. Its sessions stay, as history.
func (a *App) forget(trace *traces.Trace) {
	if err := a.Queries.Forget(context.Background(), trace.ID); err != nil {
		slog.Error("cannot delete the stored answers of a trace", "trace", trace.Name, "error", err)
	}
	a.replays.DropTrace(trace)
}

// Close stops every process that the appliance started.
func (a *App) Close() error {
	a.replays.Close()
	a.Queries.Close()
	a.Traces.Close()
	return a.Store.Close()
}
