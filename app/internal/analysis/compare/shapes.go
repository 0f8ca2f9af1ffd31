// Package compare finds where a failing run parts from a passing one.
package compare

import (
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

// The names of the two runs.
const (
	Failing = "failing"
	Passing = "passing"
)

// Comparison is where a failing run parts from a passing one.
type Comparison struct {
	SessionID string `json:"session_id" jsonschema:"that of the failing run"`
	Summary   string `json:"summary"`
	Failing   Run    `json:"failing"`
	Passing   Run    `json:"passing"`

	Suspects    []Suspect        `json:"suspects,omitempty" jsonschema:"for runs of different input: lines that may have led to the failure or the wrong text, those first that acted least as in the passing run"`
	Differences []Difference     `json:"differences" jsonschema:"your lines that ran in only one of the runs, the most suspect first"`
	Calls       []CallDifference `json:"calls,omitempty" jsonschema:"the first calls whose arguments or results differ, for two runs of one command or of the same lines"`
	Notes       []string         `json:"notes,omitempty" jsonschema:"what it could not see"`
	Next        *view.Call       `json:"next,omitempty"`
	view.More
}

// Run is one side of a comparison.
type Run struct {
	Trace     string `json:"trace"`
	SessionID string `json:"session_id,omitempty" jsonschema:"a new session in that trace, for its moments"`
	Pid       int    `json:"pid"`
	Command   string `json:"command"`
	Part      string `json:"part,omitempty" jsonschema:"the tests that stand for the run, if not all of the process does"`
	Lines     int    `json:"lines" jsonschema:"how many of your lines it ran"`
	OnlyHere  int    `json:"only_here" jsonschema:"how many of those the other run did not"`
}

// Suspect is a line of the failing run that may have led to its failure.
type Suspect struct {
	view.Site
	Unused bool     `json:"unused,omitempty" jsonschema:"the failure used nothing from it, but it ran before what was used, where a step may have been left out"`
	Signs  []string `json:"signs,omitempty" jsonschema:"what it did that it did not do in its first 2,000 runs in the passing run"`
	Visit
}

// Relation says how a suspect bears on what went wrong, such as "the failure".
func (s Suspect) Relation(wrong string) string {
	if s.Unused {
		return wrong + " used nothing from it, but a step may be missing there"
	}
	return wrong + " depends on it"
}

// Reasons is Relation, followed by the signs.
func (s Suspect) Reasons(wrong string) string {
	return strings.Join(append([]string{s.Relation(wrong)}, s.Signs...), ", and ")
}

// Difference is some lines of one function that ran in only one run, for one reason. Its place is the most suspect of them.
type Difference struct {
	OnlyIn string `json:"only_in" jsonschema:"failing or passing"`
	view.Site
	Lines       []int     `json:"lines,omitempty" jsonschema:"all of them, if there are several"`
	Moment      string    `json:"moment" jsonschema:"when that run first came here"`
	Changed     bool      `json:"changed,omitempty" jsonschema:"the other run's source does not have this line"`
	Feeds       bool      `json:"feeds_failure,omitempty" jsonschema:"the failure, or the wrong text, depends on what this line did"`
	Consequence bool      `json:"consequence,omitempty" jsonschema:"it only follows from the failure: an error path, or what an early end cut off"`
	DecidedBy   *Decision `json:"decided_by,omitempty"`
}

// Decision is the branch or call that led to a difference. Its place is in the source of the run that has the difference.
type Decision struct {
	Kind string `json:"kind" jsonschema:"branch or call"`
	view.Site
	Failing *Visit `json:"failing,omitempty" jsonschema:"absent if the failing run never came there"`
	Passing *Visit `json:"passing,omitempty" jsonschema:"absent if the passing run never came there"`
}

// Visit is one run at a line.
type Visit struct {
	Moment string            `json:"moment"`
	Values map[string]string `json:"values,omitempty" jsonschema:"of the variables on that line; before it ran; given for the first few"`
}

// CallDifference is a call that both runs made, with other values. Its place is the function's, in the failing run.
type CallDifference struct {
	view.Place
	Number  int      `json:"number" jsonschema:"which call of that function it was, from 1"`
	Differs []string `json:"differs" jsonschema:"the names of the arguments that differ, or result"`
	Failing CallSide `json:"failing"`
	Passing CallSide `json:"passing"`
}

// CallSide is a call in one run.
type CallSide struct {
	Moment string            `json:"moment" jsonschema:"its start or, if the result differs, its return"`
	Args   map[string]string `json:"args,omitempty"`
	Result string            `json:"result,omitempty"`
}
