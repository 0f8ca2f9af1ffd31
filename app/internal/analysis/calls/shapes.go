package calls

import (
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/view"
)

// Hit is one arrival at a location.
type Hit struct {
	Number int `json:"hit" jsonschema:"counted from 1"`
	view.Place
	Inlined     bool              `json:"inlined,omitempty"`
	Args        map[string]string `json:"args,omitempty"`
	Print       map[string]string `json:"print,omitempty"`
	ReturnValue string            `json:"return_value,omitempty"`
	Threw       bool              `json:"threw,omitempty" jsonschema:"an exception, a panic or a longjmp left the call"`
	Caller      *view.Place       `json:"caller,omitempty"`
	ThreadID    int               `json:"thread_id"`
	GoroutineID int               `json:"goroutine_id,omitempty"`
	Moment      string            `json:"moment"`
}

// Calls is a page of the hits of a location.
type Calls struct {
	Location   string `json:"location"`
	Hits       []Hit  `json:"hits"`
	Unreadable int    `json:"unreadable,omitempty" jsonschema:"hits at which the condition could not be evaluated; they are not listed or in total"`
	Note       string `json:"note,omitempty"`
	answers.Progress
}
