package analysis

import (
	"github.com/rrscope/rrscope/app/view"
)

// StackFrame is one frame of a stack in an answer.
type StackFrame struct {
	FrameNum int `json:"frame_num"`
	view.Place
	Library string `json:"library,omitempty"`
	User    bool   `json:"user,omitempty" jsonschema:"your own code, not a runtime or system library"`
}

// Scene is what can be seen at one moment.
type Scene struct {
	Moment   string `json:"moment,omitempty"`
	Pid      int    `json:"pid,omitempty"`
	ThreadID int    `json:"thread_id,omitempty"`
	FrameNum int    `json:"frame_num" jsonschema:"the innermost frame of your own code, which the place, locals and listing are of"`
	view.Site
	Stack   []StackFrame      `json:"stack,omitempty"`
	Locals  []view.Var        `json:"locals,omitempty"`
	Listing []view.SourceLine `json:"listing,omitempty"`
	Missing string            `json:"missing,omitempty" jsonschema:"why there is no listing: no debug info, or no source"`
	view.PythonStack
}
