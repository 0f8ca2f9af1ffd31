package query

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// This file works out what failed from the trace and its output alone, with no replay.

const (
	lastLines = 12
	maxOthers = 5
)

// What runtimes print when they give up.
var announcements = []struct {
	kind    string
	pattern *regexp.Regexp
}{
	{"sanitizer", regexp.MustCompile(`(ERROR|WARNING): \w+Sanitizer: .*|^\S+:\d+:\d+: runtime error: .*`)},
	{"panic", regexp.MustCompile(`^thread '.*panicked at .*|^(panic|fatal error): .*`)},
	{"exception", regexp.MustCompile(`^terminate called after .*`)},
	{"assertion", regexp.MustCompile(`Assertion .* failed\.?$`)},
	{"abort", regexp.MustCompile(`^\*\*\* .* \*\*\*.*|^pure virtual method called|^terminate called without .*|^fatal runtime error: .*|^(free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): .*|^(double free|corrupted ).*`)},
}

// said is what one process printed that bears on its failure.
type said struct {
	kind      string // of the announcement, or empty
	message   string
	at        moment.Moment // of the announcement
	open      bool          // the next line may complete the message
	lastError OutputLine    // its last line on stderr
}

// failure is the process that failed, and what is known of how.
type failure struct {
	kind    string
	process *traces.Process
	said
	output []string
	others []string
}

func (s *Service) findFailure(ctx context.Context, trace *traces.Trace, index *traces.Index) (f failure, err error) {
	transcripts := map[int]*said{}
	for line, err := range s.lines(ctx, trace) {
		if err != nil {
			return f, err
		}
		f.output = append(f.output[max(0, len(f.output)+1-lastLines):], view.Shorten(line.Text, 300))
		if line.Stream == "stderr" {
			if transcripts[line.Pid] == nil {
				transcripts[line.Pid] = &said{}
			}
			transcripts[line.Pid].hear(line)
		}
	}
	f.process, f.kind = blame(trace, index, transcripts)
	if heard := transcripts[f.process.Pid]; heard != nil {
		f.said = *heard
	}
	for _, other := range index.Processes {
		if other != f.process && endedBadly(trace, other) && len(f.others) < maxOthers {
			f.others = append(f.others, fmt.Sprintf("Process %d (%s) %s.", other.Pid, session.CommandOf(other), other.Ending()))
		}
	}
	return f, nil
}

func (s *said) hear(line OutputLine) {
	text := strings.TrimSpace(line.Text)
	if text == "" {
		return
	}
	s.lastError = line
	if s.open {
		// Rust puts its message on the line after the place, and C++ its what().
		if s.open = false; strings.HasSuffix(s.message, ":") || strings.HasPrefix(text, "what():") || strings.HasPrefix(text, "terminate called without") {
			s.message += " " + view.Shorten(strings.Replace(text, "what():  ", "with the message: ", 1), 300)
			return
		}
	}
	// A sanitizer's first report is the cause of any others. For the rest, the last is the one that was fatal.
	for _, announcement := range announcements {
		if message := announcement.pattern.FindString(text); message != "" && s.kind != "sanitizer" && !s.isAftermath(message) {
			s.kind, s.message, s.open = announcement.kind, view.Shorten(message, 300), true
			s.at, _ = moment.Parse(line.Moment) // it was made from one
			return
		}
	}
}

// isAftermath spots a Rust thread that panics only because the one that it joined, or shared a lock with, did.
func (s *said) isAftermath(message string) bool {
	return s.kind == "panic" && strings.HasPrefix(message, "thread '") && !strings.HasPrefix(s.message, message[:strings.LastIndex(message, " panicked")+1])
}

func cutOff(trace *traces.Trace, p *traces.Process) bool {
	return trace.TimedOut && p.End >= trace.CutOffEvent
}

// Signals by which one process ends another on purpose.
var dismissals = []syscall.Signal{syscall.SIGPIPE, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL}

func endedBadly(trace *traces.Trace, p *traces.Process) bool {
	if p.Exit == nil || cutOff(trace, p) {
		return false
	}
	return p.Exit.Code != 0 || (p.Exit.Signal != 0 && (p.Ppid == 0 || !slices.Contains(dismissals, syscall.Signal(p.Exit.Signal))))
}

// blame picks the process to look at: the first to crash or to announce a failure,
// else one that hung, else the one whose bad exit status the others only passed on.
func blame(trace *traces.Trace, index *traces.Index, transcripts map[int]*said) (*traces.Process, string) {
	byEnd := slices.SortedStableFunc(slices.Values(index.Processes), func(a, b *traces.Process) int { return int(a.End - b.End) })
	for _, p := range byEnd {
		heard, bad := transcripts[p.Pid], endedBadly(trace, p)
		crashed := bad && p.Exit.Signal != 0
		switch {
		case heard != nil && (heard.kind == "sanitizer" || (heard.kind == "panic" && (bad || strings.HasPrefix(heard.message, "thread '")))):
			return p, heard.kind
		case crashed && p.Exit.Signal != int(syscall.SIGABRT):
			return p, "signal"
		case crashed && heard != nil && heard.kind != "":
			return p, heard.kind
		case crashed:
			return p, "abort"
		}
	}
	if trace.TimedOut {
		return hung(trace, index), "hang"
	}
	slices.Reverse(byEnd)
	return blameExit(trace, index.Processes[0], byEnd)
}

// blameExit follows a bad exit status down from the root. byEnd has the last process to end first.
func blameExit(trace *traces.Trace, root *traces.Process, byEnd []*traces.Process) (*traces.Process, string) {
	blamed := root
	if !endedBadly(trace, root) {
		at := slices.IndexFunc(byEnd, func(p *traces.Process) bool { return endedBadly(trace, p) && !isSystemTool(p) })
		if at < 0 {
			return root, "none"
		}
		blamed = byEnd[at]
	}
	for _, p := range byEnd { // a child ends before the parent that reports it
		if p.Ppid == blamed.Pid && endedBadly(trace, p) && (isSystemTool(blamed) || !isSystemTool(p)) {
			blamed = p
		}
	}
	for _, p := range byEnd { // a wrapper such as timeout reports that it killed its child
		if isSystemTool(blamed) && p.Ppid == blamed.Pid && !isSystemTool(p) && p.Exit != nil && p.Exit.Signal != 0 {
			return p, "signal"
		}
	}
	return blamed, "exit"
}

// isSystemTool reports whether a process is a shell, grep or the like, whose exit status is often just an answer.
func isSystemTool(p *traces.Process) bool {
	exe := p.LastImage().Exe
	return strings.HasPrefix(exe, "/usr/bin/") || strings.HasPrefix(exe, "/bin/")
}

// hung picks, of the processes that the timeout ended, the youngest that is the user's own: its ancestors wait for it.
func hung(trace *traces.Trace, index *traces.Index) *traces.Process {
	best := index.Processes[0]
	for _, p := range index.Processes {
		if cutOff(trace, p) && p.Start < trace.CutOffEvent && (!cutOff(trace, best) || isSystemTool(best) || !isSystemTool(p)) {
			best = p
		}
	}
	return best
}

// lastFault returns the last signal that an instruction of the process raised, if there is one.
func lastFault(ctx context.Context, trace *traces.Trace, p *traces.Process) (fault *traces.Signal, err error) {
	for frame, err := range trace.Frames(ctx, p.LastImage().Event) {
		if err != nil || frame.Event > p.End {
			return fault, err
		}
		if info := frame.Signal; frame.Kind == rrtrace.Signal && info.Deterministic &&
			slices.ContainsFunc(p.Threads, func(t traces.Thread) bool { return t.Tid == frame.Tid }) {
			fault = &traces.Signal{Event: frame.Event, Tid: frame.Tid, Number: info.Number, Code: info.Code, Address: info.Address}
		}
	}
	return fault, nil
}
