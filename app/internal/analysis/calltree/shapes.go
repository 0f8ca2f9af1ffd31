package calltree

import "github.com/rrscope/rrscope/app/view"

// Node is one call, or a run of repeats.
type Node struct {
	Depth       int               `json:"depth" jsonschema:"0 for the call that was asked about. A call follows its caller"`
	Function    string            `json:"function,omitempty"`
	File        string            `json:"file,omitempty" jsonschema:"of the line that called it, if not the tree's own"`
	Line        int               `json:"line,omitempty" jsonschema:"that called it"`
	Args        map[string]string `json:"args,omitempty"`
	ReturnValue string            `json:"return_value,omitempty"`
	Ending      string            `json:"ending,omitempty" jsonschema:"given if it did not return"`
	Inlined     bool              `json:"inlined,omitempty"`
	Library     bool              `json:"library,omitempty" jsonschema:"not your own code, so only its calls of your code are shown"`
	Deeper      bool              `json:"deeper,omitempty" jsonschema:"it made calls below the depth asked for"`
	Folded      string            `json:"folded,omitempty" jsonschema:"stands for further calls"`
	Moment      string            `json:"moment,omitempty" jsonschema:"at its start"`
}

// Tree is the calls under a call.
type Tree struct {
	view.Place
	Calls   []Node     `json:"calls" jsonschema:"in the order in which they began"`
	Summary string     `json:"summary"`
	Caveat  string     `json:"caveat,omitempty"`
	Next    *view.Call `json:"next,omitempty"`
	view.More
}
