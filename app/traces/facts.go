package traces

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/rrtrace"
)

const (
	factsFile    = "rrscope.json"
	maxFactsSize = 64 << 10
)

// Facts are what rrscope knows about a recording and rr does not store. They
// travel inside the trace's folder, and are empty for a trace from plain rr.
type Facts struct {
	Counter     host.Counter `json:"counter"`
	RRVersion   string       `json:"rr_version"`
	RecordedAt  time.Time    `json:"recorded_at"`
	Cwd         string       `json:"cwd"`
	Attempt     int          `json:"attempt"`
	CutOffEvent int64        `json:"cut_off_event,omitempty"`
	Interrupted bool         `json:"interrupted,omitempty"` // the caller cut it off, not the timeout
	Warnings    []string     `json:"warnings,omitempty"`

	Environment string    `json:"environment,omitempty"`
	Test        string    `json:"test,omitempty"`   // ctest's name for the run
	Ruling      string    `json:"ruling,omitempty"` // "passed" or "failed", if a runner said so
	Siblings    []Sibling `json:"siblings,omitempty"`
	Failed      *bool     `json:"failed,omitempty"` // as record said; older traces do not have it

	// What tells runs of one program, and of one command, from others. A command can be too long to keep.
	Program       string `json:"program,omitempty"`
	CommandDigest string `json:"command_digest,omitempty"`

	Typed *Typed `json:"typed,omitempty"`
}

const ruledPassed, ruledFailed = "passed", "failed"

// Sibling is the trace of another program of the same command, which failed too.
type Sibling struct {
	Name string `json:"name"`
	ID   string `json:"id"` // the name may since have gone to another trace
}

// Siblings returns those of a trace's siblings that are still in the library.
func (l *Library) Siblings(t *Trace) (siblings []*Trace) {
	for _, sibling := range t.Facts.Siblings[:min(len(t.Facts.Siblings), maxKept)] {
		if other, err := l.Find(sibling.Name); err == nil && other.ID == sibling.ID && other.ID != t.ID {
			siblings = append(siblings, other)
		}
	}
	return siblings
}

func siblingsOf(r *run, kept []*run) (siblings []Sibling) {
	for _, other := range kept {
		if other != r {
			siblings = append(siblings, Sibling{other.draft.name, other.trace.ID})
		}
	}
	return siblings
}

// readFacts gives no facts rather than an error: the trace is usable without them.
func readFacts(dir string) (facts Facts) {
	file, err := rrtrace.OpenFile(dir, factsFile)
	if err != nil {
		return Facts{}
	}
	defer func() { _ = file.Close() }()
	err = json.NewDecoder(io.LimitReader(file, maxFactsSize)).Decode(&facts)
	if err != nil || (facts.Counter != host.Hardware && facts.Counter != host.Software) {
		return Facts{}
	}
	return facts
}

func (f Facts) write(dir string) error {
	text, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	return diskFailure(os.WriteFile(filepath.Join(dir, factsFile), append(text, '\n'), 0o400))
}

func (r *run) addOwnFiles(ctx context.Context) error {
	h := r.draft.library.host
	facts := Facts{
		Counter: r.counter, RRVersion: h.RRVersion, RecordedAt: r.started.UTC(), Cwd: r.Cwd, Attempt: r.attempt,
		CutOffEvent: r.trace.CutOffEvent, Interrupted: r.interrupted, Environment: r.box.Root().Name, Test: r.test, Ruling: r.ruling, Siblings: r.siblings,
		Failed: new(r.recording.Failed), Program: r.programKey(), Typed: r.asTyped,
		CommandDigest: fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(r.Command, "\x00")))),
	}
	written, err := r.trace.outputSize(ctx)
	if err != nil {
		return err
	}
	// The saved output is of use only if the trace's system calls account for every byte of it.
	if extra := r.output.Size() - written; extra > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf(
			"The output tool cannot show %d bytes that went through a reopened /dev/stdout, /dev/stderr or /dev/tty.", extra))
	} else if extra == 0 && !r.saved.overflowed {
		if err := os.WriteFile(filepath.Join(r.draft.dir(), outputFile), r.saved.data, 0o400); err != nil {
			return diskFailure(err)
		}
	}
	facts.Warnings = r.warnings
	return facts.write(r.draft.dir())
}
