package traces

import (
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/runners"
	"github.com/rrscope/rrscope/app/sandbox"
)

const (
	draftMountPoint = "/run/rrscope/recording"
	draftTrace      = draftMountPoint + "/trace"

	// Makes rr copy each file as it is mapped, which is slower than packing afterwards.
	copyAllFiles = "RR_COPY_ALL_FILES"

	// manyEvents take some seconds to record without rr's system call buffer.
	manyEvents = 100_000

	watchInterval = 100 * time.Millisecond
	// After SIGTERM, rr gives programs 5 seconds and itself 5 more.
	cutOffGrace = 15 * time.Second
)

// run is one recording of one program.
type run struct {
	plan
	box     *sandbox.Sandbox // with the root that the program runs on
	draft   *draft
	attempt int
	hooked  *runners.Request // nil unless a native command started it

	started     time.Time
	output      sandbox.Excerpt
	saved       savedOutput
	rrOutput    sandbox.Excerpt // what rr itself printed
	cutOffAt    time.Duration   // by eventClock; 0 if the program ended by itself
	interrupted bool
	unbuffered  bool

	trace     *Trace // as it lies in the draft, once rr has ended
	index     *Index
	recording Recording

	warnings []string // to be stored with the trace
	test     string   // ctest's name for it
	ruling   string   // the runner's
	siblings []Sibling
	asTyped  *Typed // the whole command, of which this may be one program
}

// record runs rr, and reads and describes what it wrote. Closing interrupt cuts the run off; ending ctx kills it.
func (r *run) record(ctx context.Context, interrupt <-chan struct{}) (err error) {
	l := r.draft.library
	l.recording.Add(1)
	defer l.recording.Add(-1)
	if err := os.Mkdir(r.draft.folder, 0o700); err != nil {
		return diskFailure(err)
	}
	ended, err := r.runRR(ctx, interrupt)
	if err != nil {
		return err
	}
	if err := r.read(ctx, ended); err != nil {
		return err
	}
	r.warnings = slices.Concat(r.warnings, l.host.WarningsOf(r.counter), softticksWarnings(r.rrOutput.String()))
	r.recording, err = r.describe(ctx)
	if r.unbuffered && r.counter == host.Software && r.index.LastEvent > manyEvents {
		r.recording.Warnings = append(r.recording.Warnings, "The program made very many system calls. With syscall_buffer set to true it may record several times faster.")
	}
	return err
}

// runRR returns how rr ended, once all that was printed has arrived.
func (r *run) runRR(ctx context.Context, interrupt <-chan struct{}) (ended, err error) {
	l := r.draft.library
	room, err := l.room()
	if err != nil {
		return nil, err
	}
	flags, release := l.host.RecordFlags(r.counter)
	defer release()
	if r.SyscallBuffer {
		flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == host.NoSyscallBuffer })
	}
	r.unbuffered = slices.Contains(flags, host.NoSyscallBuffer)
	fromRR, toUs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer drain(fromRR, &r.rrOutput)()
	defer toUs.Close()
	spec := r.spec(flags, toUs)
	if r.Terminal {
		finish, err := useTerminal(&spec, r.Stdin)
		if err != nil {
			return nil, err
		}
		defer finish()
	}
	r.started = time.Now()
	process, err := r.box.Start(spec)
	if err != nil {
		return nil, err
	}
	defer process.Kill()
	if err := r.supervise(ctx, process, interrupt, room); err != nil {
		return nil, err
	}
	return process.Wait(), nil
}

// rr returns the command line that runs rr on the run's root.
func (r *run) rr(args ...string) []string {
	h := r.draft.library.host
	if r.box.Root().Foreign() {
		return h.PortableRR(r.counter, args...)
	}
	return h.RR(r.counter, args...)
}

func (r *run) spec(flags []string, rrOutput *os.File) sandbox.Spec {
	flags = append(flags, "--wait", "-o", draftTrace)
	scheduling, variables := r.scheduling()
	flags = append(flags, scheduling...)
	// The caller's variables are for the program, not for rr. rr drops an inherited
	// variable whose name merely starts with a given one, so the defaults are given too.
	env := merged(sandbox.DefaultEnv(), r.Env)
	for _, setting := range settings(env) {
		flags = append(flags, "--env", setting)
	}
	rrEnv := append(variables, "PATH="+env["PATH"], "SOFTTICKS_RR_OUTPUT=3") // rr looks the program up
	if env[copyAllFiles] != "" {
		rrEnv = append(rrEnv, copyAllFiles+"=1")
	}
	input, output := io.Reader(strings.NewReader(r.Stdin)), io.MultiWriter(&r.output, &r.saved)
	if r.hooked != nil {
		input, output = r.hooked.Stdin, io.MultiWriter(output, r.hooked.Output)
	}
	return sandbox.Spec{
		Argv: r.rr(slices.Concat([]string{"record"}, flags, r.Command)...),
		Dir:  r.Cwd, Env: rrEnv,
		Mounts: []sandbox.Mount{r.draft.mount()}, WriteWorkspace: true, Network: r.draft.library.cfg.Network,
		Stdin: input, Stdout: output, Stderr: output, Files: []*os.File{rrOutput},
	}
}

var softticksWarning = regexp.MustCompile(`(?m)^softticks: warning: (.{1,500})`)

func softticksWarnings(rrOutput string) (warnings []string) {
	for _, match := range softticksWarning.FindAllStringSubmatch(rrOutput, 10) {
		if !slices.Contains(warnings, match[1]) {
			warnings = append(warnings, match[1])
		}
	}
	return warnings
}

// supervise returns when rr has ended, or with an error when it must be killed.
func (r *run) supervise(ctx context.Context, process *sandbox.Process, interrupt <-chan struct{}, room allowance) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var programStarted, giveUp time.Time
	var runnerLeft <-chan struct{}
	if r.hooked != nil {
		runnerLeft = r.hooked.Left
	}
	for {
		select {
		case <-process.Done():
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-interrupt:
			r.interrupted, interrupt = r.cutOffAt == 0, nil
		case <-runnerLeft: // as at ctest's own timeout
			r.timeout, runnerLeft = min(r.timeout, time.Since(r.started).Truncate(time.Second)), nil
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
	if r.rrOutput.Size() == 0 && stateOf(r.draft.dir()) == "" { // rr never started, so these are the sandbox's words
		return host.Failure("Recording", ended, r.output.String())
	}
	return host.Failure("Recording", ended, r.rrOutput.String())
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
