package query

import (
	"github.com/rrscope/rrscope/app/session"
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

// Diagnosis is what failed in a trace, and where.
type Diagnosis struct {
	SessionID string `json:"session_id" jsonschema:"a new session, at the failure or else at the start"`
	Trace     string `json:"trace"`
	Failed    bool   `json:"failed"`
	Kind      string `json:"kind" jsonschema:"test, signal, abort, assertion, exception, panic, sanitizer, exit, hang or none"`
	Failure   string `json:"failure" jsonschema:"the failure in a sentence"`
	Command   string `json:"command"`

	Test      string       `json:"test,omitempty" jsonschema:"the test that this is about"`
	Actual    string       `json:"actual,omitempty" jsonschema:"the value that its check found"`
	Expected  string       `json:"expected,omitempty" jsonschema:"what the check wanted"`
	Tests     []FailedTest `json:"tests,omitempty" jsonschema:"the failed tests; pass a name as test to open on another"`
	MoreTests int          `json:"more_tests,omitempty" jsonschema:"how many were left out"`

	Signal       *session.Signal `json:"signal,omitempty"`
	FaultAddress string          `json:"fault_address,omitempty"`
	ExitCode     *int            `json:"exit_code,omitempty"`
	Scene
	Heap           string             `json:"heap,omitempty" jsonschema:"what happened to the heap block that held the bad value"`
	Threads        []WaitingThread    `json:"threads,omitempty" jsonschema:"for a hang"`
	MoreThreads    int                `json:"more_threads,omitempty" jsonschema:"how many were left out; threads_list has them all"`
	Goroutines     []WaitingGoroutine `json:"goroutines,omitempty" jsonschema:"for a hung Go program, the most telling first; the first is selected"`
	MoreGoroutines int                `json:"more_goroutines,omitempty" jsonschema:"how many were left out; goroutines_list has them all"`
	Output         []string           `json:"output" jsonschema:"the last lines of stdout and stderr"`
	Others         []string           `json:"other_failures,omitempty"`
	Warnings       []string           `json:"warnings,omitempty" jsonschema:"how recording changed the run, and what may disturb its replay"`

	Next         view.Call   `json:"next"`
	Alternatives []view.Call `json:"alternatives,omitempty"`
}

// FailedTest is one test that failed, with its first failure.
type FailedTest struct {
	Name    string      `json:"name"`
	File    view.Text   `json:"file" jsonschema:"as the test program printed it"`
	Line    view.Number `json:"line"`
	Message string      `json:"message"`
	Trace   string      `json:"trace,omitempty" jsonschema:"if it is in another of the command's traces; diagnose finds it by test all the same"`
}

// WaitingThread is one thread of a hung process.
type WaitingThread struct {
	ThreadID int `json:"thread_id"`
	view.Site
	WaitsOn string `json:"waits_on"`
	HeldBy  int    `json:"held_by,omitempty" jsonschema:"the thread_id that it waits for"`
}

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

// HeapEvent is one allocation or free of a block.
type HeapEvent struct {
	Event string `json:"event" jsonschema:"allocated, resized, freed, freed again or reused"`
	view.Site
	Call     string       `json:"call" jsonschema:"such as malloc(24)"`
	Address  string       `json:"address"`
	Size     uint64       `json:"size"`
	Pid      int          `json:"pid"`
	ThreadID int          `json:"thread_id"`
	Moment   string       `json:"moment"`
	Stack    []StackFrame `json:"stack"`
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
	State      string      `json:"state" jsonschema:"live, freed, double-freed, reused or not-heap"`
	Dangling   bool        `json:"dangling,omitempty" jsonschema:"the block that the pointer is from has certainly been freed"`
	Summary    string      `json:"summary"`
	Block      *Block      `json:"block,omitempty"`
	Events     []HeapEvent `json:"events" jsonschema:"the latest, in order; the cursor gives earlier ones"`
	Total      int         `json:"total"`
	view.More
}

// Progress says how much of a scan's result there is.
type Progress struct {
	Total    int  `json:"total" jsonschema:"rows found so far"`
	Complete bool `json:"complete" jsonschema:"the whole recording has been searched, so total is final"`
	view.More
}

// Write is one write to watched memory.
type Write struct {
	Before string `json:"before"`
	After  string `json:"after"`
	view.Site
	Via      string `json:"via,omitempty" jsonschema:"the library function or system call that did it"`
	Pid      int    `json:"pid"`
	ThreadID int    `json:"thread_id"`
	Moment   string `json:"moment" jsonschema:"just after the write"`
}

// History is a page of the writes to some memory.
type History struct {
	Expression string  `json:"expression"`
	Address    string  `json:"address"`
	Span       string  `json:"span" jsonschema:"the part of the recording that was searched"`
	Writes     []Write `json:"writes"`
	Progress
}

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
	Progress
}

// TraceStep is one line that a call ran, or a run of repeats.
type TraceStep struct {
	Line    int               `json:"line"`
	Source  string            `json:"source,omitempty"`
	Folded  string            `json:"folded,omitempty" jsonschema:"stands for further turns of a loop"`
	Changed map[string]string `json:"changed,omitempty" jsonschema:"the new values of the locals that it changed"`
	Moment  string            `json:"moment" jsonschema:"just before it ran"`
}

// CallTrace is one call from entry to return.
type CallTrace struct {
	view.Place
	Args        map[string]string `json:"args,omitempty"`
	Steps       []TraceStep       `json:"steps"`
	Returned    bool              `json:"returned"`
	ReturnValue string            `json:"return_value,omitempty"`
	Ending      string            `json:"ending"`
	view.More
}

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
	Progress
}
