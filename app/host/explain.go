package host

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
)

const (
	orSoftware    = " Or set RRSCOPE_COUNTER=software, which needs no counter."
	paranoidCause = "The host's kernel.perf_event_paranoid setting (%s) denies the hardware counter."
	lowerParanoid = "On the host, not in the container, run `echo kernel.perf_event_paranoid=1 | sudo tee /etc/sysctl.d/99-rrscope.conf && " +
		"sudo sysctl -p /etc/sysctl.d/99-rrscope.conf`, which lasts across reboots."
	paranoidFix = lowerParanoid + " A privileged container does not help." + orSoftware
	newerRR     = "put a newer rr at /usr/local/bin/rr in the image"
	replayThere = "Replay it on the machine that recorded it, or record it again here. Between Intel machines, " +
		"run `rr cpufeatures` here and pass the flags it prints to `rr record` there."
	packThere = "Run `rr pack` on the machine that recorded it, straight after recording, or record it again."
)

// What to say of a trace for which LacksRandomValues holds.
const (
	RandomCause = "The program ran RDRAND or RDSEED, whose values this trace lacks, so whatever depends on them differs in every replay."
	RandomFix   = `Record it again with counter="software", which makes RDRAND repeatable.`
)

// LacksRandomValues reports whether softticks said, in a replay, that the program drew values that were not recorded.
func LacksRandomValues(rrStderr string) bool {
	return strings.Contains(rrStderr, "softticks: warning: The program ran RDRAND or RDSEED, whose values this trace lacks")
}

func unavailable(cause, fix string) *fault.Error {
	return &fault.Error{Code: fault.Unavailable, Cause: cause, Next: fix}
}

var (
	counterFiltered = unavailable("The container's seccomp profile denies perf_event_open, so rr cannot open the hardware counter.",
		"Run the container with `--cap-add SYS_PTRACE --security-opt seccomp=unconfined`, as compose.yaml does."+orSoftware)
	noCounter = unavailable("This machine has no working hardware counter, as is usual in a cloud VM or hosted CI.",
		"Turn on the hypervisor's virtual PMU for faster recording."+orSoftware)
	zenWarning = unavailable("This AMD Zen CPU has speculative locking (SpecLockMap) on, so its counter miscounts and replays may diverge.",
		"Run rr's zen_workaround.py on the physical host; see https://github.com/rr-debugger/rr/wiki/Zen."+orSoftware)
	efficiencyCore = unavailable("rr has to run on an efficiency core of this hybrid CPU, whose counter it cannot use.",
		"Let the container use a performance core (see /sys/devices/cpu_core/cpus). Record a trace from elsewhere again, "+
			"with `rr record --bind-to-cpu` naming one."+orSoftware)
	withoutBuffer = unavailable("rr's system call buffer does not work here, so programs that make many system calls record more slowly. "+
		"Before Linux 6.10 it needs a kernel.perf_event_paranoid of 1.", lowerParanoid)
	countedNothing = when(`counter (?:seems to not|doesn't seem to) be working`, noCounter)
	noLibrary      = when(`softticks\.so.*cannot be preloaded`, unavailable(
		"The library that rr needs here, softticks.so, is missing.", useMake))
)

// doubts are what rr says of a hardware counter that it goes on to use.
var doubts = []known{
	when(`SpecLockMap`, zenWarning),
	when(`freeze_on_smi`, unavailable("This Intel CPU's counter keeps running during firmware interrupts, so a replay may now and then diverge.",
		"On the host, run `echo 'w /sys/devices/cpu/freeze_on_smi - - - - 1' | sudo tee /etc/tmpfiles.d/rrscope.conf && "+
			"sudo systemd-tmpfiles --create rrscope.conf`.")),
	when(`Hardware Lock Elision`, unavailable("This machine cannot count branches inside hardware transactions, so a program that uses lock elision may not replay.",
		`Record such a program with counter="software".`)),
}

// known is one failure of rr, softticks or bubblewrap. $1 in the cause is the pattern's first group.
type known struct {
	pattern *regexp.Regexp
	*fault.Error
}

func when(pattern string, failure *fault.Error) known {
	return known{regexp.MustCompile(pattern), failure}
}

// Causes come before their effects: a changed file also makes a replay diverge.
var knownFailures = []known{
	when(`No space left on device|ENOSPC|Disk quota exceeded|EDQUOT`, unavailable(
		"The disk is full.", "Delete traces with trace_delete, or give the data volume more room.")),
	when(`(?m)^bwrap: (.*(?:namespace|[ug]id map|mount proc|pivot_root|slave|loopback).*)`, unavailable(
		"The sandbox cannot start ($1), and rrscope runs nothing without it.",
		"Run the container privileged, as compose.yaml does by default. Its narrower settings (`--cap-add SYS_PTRACE --security-opt seccomp=unconfined "+
			"--security-opt systempaths=unconfined --security-opt apparmor=unconfined`), and running outside a container, need a host that allows "+
			"unprivileged user namespaces. Ubuntu 24.04 and later do not, unless kernel.apparmor_restrict_unprivileged_userns=0 is set in /etc/sysctl.d, "+
			"which lifts that protection for every program.")),
	when(`(?m)^(?:bwrap: execvp |env: .)(tini|rr|gdb)\b.*No such file`, unavailable(
		"$1 is not installed in the userland.", useMake)),
	noLibrary,
	when(`softticks: 32-bit programs`, &fault.Error{Code: fault.Invalid,
		Cause: "This is a 32-bit program, and the software counter runs only 64-bit x86 code.",
		Next:  "Build it for x86-64, or record it on a machine with a hardware counter."}),
	when(`perf_event_paranoid <= \d, but it is (\d+)`, unavailable(strings.Replace(paranoidCause, "%s", "$1", 1), paranoidFix)),
	when(`Permission denied to use 'perf_event_open'`, unavailable(
		"rr may not open the hardware counter: the container's seccomp profile or the host's kernel.perf_event_paranoid setting denies it.",
		"Run the container with `--security-opt seccomp=unconfined`. "+paranoidFix)),
	when(`Unable to open performance counter`, noCounter),
	countedNothing,
	when(`((?:AMD|Intel) CPU type \S+).* unknown|(Unknown CPU vendor)`, unavailable(
		"This rr does not know this CPU ($1$2).",
		"Set RRSCOPE_MICROARCH to the nearest model that rr knows, or "+newerRR+"."+orSoftware)),
	when(`Forced uarch (.*) isn't known`, unavailable(
		"rr knows no microarchitecture called $1.", "Correct RRSCOPE_MICROARCH, for example to `AMD Zen` or `Intel Skylake`.")),
	when(`Expected \w+ for '([\w<>-]+)' but got result`, unavailable(
		"rr is too old for this kernel or program: it cannot record this use of the $1 system call. The program did not crash.",
		"Turn off the feature that makes the call, or "+newerRR+".")),
	when(`Can't bind to requested CPU (\d+)`, unavailable(
		"The trace was recorded on CPU $1, which this service may not use, and this machine cannot replay it on another.",
		"Add CPU $1 to the container's cpuset, or record again with `rr record --bind-to-cpu=0`.")),
	when(`recorded with CPUID faulting enabled|different CPUID values|defines ticks differently|XSAVE offset/size/alignment differs|bit virtual addresses but`,
		unavailable("Wrong CPU: the trace was recorded on another kind of CPU, which this machine cannot imitate.", replayThere)),
	when(`has an incompatible (?:syscallbuf protocol )?version|rr build is too old to replay`, unavailable(
		"The trace was recorded by another version of rr, which this one cannot replay.", "Record it again with rr 5.9.")),
	when(`trace is incomplete`, unavailable(
		"The trace is incomplete: rr was killed before it finished writing.", "Record it again. Stop rr with SIGTERM and give it 15 seconds.")),
	when(`Failed to stat (.*): replay is impossible`, unavailable(
		"The trace needs $1, which was deleted before the trace was packed.", packThere)),
	when(`Metadata of (.*) changed: replay divergence likely`, unavailable(
		"$1 changed after it was recorded and before the trace was packed.", packThere)),
	when(`Tracees had XSAVEC? but`, unavailable("Wrong CPU: the trace uses XSAVE features that this CPU lacks.", replayThere)),
	when(`(?s)Replay\w+\.cc.*\(task \d+ \(rec:\d+\) at time (\d+)\)|replay_syscall\.cc.*\(task \d+ \(rec:\d+\) at time (\d+)\)`, unavailable(
		"The replay diverged from the recording at event $1$2.",
		"Earlier events can still be debugged. If the trace is from another machine or another rr, replay it there; otherwise record it again.")),
	when(`rr::IOException|kj::Exception`, unavailable(
		"The trace is truncated or damaged.", "Copy it again, or record it again.")),
	when(`(?m)^softticks: (.*)`, unavailable(
		"The software counter failed: $1.", "Record the program on a machine with a hardware counter.")),
	when(`SpecLockMap`, zenWarning),
}

var softticksWarning = regexp.MustCompile(`(?m)^softticks: warning: .*`)

// Explain gives the cause and the fix of a failure that rr, softticks or bubblewrap
// reported on stderr. It returns nil if it does not know the failure.
func Explain(rrStderr string) *fault.Error {
	rrStderr = softticksWarning.ReplaceAllString(rrStderr, "")
	for _, failure := range knownFailures {
		if match := failure.pattern.FindStringSubmatchIndex(rrStderr); match != nil {
			// On x86 rr knows one kind of core, and on the other it merely counts nothing.
			if _, hybrid := performanceCores(); hybrid && failure == countedNothing {
				failure.Error = efficiencyCore
			}
			fill := func(text string) string {
				return view.Shorten(view.Printable(string(failure.pattern.ExpandString(nil, text, rrStderr, match))), 1000)
			}
			return &fault.Error{Code: failure.Code, Cause: fill(failure.Cause), Next: fill(failure.Next)}
		}
	}
	return nil
}

var fatalMessage = regexp.MustCompile(`(?s)\[FATAL [^\]]*\]\s*(.*?)(?:=== Start rr backtrace|Tail of trace dump|$)`)

// Failure is the error to show when rr ended with err while doing what: the
// known cause if there is one, and otherwise rr's own last words.
func Failure(what string, err error, rrStderr string) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || errors.Is(err, context.Canceled) {
		return err
	}
	if failure := Explain(rrStderr); failure != nil {
		return failure
	}
	const room = 800
	words := rrStderr[max(0, len(rrStderr)-room):]
	if match := fatalMessage.FindStringSubmatch(rrStderr); match != nil {
		words = match[1]
	}
	words = view.Shorten(view.Printable(strings.Join(strings.Fields(words), " ")), room)
	if words != "" {
		words = ": " + words
	}
	if err == nil {
		err = errors.New("it ended early")
	}
	return fault.New(fault.Unavailable, "%s failed (%v)%s.", what, err, strings.TrimSuffix(words, ".")).
		Then("Run `rrscope doctor` to check the host.")
}

// useMake is the fix for a binary that was started by itself, and so looks for its tools on the host.
const useMake = "Without Docker, run `make doctor` or `make run`, not rrscope by itself: they build what is missing, " +
	"and say where it is in RRSCOPE_USERLAND and RRSCOPE_SOFTTICKS."
