package calltrace

import (
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis/control"
	"github.com/rrscope/rrscope/app/view"
)

// Effects is what some lines changed beside the locals.
type Effects struct {
	Wrote     map[string]string `json:"wrote,omitempty" jsonschema:"and of other memory: what it wrote itself, and what changed behind the call's pointers"`
	Watched   map[string]string `json:"watched,omitempty" jsonschema:"and of the watched expressions"`
	OthersRan bool              `json:"others_ran,omitempty" jsonschema:"another thread ran meanwhile, and may have made some of those changes"`
}

// TraceStep is one line that a call ran, or a run of repeats.
type TraceStep struct {
	Line     int    `json:"line"`
	Function string `json:"function,omitempty" jsonschema:"given where the call holds inlined code"`
	File     string `json:"file,omitempty" jsonschema:"if not the call's own"`
	Source   string `json:"source,omitempty"`
	Folded   string `json:"folded,omitempty" jsonschema:"stands for further turns of a loop"`
	control.Turn
	Changed map[string]string `json:"changed,omitempty" jsonschema:"the new values of the locals that it changed"`
	Effects
	Turns  []LoopTurn `json:"turns,omitempty" jsonschema:"the first and last of those turns, and one for the rest"`
	Moment string     `json:"moment" jsonschema:"just before it ran"`
}

// LoopTurn is one folded turn of a loop, or several.
type LoopTurn struct {
	Lines   []int             `json:"lines,omitempty"`
	Times   string            `json:"times,omitempty" jsonschema:"how many turns it stands for, if its lines are left out"`
	Changed map[string]string `json:"changed,omitempty" jsonschema:"the new values of the locals that it changed"`
	Effects
}

// CallTrace is one call from entry to return.
type CallTrace struct {
	view.Place
	Args        map[string]string `json:"args,omitempty"`
	Watching    map[string]string `json:"watching,omitempty" jsonschema:"the watched expressions at the start"`
	Steps       []TraceStep       `json:"steps"`
	Returned    bool              `json:"returned"`
	ReturnValue string            `json:"return_value,omitempty"`
	Ending      string            `json:"ending"`
	view.More
}

// Recheck implements source.Quoter. The steps are mostly of one file, so its warning is given once.
func (t *CallTrace) Recheck(warningOf func(view.Place) string) {
	if warning := warningOf(t.Place); !strings.Contains(t.Ending, warning) {
		t.Ending += " " + warning
	}
}
