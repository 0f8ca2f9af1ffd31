package host

import (
	"errors"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
)

// openCounter asks the kernel for a branch counter. It saves starting rr where
// there is none, and the errno says more than rr's message does.
func openCounter() *fault.Error {
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_HARDWARE, Config: unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
		Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel,
	}
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err == nil {
		_ = unix.Close(fd)
		return nil
	}
	level, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	return explainCounterError(err, strings.TrimSpace(string(level)))
}

func explainCounterError(err error, paranoidLevel string) *fault.Error {
	switch {
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.ENOSYS):
		return counterFiltered
	case errors.Is(err, unix.EACCES):
		return fault.New(fault.Unavailable, paranoidCause, paranoidLevel).Then(paranoidFix)
	default:
		return noCounter
	}
}
