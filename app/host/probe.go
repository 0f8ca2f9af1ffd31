package host

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/sandbox"
)

const probeTimeout = time.Minute

// A hardware counter can pass with a trivial program and still miscount around
// the atomic instructions of contended locks, so its probe has threads.
const contendedLock = `import threading
lock = threading.Lock()
def work():
    for _ in range(20000):
        with lock: pass
threads = [threading.Thread(target=work) for _ in range(4)]
[t.start() for t in threads]; [t.join() for t in threads]
print("probe passed")`

var (
	probePrograms = map[Counter][]string{
		Hardware: {"python3", "-I", "-S", "-c", contendedLock},
		Software: {"echo", "probe passed"},
	}
	versionPattern = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)
)

func newHost(cfg config.Config) *Host {
	return &Host{
		microarch: cfg.Microarch, buffered: cfg.SyscallBuffer,
		verdicts: map[Counter]verdict{}, recordings: map[int]int{}, lastCPU: rand.N(len(AllowedCPUs())),
	}
}

// Probe records and replays a small program to choose the counter: hardware if
// it passes, else software, unless the settings name one.
func Probe(ctx context.Context, cfg config.Config, box *sandbox.Sandbox) (*Host, error) {
	h := newHost(cfg)
	if err := h.findRR(ctx, box); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.Go(safely.Task(func() error { return h.findGDB(ctx, box) }))
	group.Go(safely.Task(func() error { return h.chooseCounter(ctx, box, cfg.Counter) }))
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return h, nil
}

// run returns all that a command prints. The error names the command as what.
func run(ctx context.Context, box *sandbox.Sandbox, what string, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var out sandbox.Excerpt
	if err := box.Run(ctx, sandbox.Spec{Argv: argv, Dir: "/tmp", Stdout: &out, Stderr: &out}); err != nil {
		return out.String(), Failure(what, err, out.String())
	}
	return out.String(), nil
}

func (h *Host) findRR(ctx context.Context, box *sandbox.Sandbox) error {
	out, err := run(ctx, box, "Starting rr", "sh", "-c", "command -v rr; env rr --version")
	if err != nil {
		return err
	}
	path, version, _ := strings.Cut(out, "\n")
	h.rr, h.RRVersion = path, versionPattern.FindString(version)
	return nil
}

func (h *Host) findGDB(ctx context.Context, box *sandbox.Sandbox) error {
	out, err := run(ctx, box, "Starting gdb", "gdb", "--version")
	h.GDBVersion = versionPattern.FindString(out)
	return err
}

func (h *Host) chooseCounter(ctx context.Context, box *sandbox.Sandbox, setting string) error {
	switch forced := Counter(strings.ToLower(strings.TrimSpace(setting))); forced {
	case Hardware, Software:
		h.Counter, h.Reason = forced, "RRSCOPE_COUNTER asks for it."
	case "auto", "":
		if found, err := h.tryReliably(ctx, box, Hardware); err != nil {
			h.Counter, h.Reason = Software, asFault(err).Cause
		} else {
			h.Counter, h.Reason = Hardware, "The hardware counter passed a record-and-replay probe."
			h.remember(Hardware, found)
		}
	default:
		return fault.New(fault.Invalid, "The counter cannot be %q.", setting).Then("Set RRSCOPE_COUNTER to auto, hardware or software.")
	}
	err := h.Check(ctx, box, h.Counter)
	h.Warnings = h.WarningsOf(h.Counter)
	if found, _ := h.verdictOn(h.Counter); found.bufferFailed {
		h.Reason += " " + withoutBuffer.Error()
	}
	return err
}

// tryReliably is try, with a counter that is known to miscount taken as a failure.
func (h *Host) tryReliably(ctx context.Context, box *sandbox.Sandbox, counter Counter) (verdict, error) {
	found, err := h.try(ctx, box, counter)
	if err == nil && slices.Contains(found.warnings, zenWarning.Error()) {
		return found, zenWarning
	}
	return found, err
}

// try records a program and replays it.
func (h *Host) try(ctx context.Context, box *sandbox.Sandbox, counter Counter) (verdict, error) {
	if counter == Software {
		return h.trySoftware(ctx, box)
	}
	if err := openCounter(ctx, box); err != nil {
		return verdict{}, err
	}
	return h.tryHardware(ctx, box)
}

func (h *Host) trySoftware(ctx context.Context, box *sandbox.Sandbox) (verdict, error) {
	if !h.buffered {
		return h.recordAndReplay(ctx, box, Software, true)
	}
	return h.preferBuffer(ctx, box, Software)
}

func (h *Host) tryHardware(ctx context.Context, box *sandbox.Sandbox) (verdict, error) {
	if onlyEfficiencyCores() {
		return verdict{}, efficiencyCore
	}
	return h.preferBuffer(ctx, box, Hardware)
}

// preferBuffer does without the system call buffer only if it must. With either counter the buffer
// opens a perf event, which before Linux 6.10 needs a perf_event_paranoid of 1 or less.
func (h *Host) preferBuffer(ctx context.Context, box *sandbox.Sandbox, counter Counter) (verdict, error) {
	found, err := h.recordAndReplay(ctx, box, counter, false)
	if err != nil && ctx.Err() == nil {
		found, err = h.recordAndReplay(ctx, box, counter, true)
		found.bufferFailed = true
	}
	return found, err
}

func (h *Host) recordAndReplay(ctx context.Context, box *sandbox.Sandbox, counter Counter, unbuffered bool) (verdict, error) {
	flags, release := h.recordFlags(counter, unbuffered)
	defer release()
	record := h.RR(counter, slices.Concat([]string{"record", "-o", "/tmp/probe"}, flags, probePrograms[counter])...)
	replay := h.RR(counter, "replay", "-a", "/tmp/probe")
	what := "Recording and replaying with the " + string(counter) + " counter"
	out, err := run(ctx, box, what, "sh", "-c", shellWords(record)+" && "+shellWords(replay))
	switch {
	case err != nil:
		return verdict{}, err
	case noLibrary.pattern.MatchString(out): // the loader goes on without it
		return verdict{}, noLibrary.Error
	case strings.Count(out, "probe passed") != 2:
		return verdict{}, Failure(what, errors.New("the replay did not repeat the output"), out)
	}
	found := verdict{unbuffered: unbuffered}
	for _, doubt := range doubts {
		if doubt.pattern.MatchString(out) {
			found.warnings = append(found.warnings, doubt.Error.Error())
		}
	}
	return found, nil
}

func shellWords(argv []string) string {
	quoted := make([]string, len(argv))
	for i, arg := range argv {
		quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func asFault(err error) *fault.Error {
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		return failure
	}
	return fault.New(fault.Unavailable, "%v.", err)
}
