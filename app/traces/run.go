package traces

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/sandbox"
)

const (
	draftMountPoint = "/run/rrscope/recording"
	draftTrace      = draftMountPoint + "/trace"

	// Makes rr copy each file as it is mapped, which is slower than packing afterwards.
	copyAllFiles = "RR_COPY_ALL_FILES"

	watchInterval = 100 * time.Millisecond
	// After SIGTERM, rr gives programs 5 seconds and itself 5 more.
	cutOffGrace = 15 * time.Second
)

// run is one attempt to record a command.
type run struct {
	plan
	box     *sandbox.Sandbox // with the root that the program runs on
	draft   *draft
	attempt int

	started     time.Time
	output      sandbox.Excerpt
	saved       savedOutput
	cutOffAt    time.Duration // by eventClock; 0 if the program ended by itself
	interrupted bool

	trace *Trace // as it lies in the draft, once rr has ended
	index *Index
}

// record runs rr and reads what it wrote. Closing interrupt cuts the run off; ending ctx kills it.
func (r *run) record(ctx context.Context, interrupt <-chan struct{}) error {
	l := r.draft.library
	if err := errors.Join(removeAll(r.draft.folder), os.Mkdir(r.draft.folder, 0o700)); err != nil {
		return diskFailure(err)
	}
	room, err := l.room()
	if err != nil {
		return err
	}
	flags, release := l.host.RecordFlags(l.host.Counter)
	defer release()
	r.started = time.Now()
	process, err := l.box.Start(r.spec(flags))
	if err != nil {
		return err
	}
	defer process.Kill()
	if err := r.supervise(ctx, process, interrupt, room); err != nil {
		return err
	}
	return r.read(ctx, process.Wait())
}

func (r *run) spec(flags []string) sandbox.Spec {
	l := r.draft.library
	flags = append(flags, "--wait", "-o", draftTrace)
	if r.Chaos {
		flags = append(flags, "--chaos")
	}
	// The caller's variables are for the program, not for rr. rr drops an inherited
	// variable whose name merely starts with a given one, so the defaults are given too.
	env := sandbox.DefaultEnv()
	maps.Copy(env, r.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		flags = append(flags, "--env", name+"="+env[name])
	}
	rrEnv := []string{"PATH=" + env["PATH"]} // rr looks the program up
	if env[copyAllFiles] != "" {
		rrEnv = append(rrEnv, copyAllFiles+"=1")
	}
	output := io.MultiWriter(&r.output, &r.saved)
	return sandbox.Spec{
		Argv: l.host.RR(l.host.Counter, slices.Concat([]string{"record"}, flags, r.Command)...),
		Dir:  r.Cwd, Env: rrEnv,
		Mounts: []sandbox.Mount{r.draft.mount()}, WriteWorkspace: true, Network: l.cfg.Network,
		Stdin: strings.NewReader(r.Stdin), Stdout: output, Stderr: output,
	}
}

// supervise returns when rr has ended, or with an error when it must be killed.
func (r *run) supervise(ctx context.Context, process *sandbox.Process, interrupt <-chan struct{}, room allowance) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var programStarted, giveUp time.Time
	for {
		select {
		case <-process.Done():
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-interrupt:
			r.interrupted, interrupt = r.cutOffAt == 0, nil
		case <-ticker.C:
		}
		if err := room.check(sizeOf(r.draft.folder)); err != nil {
			return err
		}
		// Until the program runs, SIGTERM would kill rr before it had a trace to finish.
		if programStarted.IsZero() && (process.HasLaunched() || time.Since(r.started) > cutOffGrace) {
			programStarted = time.Now()
		}
		switch {
		case programStarted.IsZero():
		case giveUp.IsZero() && (r.interrupted || time.Since(programStarted) >= r.timeout):
			r.cutOff(process)
			giveUp = time.Now().Add(cutOffGrace)
		case !giveUp.IsZero() && time.Now().After(giveUp):
			return fault.New(fault.Unavailable, "rr did not finish the trace within %v of being told to stop.", cutOffGrace).Then("Record it again.")
		}
	}
}

// eventClock reads the clock with which rr stamps events.
func eventClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}

func (r *run) cutOff(process *sandbox.Process) {
	r.cutOffAt = eventClock()
	// rr passes the signal on to the first process only, and kills the rest 5 seconds later.
	process.Signal(syscall.SIGTERM)
	process.SignalDescendants(syscall.SIGTERM)
}

// read decides from the trace whether rr succeeded. Its exit status cannot tell,
// because rr exits as the program did.
func (r *run) read(ctx context.Context, ended error) (err error) {
	if _, explained := errors.AsType[*fault.Error](ended); explained {
		return ended
	}
	if err := r.draft.tidy(); err != nil {
		return r.failure(ended)
	}
	if r.trace, err = r.draft.library.load(r.draft.name, r.draft.dir()); err != nil || !r.trace.Header.OK {
		return r.failure(ended)
	}
	if r.index, err = r.trace.Index(); fault.CodeOf(err) == fault.Limit {
		return err
	} else if err != nil {
		return r.failure(ended)
	}
	if r.cutOffAt != 0 {
		if err := r.findCutOff(ctx); err != nil {
			return err
		}
	}
	r.interrupted = r.interrupted && r.trace.TimedOut
	return r.loaderFailure()
}

func (r *run) failure(ended error) error {
	if err := r.execFailure(); err != nil {
		return err
	}
	// rr's writer threads fail without a word.
	var disk unix.Statfs_t
	if unix.Statfs(r.draft.folder, &disk) == nil && disk.Bavail*uint64(disk.Bsize) < 1<<20 {
		return diskFailure(syscall.ENOSPC)
	}
	return host.Failure("Recording", ended, r.output.String())
}

func (r *run) findCutOff(ctx context.Context) error {
	for frame, err := range r.trace.Frames(ctx, 1) {
		if err != nil {
			return err
		}
		if frame.Time >= r.cutOffAt {
			r.trace.TimedOut, r.trace.CutOffEvent = true, frame.Event
			break
		}
	}
	return nil
}
