package calls

import (
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/view"
)

// Hit is one arrival at a location.
type Hit struct {
	Number int `json:"hit" jsonschema:"counted from 1"`
	view.Place
	Args        map[string]string `json:"args,omitempty"`
	Print       map[string]string `json:"print,omitempty"`
	ReturnValue string            `json:"return_value,omitempty"`
	ThreadID    int               `json:"thread_id"`
	Moment      string            `json:"moment"`
}

// Calls is a page of the hits of a location.
type Calls struct {
	Location string `json:"location"`
	Hits     []Hit  `json:"hits"`
	Note     string `json:"note,omitempty"`
	answers.Progress
}
