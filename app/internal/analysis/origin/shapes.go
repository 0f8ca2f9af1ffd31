package origin

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/control"
	"github.com/rrscope/rrscope/app/view"
)

// Hop is one statement that a value passed through.
type Hop struct {
	view.Site
	Via       string `json:"via,omitempty" jsonschema:"the library function that did it on that line's behalf"`
	Action    string `json:"action" jsonschema:"what the line did with the value"`
	Value     string `json:"value"`
	Computed  bool   `json:"computed,omitempty" jsonschema:"it made a new value, and the next hop is about its operand"`
	Times     int    `json:"times,omitempty" jsonschema:"how often it ran in a row, each time adding the same amount"`
	Through   string `json:"through,omitempty" jsonschema:"the folded lines that only passed the value along to this one. Give depth to see them as hops"`
	Overwrote *Event `json:"overwrote,omitempty" jsonschema:"another thread's write, made after this line had read the old value"`
	Pid       int    `json:"pid"`
	ThreadID  int    `json:"thread_id"`
	Moment    string `json:"moment" jsonschema:"just before it did so"`
}

// Event is one run of a line.
type Event struct {
	view.Site
	Via      string `json:"via,omitempty"`
	ThreadID int    `json:"thread_id,omitempty"`
	Moment   string `json:"moment"`
}

// Question is the arguments of value_origin that ask about a value.
type Question struct {
	Expression string `json:"expression" jsonschema:"names it for value_origin, with this moment and frame_num"`
	Moment     string `json:"moment"`
	FrameNum   int    `json:"frame_num,omitempty"`
}

// Operand is a value that a line computed with.
type Operand struct {
	Question
	Value    string `json:"value"`
	Within   string `json:"within,omitempty" jsonschema:"the variable that it is part of, if the expression is an address"`
	Previous bool   `json:"previous,omitempty" jsonschema:"it is the old value of what the line wrote"`
	Writer   *Event `json:"writer,omitempty" jsonschema:"the line that last wrote it, if any did"`
}

// Decision is a branch that chose a value.
type Decision struct {
	control.Decision
	Decided string     `json:"decided" jsonschema:"the value that it settled"`
	Skipped *view.Site `json:"skipped,omitempty" jsonschema:"the assignment that it turned away from"`
}

// Suspect is a sign of a fault on a value's way.
type Suspect struct {
	Kind string `json:"kind" jsonschema:"narrowed, overflow, lost-update, returned-frame, freed, uninitialized, or differs from a run that went right"`
	Event
	Description string `json:"description"`
}

// ChainEnd is why a chain stops.
type ChainEnd struct {
	Reason      string     `json:"reason" jsonschema:"constant, computed, input, allocated, freed, dangling, initial, uninitialized, optimized-out, depth, interrupted or lost"`
	Description string     `json:"description"`
	Instruction string     `json:"instruction,omitempty"`
	Inputs      []view.Var `json:"inputs,omitempty" jsonschema:"the variables on the last hop's line, just before it ran"`
	Operands    []Operand  `json:"operands,omitempty" jsonschema:"what it was computed from, apart from constants, the likeliest first"`
	Indexes     []Operand  `json:"indexes,omitempty" jsonschema:"what chose the array element that the value was first read from"`
	Decisions   []Decision `json:"decisions,omitempty" jsonschema:"the branch that chose the value, then the one that chose that branch's operand, and so on"`
}

// Origin is where a value came from.
type Origin struct {
	Expression   string          `json:"expression"`
	Value        string          `json:"value"`
	Caveat       string          `json:"caveat,omitempty"`
	Followed     string          `json:"followed,omitempty" jsonschema:"which part was followed, if not the whole value"`
	Summary      string          `json:"summary"`
	Suspects     []Suspect       `json:"suspects,omitempty" jsonschema:"look at these first"`
	Hops         []Hop           `json:"hops" jsonschema:"backwards in time: the last write first, the origin last"`
	End          ChainEnd        `json:"end"`
	Scene        *analysis.Scene `json:"scene,omitempty" jsonschema:"the stack and variables at the last hop"`
	Next         *view.Call      `json:"next,omitempty"`
	Alternatives []view.Call     `json:"alternatives,omitempty"`
	view.More
}

// Match is one place in the output that has the text.
type Match struct {
	Occurrence int    `json:"occurrence"`
	Text       string `json:"text" jsonschema:"its line"`
	Stream     string `json:"stream"`
	Pid        int    `json:"pid"`
}

// OutputOrigin is where some printed text came from.
type OutputOrigin struct {
	Trace       string  `json:"trace"`
	SessionID   string  `json:"session_id" jsonschema:"opened where the text was printed"`
	Match       Match   `json:"match" jsonschema:"the occurrence that was followed"`
	Part        string  `json:"part" jsonschema:"the number or word in it that was followed"`
	Occurrences int     `json:"occurrences"`
	Others      []Match `json:"others,omitempty" jsonschema:"some other occurrences"`
	Origin
}
