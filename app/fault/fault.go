// Package fault is the error that callers see: what went wrong and what to do next.
package fault

import (
	"errors"
	"fmt"
)

// Code is the kind of a failure. Front ends map it to their own status codes.
type Code string

// The kinds of failure.
const (
	Invalid     Code = "invalid"     // the request is wrong
	NotFound    Code = "not_found"   // it names something that does not exist
	Conflict    Code = "conflict"    // it does not fit the current state
	Limit       Code = "limit"       // it is past a stated limit
	Unavailable Code = "unavailable" // rr, gdb, the sandbox or the disk failed
	Internal    Code = "internal"    // anything that is not an *Error
)

// Error is a failure whose text is safe and useful to show to the caller.
type Error struct {
	Code  Code
	Cause string
	Next  string
}

// Again ends work that lost its replay to a change of counter. It changed nothing, and would now succeed.
var Again = New(Unavailable, "softticks cannot replay this trace, so the hardware counter will.").Then("Call again.")

// New returns a failure. The cause is a sentence, with its full stop.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Cause: fmt.Sprintf(format, args...)}
}

// Then returns the failure with the step that the caller should take next.
func (e *Error) Then(format string, args ...any) *Error {
	return &Error{Code: e.Code, Cause: e.Cause, Next: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Next == "" {
		return e.Cause
	}
	return e.Cause + " " + e.Next
}

// CodeOf returns the kind of any error.
func CodeOf(err error) Code {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return Internal
}
