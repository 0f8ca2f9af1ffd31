package control

import (
	"fmt"

	"github.com/rrscope/rrscope/app/view"
)

// Turn is which way a branch went.
type Turn struct {
	WentTo int    `json:"went_to,omitempty" jsonschema:"the line that it led to"`
	NotTo  int    `json:"not_to,omitempty" jsonschema:"the line that the other way leads to"`
	Rest   string `json:"rest_of_line,omitempty" jsonschema:"ran or skipped, where both ways lead to the same next line"`
}

// String words the turn so that it can follow "it".
func (t Turn) String() string {
	switch {
	case t.Rest != "":
		return t.Rest + " the rest of the line"
	case t.WentTo != 0 && t.NotTo != 0:
		return fmt.Sprintf("went to line %d, not %d", t.WentTo, t.NotTo)
	case t.WentTo != 0:
		return fmt.Sprintf("went to line %d", t.WentTo)
	case t.NotTo != 0:
		return fmt.Sprintf("did not go to line %d", t.NotTo)
	}
	return "stayed within the line"
}

// Operand is a value that a branch tested.
type Operand struct {
	Expression string `json:"expression,omitempty" jsonschema:"names it for value_origin, with the decision's moment and frame_num"`
	Value      string `json:"value"`
	ResultOf   string `json:"result_of,omitempty" jsonschema:"the function that had just returned it"`
	Library    bool   `json:"library,omitempty" jsonschema:"that function is not your own code"`
}

// Decision is one run of a branch.
type Decision struct {
	view.Site
	Turn
	Compared string            `json:"compared,omitempty" jsonschema:"what the machine code found, which may be the line's test turned round"`
	Operands []Operand         `json:"operands,omitempty" jsonschema:"what it tested, apart from constants"`
	Values   map[string]string `json:"values,omitempty" jsonschema:"the variables that the line names"`
	Times    string            `json:"times,omitempty" jsonschema:"how often it ran, for a branch that never led to the location"`
	ThreadID int               `json:"thread_id"`
	FrameNum int               `json:"frame_num,omitempty"`
	Moment   string            `json:"moment" jsonschema:"just before the test"`
}

// Why is why a line ran, or did not.
type Why struct {
	view.Site
	Ran       bool        `json:"ran"`
	Moment    string      `json:"moment,omitempty" jsonschema:"the run of it that is explained"`
	Summary   string      `json:"summary"`
	Decisions []Decision  `json:"decisions" jsonschema:"nearest first. If it did not run, the first turned away from it, and the rest led to the first"`
	Others    []Decision  `json:"others,omitempty" jsonschema:"branches that turned away from it in other callers"`
	Uncalled  []view.Site `json:"uncalled,omitempty" jsonschema:"the calls that would have led to its function, and never ran either"`
	Caveat    string      `json:"caveat,omitempty"`
	Next      *view.Call  `json:"next,omitempty"`
}
