package traces

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/sandbox"
)

// This file runs the programs of a first attempt again, until one fails. Nothing is built again.

var errFound = errors.New("another attempt failed first")

// repeater hands out attempts to lanes, which each run them one after another.
type repeater struct {
	*recorder
	programs []plan
	lanes    sync.WaitGroup
	stop     context.CancelCauseFunc

	mutex   sync.Mutex
	started int
	result  outcome // the first failure, or else the latest to pass
}

func (c *recorder) repeat(ctx context.Context, first outcome) (outcome, error) {
	box := first.runs[0].box
	// A documentation test's program is gone by now.
	programs := slices.DeleteFunc(slices.Clone(first.programs), func(p plan) bool { return box.LookPath(p.Command[0], p.Cwd, p.Env["PATH"]) == "" })
	if len(programs) == 0 {
		return first, nil
	}
	p := &repeater{recorder: c, programs: programs, started: 1, result: first}
	ctx, p.stop = context.WithCancelCause(ctx)
	defer p.stop(nil)
	since := first.runs[0].started
	if first.native != nil { // the build wrote to the workspace, so it takes an attempt to tell whether the tests do
		since = time.Now()
		p.attempt(ctx, box)
	}
	p.lanes.Go(safely.Func(func() { p.widen(ctx, box, since) }))
	p.lane(ctx, box)
	p.lanes.Wait()
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, errFound) {
		return outcome{}, cause
	}
	if len(p.result.failures()) == 0 {
		p.result.attempt = p.started
	} else {
		p.result.passing = first.passingLike(p.result.runs[0])
	}
	return p.result, nil
}

// widen opens a lane on each free core, if attempts cannot disturb each other.
func (p *repeater) widen(ctx context.Context, box *sandbox.Sandbox, since time.Time) {
	cfg := p.library.cfg
	inTmp := func(program plan) bool {
		return slices.ContainsFunc([]string{program.Cwd, program.Command[0]}, func(path string) bool { return within(path, "/tmp") && !within(path, cfg.Workspace) })
	}
	if cfg.Network || slices.ContainsFunc(p.programs, inTmp) || !unchangedSince(ctx, cfg.Workspace, cfg.Data, since) {
		return
	}
	others := int(p.library.recording.Load()) - 1
	for range len(host.AllowedCPUs()) - 1 - max(others, 0) {
		own := box
		if p.job.Native { // its programs share a /tmp
			tmp, err := p.newFolder()
			if err != nil {
				return
			}
			own = withFolders(box, map[string]string{"/tmp": tmp})
		}
		p.lanes.Go(safely.Func(func() { p.lane(ctx, own) }))
	}
}

// unchangedSince reports whether nothing under a folder has been written, made or removed. It says no of one that is too large to tell.
func unchangedSince(ctx context.Context, folder, except string, since time.Time) bool {
	const maxEntries = 1_000_000
	const clockSlack = 10 * time.Millisecond // file times lag the clock by up to a tick
	seen, changed := 0, errors.New("changed")
	return filepath.WalkDir(folder+"/", func(path string, entry fs.DirEntry, err error) error {
		if path == except || (entry != nil && entry.Name() == ".git") {
			return fs.SkipDir
		} else if err != nil {
			return nil // what cannot be read was not written
		}
		info, err := entry.Info()
		if seen++; err != nil || seen > maxEntries || time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()).After(since.Add(-clockSlack)) {
			return changed
		}
		return ctx.Err()
	}) == nil
}

func (p *repeater) lane(ctx context.Context, box *sandbox.Sandbox) {
	for p.attempt(ctx, box) {
	}
}

// attempt runs each program in turn, up to one that fails. It reports whether there is a reason to go on.
func (p *repeater) attempt(ctx context.Context, box *sandbox.Sandbox) bool {
	number := p.next(ctx)
	for i := 0; number > 0 && i < len(p.programs) && p.caller.Err() == nil; i++ {
		r := p.newRun(p.programs[i], box, number)
		if err := r.record(ctx, p.caller.Done()); err != nil {
			p.stop(err)
			return false
		}
		if p.report(r); r.recording.Failed {
			p.stop(errFound)
			return false
		}
		_ = removeAll(r.draft.folder) // the whole draft goes later
	}
	return number > 0
}

// next returns the number of the next attempt, or 0 if there is to be none.
func (p *repeater) next(ctx context.Context) int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.started == p.UntilFailure || ctx.Err() != nil || p.caller.Err() != nil {
		return 0
	}
	p.started++
	p.announce(p.started)
	return p.started
}

func (p *repeater) report(r *run) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.result.failures()) == 0 {
		p.result = outcome{attempt: r.attempt, runs: []*run{r}}
	}
}
