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
	group.Go(func() error { return h.findGDB(ctx, box) })
	group.Go(func() error { return h.chooseCounter(ctx, box, cfg.Counter) })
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

func (h *Host) chooseCounter(ctx context.Context, box *sandbox.Sandbox, setting string) (err error) {
	switch forced := Counter(strings.ToLower(strings.TrimSpace(setting))); forced {
	case Hardware, Software:
		h.Counter, h.Reason = forced, "RRSCOPE_COUNTER asks for it."
		h.Warnings, err = h.try(ctx, box, forced)
		return err
	case "auto", "":
	default:
		return fault.New(fault.Invalid, "The counter cannot be %q.", setting).Then("Set RRSCOPE_COUNTER to auto, hardware or software.")
	}
	if err = h.tryReliably(ctx, box, Hardware); err == nil {
		h.Counter, h.Reason = Hardware, "The hardware counter passed a record-and-replay probe."
		return nil
	}
	h.Counter, h.Reason = Software, asFault(err).Cause
	h.Warnings, err = h.try(ctx, box, Software)
	return err
}

// tryReliably is try, with rr's own doubt about the counter taken as a failure.
func (h *Host) tryReliably(ctx context.Context, box *sandbox.Sandbox, counter Counter) error {
	warnings, err := h.try(ctx, box, counter)
	if err == nil && len(warnings) > 0 {
		return zenWarning
	}
	return err
}

// try records a program and replays it.
func (h *Host) try(ctx context.Context, box *sandbox.Sandbox, counter Counter) (warnings []string, err error) {
	if counter == Hardware {
		if failure := openCounter(); failure != nil {
			return nil, failure
		}
	}
	if warnings, err = h.recordAndReplay(ctx, box, counter); err == nil {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.verdicts[counter] = verdict{warnings: warnings}
	}
	return warnings, err
}

func (h *Host) recordAndReplay(ctx context.Context, box *sandbox.Sandbox, counter Counter) (warnings []string, err error) {
	flags, release := h.RecordFlags(counter)
	defer release()
	record := h.RR(counter, slices.Concat([]string{"record", "-o", "/tmp/probe"}, flags, probePrograms[counter])...)
	replay := h.RR(counter, "replay", "-a", "/tmp/probe")
	what := "Recording and replaying with the " + string(counter) + " counter"
	out, err := run(ctx, box, what, "sh", "-c", shellWords(record)+" && "+shellWords(replay))
	if err != nil {
		return nil, err
	}
	if strings.Count(out, "probe passed") != 2 {
		return nil, Failure(what, errors.New("the replay did not repeat the output"), out)
	}
	if counter == Hardware && strings.Contains(out, "SpecLockMap") {
		warnings = append(warnings, zenWarning.Error())
	}
	return warnings, nil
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
