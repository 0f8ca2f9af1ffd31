// Package verdict is the one judge of what failed in a run. It goes by how the
// processes ended and by what they printed, and so needs no replay.
package verdict

import (
	"strings"

	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/view"
)

// Kind says how something failed.
type Kind string

// The kinds of failure.
const (
	None       Kind = "none"
	Signal     Kind = "signal"
	Abort      Kind = "abort"
	Assertion  Kind = "assertion"
	Exception  Kind = "exception"
	Panic      Kind = "panic"
	Sanitizer  Kind = "sanitizer"
	Exit       Kind = "exit"
	Hang       Kind = "hang"
	FailedTest Kind = "test"
)

// Run is what a recording says of its processes.
type Run struct {
	Processes []Process // in order of creation; the first is the root
	CutOff    int64     // the first event that the timeout caused, or 0
	Runner    Ruling
}

// Ruling is what a runner such as ctest made of the run, if one started it.
type Ruling struct {
	Test   string // its name for the run, if it has one
	Passed bool   // it did, perhaps because it was meant to end badly
	Failed bool   // it did, perhaps only for what it printed
}

// Process is one process of a run.
type Process struct {
	Pid, Ppid    int
	Start, End   int64 // events
	Struck       int64 // the event of its fatal signal, or else End
	Ended        bool  // Code and Signal are known
	Code, Signal int
	System       bool // it runs a shell, a compiler or the like, and no code of the user's
	MergedOutput bool // its stderr may lead to stdout, as after 2>&1
}

// Line is one line of output, without its ending.
type Line struct {
	Text     string
	Stream   string // "stdout" or "stderr"
	Pid      int
	At, Done moment.Moment // just after the writes of its first and of its last byte
	Offset   int64         // of its first byte, in all that the first of those wrote
}

// Failure is one thing that went wrong.
type Failure struct {
	Kind      Kind
	Process   int    // an index into Run.Processes
	Report    Report // what its runtime announced, if anything
	Complaint Line   // the line that best states its error, if it printed any
	Python    bool   // that line is an exception of Python's
	Test      *Test  // the test that failed, or in which it happened; nil if none is known
}

// Verdict is what failed in a run. Its Failure is the one to look at first.
type Verdict struct {
	Failure
	Tests  []Failure // one for each failed test, in order, up to maxTests in each process
	Others []int     // further processes that ended badly
	Output []string  // the last lines
}

// Failed reports whether anything failed.
func (v Verdict) Failed() bool { return v.Kind != None }

// Framework is a way of writing and running tests.
type Framework string

// The frameworks whose output is understood.
const (
	GoogleTest Framework = "GoogleTest"
	Catch2     Framework = "Catch2"
	Libtest    Framework = "libtest"
	GoTesting  Framework = "Go's testing"
	Pytest     Framework = "pytest"
)

// Manner says how a test came to fail.
type Manner int

// The manners.
const (
	Asserted   Manner = iota // a check failed or, in Rust, it panicked
	Threw                    // an exception left it
	Returned                 // it returned an error, or was meant to panic
	Unfinished               // its process crashed, exited or hung in it
	Overruled                // it passed by its own account, and its runner failed it
)

// Test is a failed test, with the first failure in it.
type Test struct {
	Name      string
	Framework Framework
	Manner    Manner
	Remark
	// Remarks holds all that a Go test logged, because its output does not say which of those was the failure.
	Remarks []Remark
	// At is in the report of the failure or, in Rust, soon after it. It is zero if another process relayed the output.
	At      moment.Moment
	Tid     int // the thread that failed, if the output says
	Earlier int // how many failures the process had reported at the same line
	// DeclaredAt is a line in or just before the test, if the framework may have allowed it to fail. Only the source says.
	DeclaredAt int

	began, ended int64 // events, where known
}

// Title returns the test's name for a sentence, in quotes if it is a phrase.
func (t *Test) Title() string {
	name := view.Shorten(t.Name, 200)
	if strings.Contains(name, " ") {
		return `"` + name + `"`
	}
	return name
}

// Remark is a message about a line of source.
type Remark struct {
	File     string // as the framework printed it, or empty
	Line     int
	Message  string      // on one line
	Compared *Comparison // nil unless the message gives the values
}
