// Package app wires together rrscope's behaviour. It has no HTTP, MCP or SQL.
package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/store"
)

// App is one running appliance.
type App struct {
	Config  config.Config
	Store   *store.Store
	Sandbox *sandbox.Sandbox
}

// Open starts the appliance on its data directory.
func Open(ctx context.Context, cfg config.Config) (*App, error) {
	if err := os.MkdirAll(cfg.Data, 0o700); err != nil {
		return nil, err
	}
	box, err := sandbox.New(cfg)
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, filepath.Join(cfg.Data, "rrscope.db"))
	if err != nil {
		return nil, err
	}
	return &App{Config: cfg, Store: db, Sandbox: box}, nil
}

// Close stops every process that the appliance started.
func (a *App) Close() error {
	return errors.Join(a.Store.Close())
}
