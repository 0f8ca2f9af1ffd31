package verdict

import (
	"regexp"
	"strings"
)

// rustPanic has the thread's name and id, the file and line, and the message if it is in the form of before Rust 1.73.
var rustPanic = regexp.MustCompile(`thread '(.*?)'(?: \((\d+)\))? panicked at (?:'(.*)', )?(.+?):(\d+):\d+:?$`)

var rustRuntime = dialect{
	runtime: Rust,
	announcements: []announcement{
		announce(Panic, " panicked at ", `thread '.*?'(?: \(\d+\))? panicked at (?:'(.*?)(?:', .+:\d+:\d+)?|.+:\d+:\d+:)$`),
		announce(Abort, "fatal runtime error: ", `^(fatal runtime error: .*)`),
		announce(Abort, "memory allocation of ", `(memory allocation of \d+ bytes failed)$`),
	},
	begin: func(r *Report, earlier Report, text string) bool {
		if r.Kind != Panic {
			return true
		}
		_, name, _ := strings.Cut(text, "thread '")
		r.Thread, _, _ = strings.Cut(name, "'")
		// Another thread mostly panics only because the one that it joined, or shared a lock with, did.
		return earlier.Kind != Panic || earlier.Thread == r.Thread
	},
	extend: func(r *Report, text string) bool {
		if r.Message != "" {
			return false
		}
		r.Message = text
		return true
	},
}
