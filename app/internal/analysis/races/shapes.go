// Package races finds the data races of a recording. docs/races.md has the design.
package races

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/view"
)

// Races is the data races of one recorded process.
type Races struct {
	SessionID  string     `json:"session_id,omitempty" jsonschema:"the session that keeps this as evidence; a new one is at the first race"`
	Trace      string     `json:"trace"`
	Pid        int        `json:"pid"`
	Summary    string     `json:"summary"`
	Races      []Race     `json:"races" jsonschema:"one for each pair of source lines: those that the failure depends on first, then those that lost an update"`
	Total      int        `json:"total"`
	Complete   bool       `json:"complete" jsonschema:"false if an interrupt or a limit ended the search"`
	NotChecked []string   `json:"not_checked,omitempty" jsonschema:"what a race could hide in"`
	Next       *view.Call `json:"next,omitempty"`
	view.More
}

// Race is two lines that use the same memory, at least one to write it, with nothing to put them in order.
type Race struct {
	Summary  string `json:"summary"`
	Variable string `json:"variable,omitempty" jsonschema:"as the code names it; absent if the debug info does not"`
	Address  string `json:"address"`
	Size     int    `json:"size"`

	First  Access `json:"first" jsonschema:"the earlier in this run; if an update was lost, the write that was lost"`
	Second Access `json:"second" jsonschema:"the later; if an update was lost, the write that replaced it"`

	Lost        bool    `json:"lost" jsonschema:"in this run a thread read the variable, another wrote it, and the first wrote over that without reading it again"`
	LostUpdates int     `json:"lost_updates,omitempty" jsonschema:"how often that happened; each time can undo many writes"`
	StaleRead   *Access `json:"stale_read,omitempty" jsonschema:"if an update was lost, the read that the second access went by. It came before the first."`

	FailureDepends bool   `json:"failure_depends" jsonschema:"the failure's bad value was made from this memory; false means only that no such link was found"`
	Aim            string `json:"aim,omitempty" jsonschema:"for record, to make this race strike"`
}

// Access is one read or write of a race.
type Access struct {
	Action      string `json:"action" jsonschema:"read, write or free"`
	Value       string `json:"value,omitempty" jsonschema:"what it read or wrote"`
	ThreadID    int    `json:"thread_id"`
	GoroutineID int    `json:"goroutine_id,omitempty"`
	FrameNum    int    `json:"frame_num" jsonschema:"the innermost frame of your own code, which the place is of"`
	view.Site
	Via    string                `json:"via,omitempty" jsonschema:"the library function that did it on that line's behalf"`
	Locks  []string              `json:"locks" jsonschema:"the locks that the thread held"`
	Stack  []analysis.StackFrame `json:"stack,omitempty"`
	Moment string                `json:"moment" jsonschema:"just before it"`
}

// Accesses returns a race's two or three, in the order in which they ran.
func (r Race) Accesses() []Access {
	if r.StaleRead == nil {
		return []Access{r.First, r.Second}
	}
	return []Access{*r.StaleRead, r.First, r.Second}
}
