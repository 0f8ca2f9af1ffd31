package output

import (
	"github.com/rrscope/rrscope/app/internal/answers"
)

// OutputLine is one line that a process wrote.
type OutputLine struct {
	Text   string `json:"text"`
	Stream string `json:"stream"`
	Pid    int    `json:"pid"`
	Moment string `json:"moment" jsonschema:"when the system call that wrote it returned; buffered output is written later than it is printed"`
}

// Output is a page of a trace's output.
type Output struct {
	Lines []OutputLine `json:"lines"`
	answers.Progress
}
