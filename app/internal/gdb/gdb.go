// Package gdb asks gdb about symbols, frames and values, through the Python in scripts. Nothing here moves a replay.
package gdb

import (
	"context"
	"embed"
	"encoding/json"
	"io/fs"
	"os"
)

//go:embed scripts/*.py scripts/rrscope/*.py
var scripts embed.FS

// Unpack replaces a folder with the scripts. gdb loads them by sourcing start.py there.
func Unpack(folder string) error {
	files, err := fs.Sub(scripts, "scripts")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	return os.CopyFS(folder, files)
}

// Scripts calls a function of scripts/rrscope in one gdb. Arguments and results travel as JSON, so they stay data.
type Scripts func(ctx context.Context, function, arguments string) (string, error)

// Run calls a function, such as "frames.stack", whose parameters are the fields of args.
func Run[Result, Args any](ctx context.Context, s Scripts, function string, args Args) (result Result, err error) {
	encoded, err := json.Marshal(args)
	if err != nil {
		return result, err
	}
	reply, err := s(ctx, function, string(encoded))
	if err != nil {
		return result, err
	}
	err = json.Unmarshal([]byte(reply), &result)
	return result, err
}
