package diagnose

import (
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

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
	analysis.Scene
	Recursion      string             `json:"recursion,omitempty" jsonschema:"which frames of the stack repeat, and how often"`
	Heap           string             `json:"heap,omitempty" jsonschema:"what happened to the heap block that held the bad value"`
	Loop           string             `json:"loop,omitempty" jsonschema:"for a hang, the loop that repeats with nothing changing"`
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

// Activity says what a thread of a hung process was doing, as the rest of a sentence about it.
func (t WaitingThread) Activity() string {
	if t.WaitsOn == Running {
		return "is running"
	}
	return "waits for " + t.WaitsOn
}
