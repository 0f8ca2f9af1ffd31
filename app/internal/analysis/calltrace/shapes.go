package calltrace

import (
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

// TraceStep is one line that a call ran, or a run of repeats.
type TraceStep struct {
	Line    int               `json:"line"`
	Source  string            `json:"source,omitempty"`
	Folded  string            `json:"folded,omitempty" jsonschema:"stands for further turns of a loop"`
	Changed map[string]string `json:"changed,omitempty" jsonschema:"the new values of the locals that it changed"`
	Moment  string            `json:"moment" jsonschema:"just before it ran"`
}

// CallTrace is one call from entry to return.
type CallTrace struct {
	view.Place
	Args        map[string]string `json:"args,omitempty"`
	Steps       []TraceStep       `json:"steps"`
	Returned    bool              `json:"returned"`
	ReturnValue string            `json:"return_value,omitempty"`
	Ending      string            `json:"ending"`
	view.More
}

// Recheck implements source.Quoter. The steps are all of one file, so its warning is given once.
func (t *CallTrace) Recheck(warningOf func(view.Place) string) {
	if warning := warningOf(t.Place); !strings.Contains(t.Ending, warning) {
		t.Ending += " " + warning
	}
}
