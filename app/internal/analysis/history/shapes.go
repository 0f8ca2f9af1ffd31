package history

import (
	"strings"

	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/view"
)

// Write is one write to watched memory, or one read of it.
type Write struct {
	Before string `json:"before"`
	After  string `json:"after"`
	Read   bool   `json:"read,omitempty" jsonschema:"it only read the value"`
	view.Site
	Via          string `json:"via,omitempty" jsonschema:"the library function or system call that did it"`
	Address      string `json:"address,omitempty" jsonschema:"given if the memory had another address there"`
	EarlierOwner bool   `json:"earlier_owner,omitempty" jsonschema:"it is from before the present heap block was allocated, so it was to another object"`
	Pid          int    `json:"pid"`
	ThreadID     int    `json:"thread_id"`
	GoroutineID  int    `json:"goroutine_id,omitempty"`
	Moment       string `json:"moment" jsonschema:"just after the write"`
	MomentBefore string `json:"moment_before,omitempty" jsonschema:"just before it, on its own line; a system call has none"`
}

// History is a page of the writes to some memory.
type History struct {
	Expression  string  `json:"expression"`
	Condition   string  `json:"condition,omitempty"`
	Address     string  `json:"address"`
	Span        string  `json:"span" jsonschema:"the part of the recording that was searched"`
	NewestFirst bool    `json:"newest_first,omitempty"`
	Writes      []Write `json:"writes"`
	Unreadable  int     `json:"unreadable,omitempty" jsonschema:"writes for which the condition could not be evaluated; they are not listed or in total"`
	answers.Progress
}

// subject tells a session's histories apart.
func (h History) subject() string {
	return strings.TrimSpace(h.Expression + " " + h.Address + " " + h.Condition)
}

// heading is what a search learns beside its rows.
type heading struct {
	Address, Span string
	Unreadable    int
}
