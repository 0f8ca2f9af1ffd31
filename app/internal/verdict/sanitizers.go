package verdict

import (
	"regexp"
	"syscall"
)

var (
	sanitizerDetail = regexp.MustCompile(` at pc 0x.*| \(pid=\d+\)`)
	sanitizerFault  = regexp.MustCompile(`Sanitizer: (SEGV|stack-overflow|BUS|FPE|ILL)\b`)
	faultSignals    = map[string]syscall.Signal{
		"SEGV": syscall.SIGSEGV, "stack-overflow": syscall.SIGSEGV, "BUS": syscall.SIGBUS, "FPE": syscall.SIGFPE, "ILL": syscall.SIGILL,
	}
)

var sanitizers = dialect{
	runtime: Sanitizers,
	announcements: []announcement{
		announce(Sanitizer, "Sanitizer: ", `(?:ERROR|WARNING): (\w+Sanitizer: .*)`),
		announce(Sanitizer, ": runtime error: ", `(?:\.(?:[cChHiS]|[chit](?:pp|xx|\+\+)|cc|hh|tcc|inl|inc|cu|[ly]|mm?):\d+(?::\d+)?|/include/.*:\d+:\d+|<unknown>): (runtime error: .*)`),
	},
	begin: func(r *Report, _ Report, _ string) bool {
		r.Message = sanitizerDetail.ReplaceAllString(r.Message, "")
		if fault := sanitizerFault.FindStringSubmatch(r.Message); fault != nil {
			r.Signal = int(faultSignals[fault[1]])
		}
		return true
	},
}
