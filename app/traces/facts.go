package traces

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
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
