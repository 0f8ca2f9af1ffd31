package fault

import (
	"log/slog"
	"runtime/debug"
)

// Recover, when deferred, ends a panic and logs it. If err is not nil, it receives a failure that names the panic.
func Recover(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	slog.Error("some work panicked", "panic", cause, "stack", string(debug.Stack()))
	if err != nil {
		*err = New(Internal, "This call hit a bug in rrscope: %v.", cause).
			Then("Other calls are not affected. The service's log has the details.")
	}
}
