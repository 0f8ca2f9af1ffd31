package traces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/runners"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/view"
)

// This file runs a command that builds, unrecorded, and records each program that it starts through the hook.

const (
	complaintSize = 6000
	cannotRun     = 127 // as a shell reports it
)

// nativeEnd is how such a command ended.
type nativeEnd struct {
	output   sandbox.Excerpt
	status   int // its exit code; 128+N for signal N
	recorded int // how many programs
	cutOff   bool
}

func (n *nativeEnd) describe(recording *Recording) {
	output := runners.Clean(n.output.String())
	recording.Output, recording.OutputCut = tail(output), len(output) > outputTailSize
	if !n.cutOff && recording.Signal == "" {
		recording.ExitCode = &n.status
	}
}

// nativeRun collects the recordings of one such command.
type nativeRun struct {
	*recorder
	ctx context.Context
	box *sandbox.Sandbox // with the folders that the command and its programs share

	mutex    sync.Mutex
	runs     []*run
	problems []error
}

func (c *recorder) runNative(ctx context.Context) (o outcome, err error) {
	shared := map[string]string{}
	for _, mountPoint := range []string{"/tmp", runners.BuildMountPoint} {
		if shared[mountPoint], err = c.newFolder(); err != nil {
			return o, err
		}
	}
	hookFolder, err := c.newFolder()
	if err != nil {
		return o, err
	}
	n := &nativeRun{recorder: c, ctx: ctx, box: withFolders(c.box, shared)}
	hook, err := runners.Listen(hookFolder, runners.GoCache{Dir: c.library.goCache, Host: c.box.Root().GoCache}, 2*len(host.AllowedCPUs()), n.serve)
	if err != nil {
		return o, err
	}
	o = outcome{attempt: 1, native: &nativeEnd{}}
	err = n.execute(o.native, hookFolder)
	if hook.Close(); err != nil {
		return o, err
	}
	return o, n.conclude(&o)
}

// execute runs the command to its end, or until it is interrupted.
func (n *nativeRun) execute(end *nativeEnd, hookFolder string) error {
	caller.Progress(n.caller, "Building")
	env := n.env()
	n.job.Hook(env)
	spec := sandbox.Spec{
		Argv: n.job.Argv, Dir: n.job.Dir, Env: settings(env), WriteWorkspace: true, Network: n.library.cfg.Network,
		Mounts: []sandbox.Mount{{Host: hookFolder, Inside: runners.HookMountPoint}, {Host: n.library.goCache, Inside: runners.GoCacheMountPoint}},
		Stdin:  strings.NewReader(n.Stdin), Stdout: &end.output, Stderr: &end.output,
	}
	ctx, stop := n.bounded()
	defer stop()
	err := n.box.Run(ctx, spec)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		end.status, err = exit.ExitCode(), nil
	}
	if end.cutOff = err != nil && n.caller.Err() != nil && n.ctx.Err() == nil; end.cutOff {
		return nil
	}
	return err
}

// bounded ends with an interrupt, or when the command passes a limit. The timeout is not one: that is for each program.
func (n *nativeRun) bounded() (context.Context, func()) {
	cfg := n.library.cfg
	ctx, cancel := context.WithCancelCause(n.ctx)
	tooLong := fault.New(fault.Limit, "The command was still running after %v, and was stopped.", cfg.MaxRecordTime).
		Then("Build first, or run fewer tests. The operator can raise RRSCOPE_MAX_RECORD_TIME.")
	safely.Go(func() {
		for deadline := time.After(cfg.MaxRecordTime); ; {
			select {
			case <-ctx.Done():
				return
			case <-n.caller.Done():
				cancel(context.Cause(n.caller))
			case <-deadline:
				cancel(tooLong)
			case <-time.After(time.Second):
				if _, err := n.library.room(); err != nil { // its temporary files count
					cancel(err)
				}
			}
		}
	})
	return ctx, func() { cancel(nil) }
}

// serve records one program for the hook.
func (n *nativeRun) serve(request runners.Request) (status int) {
	if n.caller.Err() != nil {
		return -int(syscall.SIGTERM)
	}
	r := n.newRun(n.program(request.Argv, request.Dir, request.Env), n.box, 1)
	r.hooked = &request
	n.mutex.Lock()
	n.runs = append(n.runs, r)
	n.mutex.Unlock()
	err := checkCommand(r.RecordRequest)
	if err == nil {
		caller.Progress(n.caller, "Recording "+stemOf(request.Argv[0]))
		err = r.record(n.ctx, n.caller.Done())
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if err != nil {
		n.runs, n.problems = slices.DeleteFunc(n.runs, func(other *run) bool { return other == r }), append(n.problems, err)
		_, _ = fmt.Fprintln(request.Output, "rrscope:", err)
		return cannotRun
	}
	if r.recording.ExitCode == nil {
		return -int(syscall.SIGKILL)
	}
	return *r.recording.ExitCode
}

// conclude takes the runner's word for which programs failed. It fails if that leaves no trace to explain the command's failure.
func (n *nativeRun) conclude(o *outcome) error {
	end := o.native
	end.recorded = len(n.runs)
	logs := map[string]*runners.CTestResults{}
	for _, r := range n.runs {
		if !end.cutOff {
			n.findRuling(r, logs, end.output.String())
		}
		failedAlone := r.recording.Failed
		if err := r.judgeAgain(n.ctx); err != nil {
			return err
		}
		if r.recording.Failed || !failedAlone { // a further attempt would take an expected failure for a real one
			o.runs, o.programs = append(o.runs, r), append(o.programs, r.plan)
		}
	}
	switch failed := o.failures(); {
	case len(failed) > 0 && len(n.problems) > 0:
		failed[0].warnings = append(failed[0].warnings, "Another program of the command could not be recorded: "+n.problems[0].Error())
	case len(failed) > 0:
	case len(n.problems) > 0:
		return n.problems[0]
	case len(n.runs) == 0 || (end.status != 0 && !end.cutOff):
		return n.nothingToShow(end)
	case len(o.runs) == 0:
		o.runs = n.runs
	}
	return nil
}

// findRuling learns what the runner made of a run. The command's own status cannot say: it may be that of a tail at its end.
func (n *nativeRun) findRuling(r *run, logs map[string]*runners.CTestResults, output string) {
	path := r.hooked.CTestLog
	if logs[path] == nil {
		logs[path] = &runners.CTestResults{}
		if file, err := n.box.Open(path); err == nil {
			defer file.Close()
			*logs[path] = runners.ReadCTest(file)
		}
	}
	result, known := logs[path].Take(r.Command, r.Cwd)
	if r.test = result.Name; result.Failed {
		r.ruling = ruledFailed
	} else if known || runners.PanickedAsDocumented(r.Command[0], r.output.String(), output) {
		r.ruling = ruledPassed
	}
}

// judgeAgain describes a run with what its runner made of it.
func (r *run) judgeAgain(ctx context.Context) (err error) {
	r.trace.Facts.Test, r.trace.Facts.Ruling = r.test, r.ruling
	badExit := r.recording.ExitCode != nil && *r.recording.ExitCode != 0
	if !badExit && !r.recording.Failed && r.ruling != ruledFailed {
		return nil
	}
	if r.recording, err = r.describe(ctx); err == nil && badExit && !r.recording.Failed {
		r.recording.Summary += " The command expected that, and passed."
	}
	return err
}

func (n *nativeRun) nothingToShow(end *nativeEnd) error {
	output := runners.Clean(end.output.String())
	said := view.Printable(runners.Complaint(output, complaintSize))
	switch {
	case end.cutOff:
		return fault.New(fault.Conflict, "The command was interrupted before it had started a program, so there is no trace.")
	case end.status == 0:
		return fault.New(fault.Invalid, "The command succeeded without starting a program, so there is nothing to record. It printed:\n%s\n", cmp.Or(said, "nothing")).
			Then("Check the working directory, and any filter on the tests' names.")
	case end.status == cannotRun && n.box.LookPath(n.job.Argv[0], n.job.Dir, n.env()["PATH"]) == "":
		return notFoundOn(n.box, n.job.Argv[0], n.job.Dir)
	}
	failure := fault.New(fault.Invalid, "The build failed with exit code %d, so nothing was recorded:\n%s\n", end.status, said)
	if end.recorded > 0 {
		failure = fault.New(fault.Invalid, "The command failed with exit code %d, but not in a program that was recorded (%d passed):\n%s\n", end.status, end.recorded, said)
	}
	if runners.NeedsDownload(output) {
		return failure.Then("A build cannot download dependencies here. Fetch them on the host, with `cargo fetch` or `go mod download`, and record again.")
	}
	return failure.Then("Mend that and record again.")
}

// busiest returns the run that most likely holds the tests that were asked for: many programs of a suite have none.
func busiest(runs []*run) *run {
	return slices.MaxFunc(runs, func(a, b *run) int {
		return cmp.Or(cmp.Compare(a.trace.CutOffEvent, b.trace.CutOffEvent), cmp.Compare(a.index.LastEvent, b.index.LastEvent))
	})
}

// stem starts the name of a hooked program's trace.
func (r *run) stem() string {
	return stemOf(cmp.Or(strings.ReplaceAll(r.test, "/", "_"), r.Command[0]))
}

// describeOthers continues the summary of the first run that is kept.
func describeOthers(o outcome, kept, failed []*run) string {
	if o.native == nil {
		return ""
	}
	switch {
	case len(failed) > len(kept):
		return fmt.Sprintf(" %d of the command's %d programs failed, and the first %d have traces. Name one of the others to record it.",
			len(failed), o.native.recorded, len(kept))
	case len(failed) > 1:
		return fmt.Sprintf(" %d of the command's %d programs failed; other_traces has the rest.", len(failed), o.native.recorded)
	case len(failed) == 0 && o.native.recorded > 1 && !o.native.cutOff:
		return fmt.Sprintf(" None of the command's %d programs failed, and this is the longest. Narrow the command to keep another.", o.native.recorded)
	}
	return ""
}
