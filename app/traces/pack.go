package traces

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/view"
)

// pack copies the mapped files into the trace, so that rebuilding them does it no harm,
// and adds rrscope's own files.
func (r *run) pack(ctx context.Context) error {
	l := r.draft.library
	changed, err := r.changedFile(ctx)
	if err != nil {
		return err
	}
	var out sandbox.Excerpt
	spec := sandbox.Spec{Argv: r.rr("pack", draftTrace), Mounts: []sandbox.Mount{r.draft.mount()}, Stdout: &out, Stderr: &out}
	if err := r.box.Run(ctx, spec); err != nil && changed != "" {
		return lostFile(changed, "changed")
	} else if err != nil {
		return host.Failure("Packing the trace", err, out.String())
	}
	if err := r.draft.tidy(); err != nil {
		return err
	}
	if err := r.keepSources(ctx); err != nil {
		return err
	}
	if err := r.addOwnFiles(ctx); err != nil {
		return err
	}
	packed, err := r.draft.check()
	// Only a replay can tell a new date from new contents.
	if changed != "" && fault.CodeOf(err) != fault.Limit && (err != nil || l.Verify(ctx, packed) != nil) {
		return lostFile(changed, "changed")
	}
	return err
}

func lostFile(path, how string) error {
	return fault.New(fault.Conflict, "The run mapped %s, which %s before the run ended, so it cannot be replayed.", view.Shorten(view.Printable(path), 300), how).
		Then("Build first and record only the run, or record again with %s set to 1 in env.", copyAllFiles)
}

// changedFile returns a file of the workspace that was touched after the run had mapped it, if
// there is one. rr's own check compares whole seconds, and so misses a quick rebuild.
func (r *run) changedFile(ctx context.Context) (string, error) {
	l := r.draft.library
	files, err := r.trace.mappedFiles()
	if err != nil {
		return "", err
	}
	type suspect struct {
		rrtrace.Mapping
		touched time.Duration // by eventClock
	}
	var suspects []suspect
	for _, file := range files {
		if !filepath.IsAbs(file.File) || !within(file.File, l.cfg.Workspace) {
			continue
		}
		info, err := os.Stat(file.File)
		if errors.Is(err, os.ErrNotExist) {
			return "", lostFile(file.File, "was deleted")
		} else if err != nil {
			return "", err
		}
		if touched := time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()); touched.After(r.started) {
			suspects = append(suspects, suspect{file, eventClock() - time.Since(touched)})
		}
	}
	for frame, err := range r.trace.Frames(ctx, 1) {
		if err != nil || len(suspects) == 0 {
			return "", err
		}
		for ; len(suspects) > 0 && suspects[0].Event <= frame.Event; suspects = suspects[1:] {
			if suspects[0].touched > frame.Time {
				return suspects[0].File, nil
			}
		}
	}
	return "", nil
}
