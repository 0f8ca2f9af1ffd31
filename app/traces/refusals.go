package traces

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/rrtrace"
)

// unrecordable has the system calls that rr answers with ENOSYS, whatever the kernel can do. It does so for clone3 and
// close_range too, but libc and the runtimes then do the same thing by an older call.
var unrecordable = map[int]string{
	unix.SYS_IO_URING_SETUP: "io_uring",
	unix.SYS_IO_SETUP:       "the kernel's asynchronous I/O",
	unix.SYS_USERFAULTFD:    "page faults that the program handles",
	unix.SYS_FUTEX:          "priority inheritance",
}

// refusal is the first time that rr refused one system call.
type refusal struct {
	syscall int
	process *Process
}

func (x *Index) noteRefusal(frame rrtrace.Frame, p *Process) {
	if frame.Regs.Result != -int64(unix.ENOSYS) || unrecordable[frame.Syscall] == "" {
		return
	}
	if !slices.ContainsFunc(x.refusals, func(r refusal) bool { return r.syscall == frame.Syscall }) {
		x.refusals = append(x.refusals, refusal{frame.Syscall, p})
	}
}

// Interference says where recording made the program behave otherwise than it would have.
func (x *Index) Interference() (notes []string) {
	for _, r := range x.refusals {
		notes = append(notes, fmt.Sprintf("rr made %s fail with ENOSYS in process %d (%s), because it cannot record %s. Outside rr the call may succeed.",
			rrtrace.SyscallName(r.syscall), r.process.Pid, programName(r.process), unrecordable[r.syscall]))
	}
	return notes
}
