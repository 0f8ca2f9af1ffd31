package traces

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/internal/verdict"
)

// Index is who ran in a recording, when, and how each ended. Do not modify it.
type Index struct {
	Processes []*Process // in order of creation; the first is the root
	LastEvent int64
	Duration  time.Duration

	refusals []refusal
	verdict  *atomic.Pointer[verdict.Verdict] // once it is known
}

// Process is one recorded process.
type Process struct {
	Pid, Ppid  int   // the root's Ppid is 0
	Start, End int64 // the clone that made it (the first exec for the root), and its last event
	Exit       *Exit // nil if none was recorded
	Images     []Image
	Threads    []Thread  // in order of creation, the leader first
	Fatal      *Signal   // the signal that killed it; nil for SIGKILL, which rr never sees arrive
	ExitCall   *ExitCall // nil unless a thread ended it by exit_group

	mergedOutput bool // it or an ancestor made stderr a copy of stdout
}

// Exit is how a process ended. Signal is 0 if it exited by itself.
type Exit struct{ Code, Signal int }

// ExitCall is the start of the system call that ended a process.
type ExitCall struct {
	Event int64
	Tid   int
	PC    uint64 // just after the instruction
}

// Image is one program that a process ran.
type Image struct {
	Event   int64  // at which the exec returned, or the clone for a fork
	Forked  bool   // a fork's copy of its parent's image
	Exe     string // the program's path during the recording; for a script, its interpreter's
	ExeFile string // the sandbox path of the file that gdb must load
	Args    []string
}

// Thread is one recorded thread.
type Thread struct {
	Tid        int
	Start, End int64
}

// Signal is the arrival of a signal.
type Signal struct {
	Event             int64
	Tid, Number, Code int
	Address           uint64 // of a fault
	SenderPid         int
}

// Index reads the trace once and then remembers the result.
func (t *Trace) Index() (*Index, error) { return t.index.get(t.buildIndex) }

// Process returns the first process with this id, or nil.
func (x *Index) Process(pid int) *Process {
	for _, process := range x.Processes {
		if process.Pid == pid {
			return process
		}
	}
	return nil
}

// ProcessOfThread returns the process that the thread belongs to, or nil. The
// event tells apart threads that had the same id at different times.
func (x *Index) ProcessOfThread(tid int, event int64) (owner *Process) {
	var since int64
	for _, process := range x.Processes {
		for _, thread := range process.Threads {
			if thread.Tid == tid && (owner == nil || (since < thread.Start && thread.Start <= event)) {
				owner, since = process, thread.Start
			}
		}
	}
	return owner
}

// ImageAt returns the program that the process was running at an event.
func (p *Process) ImageAt(event int64) Image { return p.Images[p.ImageIndexAt(event)] }

// ImageIndexAt returns that program's place in Images.
func (p *Process) ImageIndexAt(event int64) int {
	after, _ := slices.BinarySearchFunc(p.Images, event+1, func(image Image, event int64) int { return cmp.Compare(image.Event, event) })
	return max(after-1, 0)
}

// LastImage returns the program that the process was running when it ended.
func (p *Process) LastImage() Image { return p.Images[len(p.Images)-1] }

// Status is the exit code, or minus the signal's number.
func (e Exit) Status() int { return cmp.Or(-e.Signal, e.Code) }

// Ending says how the process ended, as the end of a sentence about it.
func (p *Process) Ending() string {
	switch {
	case p.Exit == nil:
		return "has no recorded end"
	case p.Exit.Signal != 0:
		return fmt.Sprintf("was killed by %s (%v)", SignalName(p.Exit.Signal), syscall.Signal(p.Exit.Signal))
	default:
		return fmt.Sprintf("exited with code %d", p.Exit.Code)
	}
}

// SignalName returns a name such as SIGSEGV.
func SignalName(number int) string {
	return cmp.Or(unix.SignalName(syscall.Signal(number)), fmt.Sprintf("SIG%d", number))
}
