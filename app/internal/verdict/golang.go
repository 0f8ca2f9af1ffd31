package verdict

import (
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	goSignal    = regexp.MustCompile(`^(?:\[signal )?(SIG[A-Z]+): `)
	goRecovered = regexp.MustCompile(` \[recovered(, repanicked)?\]$`)
)

var goRuntime = dialect{
	runtime: Go,
	announcements: []announcement{
		announce(Panic, "panic: ", `^panic: (.*)`),
		announce(Panic, "fatal error: ", `^(fatal error: .*)`),
		// A signal in C code, or one that Go makes no panic of. It prints every stack and exits with 2.
		announce(Signal, "SIG", `^(SIG(?:SEGV|BUS|FPE|ILL|ABRT|TRAP|QUIT|SYS): [a-z -]+)$`),
	},
	begin: func(r *Report, _ Report, text string) bool {
		r.Message = goRecovered.ReplaceAllString(r.Message, "")
		noteGoSignal(r, text)
		return true
	},
	extend: func(r *Report, text string) bool {
		return strings.HasPrefix(text, "[signal ") && noteGoSignal(r, text)
	},
}

func noteGoSignal(r *Report, text string) bool {
	name := goSignal.FindStringSubmatch(text)
	if name != nil {
		r.Signal = int(unix.SignalNum(name[1]))
	}
	return name != nil
}
