package traces

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/internal/roots"
	"github.com/rrscope/rrscope/app/internal/runners"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/view"
)

// Record runs a command under rr and adds the packed trace to the library. If ctx
// ends, the run is cut off as by its timeout, and Record still returns the trace.
func (l *Library) Record(ctx context.Context, request RecordRequest) (Recording, error) {
	p, err := l.plan(ctx, request)
	if err != nil {
		return Recording{}, err
	}
	work, end, err := l.begin(context.WithoutCancel(ctx))
	if err != nil {
		return Recording{}, err
	}
	defer end()
	root, release, err := l.roots.Find(ctx, p.Environment)
	if err != nil {
		return Recording{}, err
	}
	defer release()
	c := &recorder{library: l, plan: p, caller: ctx}
	if err := c.use(root); err != nil {
		return Recording{}, err
	}
	if c.draft, err = l.newDraft(p.Name, stemOf(c.job.Programs[len(c.job.Programs)-1]), BeingRecorded); err != nil {
		return Recording{}, err
	}
	defer c.draft.discard()
	return c.record(work)
}

// recorder carries out one call of Record.
type recorder struct {
	library *Library
	plan
	caller context.Context // its end interrupts the runs
	draft  *draft          // holds the name, and every run's folder

	box      *sandbox.Sandbox
	job      runners.Job
	warnings []string
	folders  atomic.Int64
}

// outcome is what one attempt at the command left.
type outcome struct {
	attempt  int
	runs     []*run     // that may be kept, in order of starting
	programs []plan     // to repeat
	native   *nativeEnd // nil if the command itself was recorded
	passing  *run       // of an earlier attempt, to keep beside a failure
}

func (o outcome) failures() []*run {
	return slices.DeleteFunc(slices.Clone(o.runs), func(r *run) bool { return !r.recording.Failed })
}

func (c *recorder) record(ctx context.Context) (Recording, error) {
	c.announce(1)
	o, err := c.firstAttempt(ctx)
	if err != nil {
		return Recording{}, err
	}
	first := o
	if c.UntilFailure > 1 && len(o.failures()) == 0 && c.caller.Err() == nil {
		if o, err = c.repeat(ctx, o); err != nil {
			return Recording{}, err
		}
	}
	if c.UntilFailure > 0 && len(o.failures()) == 0 {
		o.passing = busiest(first.runs)
		return c.noFailure(ctx, o), nil
	}
	return c.keep(ctx, o)
}

func (c *recorder) announce(attempt int) {
	if c.UntilFailure > 0 {
		caller.Progress(c.caller, fmt.Sprintf("Attempt %d of %d", attempt, c.UntilFailure))
	}
}

// attemptOnRoot carries out the whole command once.
func (c *recorder) attemptOnRoot(ctx context.Context) (outcome, error) {
	if c.job.Native {
		return c.runNative(ctx)
	}
	program := c.program(c.job.Argv, c.job.Dir, c.env())
	r := c.newRun(program, c.box, 1)
	return outcome{attempt: 1, runs: []*run{r}, programs: []plan{program}}, r.record(ctx, c.caller.Done())
}

// newFolder makes a folder that goes when the call ends.
func (c *recorder) newFolder() (string, error) {
	path := filepath.Join(c.draft.folder, strconv.FormatInt(c.folders.Add(1), 10))
	return path, diskFailure(os.Mkdir(path, 0o700))
}

// newRun prepares a run, which makes its folder itself.
func (c *recorder) newRun(program plan, box *sandbox.Sandbox, attempt int) *run {
	folder := filepath.Join(c.draft.folder, strconv.FormatInt(c.folders.Add(1), 10))
	return &run{plan: program, box: box, draft: &draft{c.library, c.draft.name, folder}, attempt: attempt, warnings: slices.Clone(c.warnings), asTyped: c.typed()}
}

// withFolders returns the sandbox with folders of the service's own in it.
func withFolders(box *sandbox.Sandbox, byMountPoint map[string]string) *sandbox.Sandbox {
	root := box.Root()
	for path, source := range byMountPoint {
		root = root.With(roots.Entry{Kind: roots.Writable, Path: path, Source: source})
	}
	return box.On(root)
}

func (c *recorder) noFailure(ctx context.Context, o outcome) Recording {
	last := c.reply(o, o.runs[len(o.runs)-1])
	last.Attempts = o.attempt
	last.Summary, last.Next = fmt.Sprintf("None of %d runs failed.", o.attempt), "Raise until_failure."
	if last.Interrupted = c.caller.Err() != nil; last.Interrupted {
		last.Summary = fmt.Sprintf("Interrupted in run %d, before any had failed, so no trace was kept.", o.attempt)
		return last
	}
	if !c.Chaos {
		last.Next = "Try again with chaos set to true, which brings out races."
	}
	if passing := c.addPassing(ctx, o, &last); passing != nil {
		last.Summary += fmt.Sprintf(" One was kept as %q.", passing.Name)
		last.Next = c.suggestRaces(o.passing, passing.Name, last.Next)
	}
	return last
}

// reply describes the attempt by one of its runs.
func (c *recorder) reply(o outcome, r *run) Recording {
	recording := r.recording
	recording.Environment, recording.Counter = c.box.Root().Name, c.counter
	recording.Warnings = slices.Concat(recording.Warnings, r.warnings)
	if o.native != nil {
		o.native.describe(&recording)
	}
	return recording
}

// maxKept is how many failed test programs of one command keep their traces.
const maxKept = 8

// keep packs the runs that failed, or else the one that did most, and moves them into the library.
func (c *recorder) keep(ctx context.Context, o outcome) (Recording, error) {
	failed := o.failures()
	kept := failed[:min(len(failed), maxKept)]
	if len(kept) == 0 {
		kept = []*run{busiest(o.runs)}
	}
	release, err := c.name(kept)
	defer release()
	if err != nil {
		return Recording{}, err
	}
	for _, r := range kept {
		r.siblings = siblingsOf(r, kept)
		if err := r.pack(ctx); err != nil {
			return Recording{}, err
		}
	}
	recording := c.reply(o, kept[0])
	var main *Trace
	for _, r := range kept {
		t, err := r.draft.publish()
		if err != nil {
			return Recording{}, err
		}
		if r == kept[0] {
			main, recording.Trace = t, view.Text(t.Name)
		} else {
			recording.OtherTraces = append(recording.OtherTraces, t.Name)
		}
	}
	for _, r := range failed[min(1, len(failed)):] {
		recording.FailedTests = view.Fit(append(recording.FailedTests, r.recording.FailedTests...), testsBudget)
	}
	recording.Summary += describeOthers(o, kept, failed)
	c.addPassing(ctx, o, &recording)
	c.library.suggestCompare(main, &recording)
	return recording, nil
}

// name gives each run's trace a name that is reserved until release.
func (c *recorder) name(runs []*run) (release func(), err error) {
	var reserved []*draft
	release = func() {
		for _, d := range reserved {
			d.discard()
		}
	}
	if c.job.Native && c.Name == "" {
		c.draft.rename(runs[0].stem())
	}
	runs[0].draft.name = c.draft.name
	for _, r := range runs[1:] {
		d, err := c.library.newDraft("", r.stem(), BeingRecorded)
		if err != nil {
			return release, err
		}
		reserved, r.draft.name = append(reserved, d), d.name
	}
	return release, nil
}
