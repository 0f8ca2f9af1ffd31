package output

import (
	"github.com/rrscope/rrscope/app/internal/analysis/origin"
	"github.com/rrscope/rrscope/app/internal/answers"
)

// OutputLine is one line that a process wrote.
type OutputLine struct {
	Text   string `json:"text"`
	Stream string `json:"stream"`
	Pid    int    `json:"pid"`
	Moment string `json:"moment" jsonschema:"when the system call that wrote it returned; buffered output is written later than it is printed"`

	Printed *origin.Event `json:"printed,omitempty" jsonschema:"your own line that printed it, and the moment. Given when there are at most 20 lines, and for the first 20 that match a pattern"`
}

// row is a line as it is stored.
type row struct {
	OutputLine
	Offset int64 `json:"offset,omitempty"` // of its first byte, in what the system call wrote
}

// Output is a page of a trace's output.
type Output struct {
	Lines []OutputLine `json:"lines"`
	answers.Progress
	Caveat string `json:"caveat,omitempty"`
}
