package traces

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/view"
)

// This file keeps and finds a run that passed, for compare.

// passingSearch is how many of the newest traces are searched for one.
const passingSearch = 100

// passingLike returns the first attempt's run of the same program as a later one, or nil.
func (o outcome) passingLike(later *run) *run {
	i := slices.IndexFunc(o.runs, func(r *run) bool { return r.Cwd == later.Cwd && slices.Equal(r.Command, later.Command) })
	if i < 0 {
		return nil
	}
	return o.runs[i]
}

// keepPassing moves a run that passed into the library. It never takes the name that was asked for, which is for a failure.
func (c *recorder) keepPassing(ctx context.Context, r *run) (*Trace, error) {
	stem := r.stem()
	if c.Name != "" {
		stem = stemOf(c.draft.name)
	}
	reserved, err := c.library.newDraft("", stem+"-passing", BeingRecorded)
	if err != nil {
		return nil, err
	}
	defer reserved.discard()
	r.draft.name = reserved.name
	if err := r.pack(ctx); err != nil {
		return nil, err
	}
	return r.draft.publish()
}

// addPassing keeps the outcome's passing run, if it has one. The failure matters more, so a problem is only a warning.
func (c *recorder) addPassing(ctx context.Context, o outcome, recording *Recording) *Trace {
	if o.passing == nil {
		return nil
	}
	t, err := c.keepPassing(ctx, o.passing)
	if err != nil {
		recording.Warnings = append(recording.Warnings, "The run that passed could not be kept: "+view.Shorten(err.Error(), 400))
		return nil
	}
	recording.PassingTrace = t.Name
	return t
}

// programKey names the first program of the user's that a run started, or is empty. It leaves out
// the program's folder, which go test makes afresh each time.
func (r *run) programKey() string {
	for _, p := range r.index.Processes {
		if exe := p.LastImage().Exe; !verdict.IsSystemFile(exe) {
			return filepath.Join(r.Cwd, filepath.Base(exe))
		}
	}
	return ""
}

// PassingFor returns a trace to compare a failed one with, or nil: the newest in which the same program passed.
// One of the same command is preferred.
func (l *Library) PassingFor(t *Trace) *Trace {
	if t.Facts.Program == "" || t.Facts.Failed == nil || !*t.Facts.Failed {
		return nil
	}
	var best *Trace
	entries := l.scan()
	for _, entry := range entries[:min(len(entries), passingSearch)] {
		facts := readFacts(entry.Path)
		if facts.Program != t.Facts.Program || facts.Failed == nil || *facts.Failed || facts.CutOffEvent > 0 {
			continue
		}
		other, err := l.Find(entry.Path)
		if err == nil && facts.CommandDigest == t.Facts.CommandDigest {
			return other
		} else if err == nil && best == nil {
			best = other
		}
	}
	return best
}

// suggestCompare adds to a failure's next step.
func (l *Library) suggestCompare(t *Trace, recording *Recording) {
	if passing := l.PassingFor(t); passing != nil {
		recording.Next += fmt.Sprintf(" If that does not show the cause, call compare with passing set to %q.", passing.Name)
	}
}
