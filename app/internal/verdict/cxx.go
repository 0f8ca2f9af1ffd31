package verdict

import "strings"

var cxxRuntime = dialect{
	runtime: CPlusPlus,
	announcements: []announcement{
		announce(Exception, "terminate called after", `terminate called after throwing an instance of (.*)`),
		announce(Exception, "uncaught exception", `terminating (?:due to|with) uncaught exception of type (.*)`), // libc++'s
		announce(Abort, "terminate called without", `(terminate called without .*)`),
		announce(Abort, "virtual method called", `((?:pure|deleted) virtual method called)$`),
	},
	extend: func(r *Report, text string) bool {
		if what, ok := strings.CutPrefix(text, "what():"); ok {
			r.Message += " with the message: " + strings.TrimSpace(what)
			return true
		}
		return strings.HasPrefix(text, "terminate called without") // which only follows from the line before
	},
}
