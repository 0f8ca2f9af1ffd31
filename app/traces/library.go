// Package traces is the library of recordings: making, finding, reading, moving and deleting them.
package traces

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/roots"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/sandbox"
)

const cachedTraces = 64

// Library holds the service's own traces and shows the host's. It is safe for concurrent use.
type Library struct {
	// OnDelete, if set before first use, is called when a trace has left the
	// library and before its files go.
	OnDelete func(*Trace)

	cfg   config.Config
	box   *sandbox.Sandbox
	host  *host.Host
	roots *roots.Catalogue

	// Folders under cfg.Data. A trace is built in staging and moves to dir when it is whole.
	dir, staging, sysroots, goCache string

	cache      *lru.Cache[string, *Trace] // by path
	conditions *lru.Cache[inspection, Condition]
	ids        *lru.Cache[creation, string]

	closed context.Context
	close  context.CancelCauseFunc
	busy   sync.WaitGroup

	recording atomic.Int64 // programs at this moment

	mutex   sync.Mutex
	pending map[string]Entry // names that a recording or an upload has reserved
}

func libraryIn(cfg config.Config, box *sandbox.Sandbox, h *host.Host) (*Library, error) {
	data, err := filepath.EvalSymlinks(cfg.Data)
	if err != nil {
		return nil, err
	}
	l := &Library{
		cfg: cfg, box: box, host: h, pending: map[string]Entry{},
		dir: filepath.Join(data, "traces"), staging: filepath.Join(data, "staging"), sysroots: filepath.Join(data, "sysroots"),
		goCache: filepath.Join(data, "go-objects"),
	}
	l.cache, _ = lru.New[string, *Trace](cachedTraces) // these fail only on a size below 1
	l.conditions, _ = lru.New[inspection, Condition](cachedConditions)
	l.ids, _ = lru.New[creation, string](cachedConditions)
	l.closed, l.close = context.WithCancelCause(context.Background())
	return l, nil
}

// Open prepares the library, and removes whatever a killed service left half-made.
func Open(cfg config.Config, box *sandbox.Sandbox, h *host.Host) (*Library, error) {
	l, err := libraryIn(cfg, box, h)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(removeAll(l.staging), removeAll(l.sysroots)); err != nil {
		return nil, err
	}
	for _, dir := range []string{l.dir, l.staging, l.sysroots, l.goCache} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, diskFailure(err)
		}
	}
	if l.roots, err = roots.Open(cfg, box.Root()); err != nil {
		return nil, err
	}
	return l, nil
}

// HostProblem returns why recordings cannot use the host's programs, or nil.
func (l *Library) HostProblem() error { return l.roots.HostProblem() }

// Close ends the recordings and replays that the library is running, and waits for them.
func (l *Library) Close() {
	l.mutex.Lock()
	l.close(fault.New(fault.Unavailable, "The service is stopping.").Then("Try again when it is back."))
	l.mutex.Unlock()
	l.busy.Wait()
}

// begin registers work that Close must end and wait for.
func (l *Library) begin(ctx context.Context) (_ context.Context, end func(), _ error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err := context.Cause(l.closed); err != nil {
		return nil, nil, err
	}
	l.busy.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.closed, safely.Func(func() { cancel(context.Cause(l.closed)) }))
	return ctx, func() { stop(); cancel(nil); l.busy.Done() }, nil
}

// removeAll is os.RemoveAll for a folder in which a program may have taken permissions away.
func removeAll(path string) error {
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what still stands in the way
		}
		return nil
	})
	return os.RemoveAll(path)
}

// diskFailure explains a full disk, and leaves any other error as it is.
func diskFailure(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return host.Explain("ENOSPC")
	}
	return err
}

// within reports whether path is dir or lies under it.
func within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(relative)
}
