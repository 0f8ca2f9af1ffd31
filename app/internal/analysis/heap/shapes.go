package heap

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/view"
)

// HeapEvent is one allocation or free of a block.
type HeapEvent struct {
	Event string `json:"event" jsonschema:"allocated, resized, freed, freed again or reused"`
	view.Site
	Call     string                `json:"call" jsonschema:"such as malloc(24)"`
	Address  string                `json:"address"`
	Size     uint64                `json:"size"`
	Pid      int                   `json:"pid"`
	ThreadID int                   `json:"thread_id"`
	Moment   string                `json:"moment"`
	Stack    []analysis.StackFrame `json:"stack"`
}

// Block is a piece of the heap.
type Block struct {
	Address string `json:"address"`
	Size    uint64 `json:"size"`
	Offset  uint64 `json:"offset" jsonschema:"of the pointer within it"`
}

// Allocation is the life of the heap memory that a pointer points into.
type Allocation struct {
	Expression string      `json:"expression"`
	Pointer    string      `json:"pointer"`
	State      string      `json:"state" jsonschema:"live, freed, double-freed, reused or not-heap; unknown after an interrupt"`
	Dangling   bool        `json:"dangling,omitempty" jsonschema:"the block that the pointer is from has certainly been freed"`
	Summary    string      `json:"summary"`
	Block      *Block      `json:"block,omitempty"`
	Events     []HeapEvent `json:"events" jsonschema:"the latest, in order; the cursor gives earlier ones"`
	Total      int         `json:"total"`
	view.More
}
