package host

import (
	"context"
	"fmt"
	"syscall"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/sandbox"
)

// counterScript prints the errno of opening a branch counter for user code, and the setting that governs it.
const counterScript = `import ctypes, struct
PERF_EVENT_OPEN, HARDWARE, BRANCHES, DISABLED, EXCLUDE_KERNEL = 298, 0, 4, 1, 32
attr = struct.pack("=IIQ24xQ16x", HARDWARE, 64, BRANCHES, DISABLED | EXCLUDE_KERNEL)
word = ctypes.c_long
fd = ctypes.CDLL(None, use_errno=True).syscall(word(PERF_EVENT_OPEN), attr, word(0), word(-1), word(-1), word(0))
print(ctypes.get_errno() if fd < 0 else 0)
try: print(open("/proc/sys/kernel/perf_event_paranoid").read())
except OSError: print("unknown")`

// openCounter asks the kernel for a branch counter, because the errno says more than rr's message does.
// It asks from a sandbox: the service's own privileges, which may open the counter, do not reach rr.
func openCounter(ctx context.Context, box *sandbox.Sandbox) error {
	const what = "Opening the hardware counter"
	out, err := run(ctx, box, what, "python3", "-I", "-S", "-c", counterScript)
	if err != nil {
		return err
	}
	var errno syscall.Errno
	var paranoidLevel string
	if _, err := fmt.Sscan(out, &errno, &paranoidLevel); err != nil {
		return Failure(what, err, out)
	}
	return explainCounterError(errno, paranoidLevel)
}

func explainCounterError(errno syscall.Errno, paranoidLevel string) error {
	switch errno {
	case 0:
		return nil
	case syscall.EPERM, syscall.ENOSYS:
		return counterFiltered
	case syscall.EACCES:
		return fault.New(fault.Unavailable, paranoidCause, paranoidLevel).Then(paranoidFix)
	default:
		return noCounter
	}
}
