package origin

import "github.com/rrscope/rrscope/app/view"

// Hop is one statement that a value passed through.
type Hop struct {
	view.Site
	Via      string `json:"via,omitempty" jsonschema:"the library function that did it on that line's behalf"`
	Action   string `json:"action" jsonschema:"what the line did with the value"`
	Value    string `json:"value"`
	Pid      int    `json:"pid"`
	ThreadID int    `json:"thread_id"`
	Moment   string `json:"moment" jsonschema:"just before it did so"`
}

// ChainEnd is why a chain of copies stops.
type ChainEnd struct {
	Reason      string     `json:"reason" jsonschema:"constant, computed, input, allocated, freed, initial, uninitialized, optimized-out, depth, interrupted or lost"`
	Description string     `json:"description"`
	Instruction string     `json:"instruction,omitempty"`
	Inputs      []view.Var `json:"inputs,omitempty" jsonschema:"the variables on the last hop's line, just before it ran"`
}

// Origin is where a value came from.
type Origin struct {
	Expression string     `json:"expression"`
	Value      string     `json:"value"`
	Caveat     string     `json:"caveat,omitempty"`
	Followed   string     `json:"followed,omitempty" jsonschema:"which part was followed, if not the whole value"`
	Summary    string     `json:"summary"`
	Hops       []Hop      `json:"hops" jsonschema:"backwards in time: the last write first, the origin last"`
	End        ChainEnd   `json:"end"`
	Next       *view.Call `json:"next,omitempty"`
	view.More
}
