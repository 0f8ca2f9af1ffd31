package verdict

import (
	"regexp"
	"slices"
	"strings"
)

// Call is one frame of a stack.
type Call struct {
	Function string
	User     bool
}

var (
	rustTestFunction = regexp.MustCompile(`^\w+::(.+?)(::\{.*)?$`)
	goTestFunction   = regexp.MustCompile(`\.((?:Test|Fuzz)\w*)`)
)

// TestOfStack names the test that a thread is running, or returns "". The stack has the newest call first.
// It serves where tests run side by side or without a word, so that the output cannot say.
func TestOfStack(stack []Call) string {
	for i, call := range stack {
		if call.Function == "testing.tRunner" && i > 0 {
			if name := goTestFunction.FindStringSubmatch(stack[i-1].Function); name != nil {
				return name[1]
			}
		} else if strings.HasPrefix(call.Function, "test::__rust_begin_short_backtrace") || strings.HasPrefix(call.Function, "test::run_test") {
			for _, inner := range slices.Backward(stack[:i]) {
				if name := rustTestFunction.FindStringSubmatch(inner.Function); name != nil && inner.User {
					return name[1]
				}
			}
		}
	}
	return ""
}
