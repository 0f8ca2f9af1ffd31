package rrtrace

import (
	"fmt"
	"iter"
	"math"
	"syscall"
	"time"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// Kind says why rr recorded a frame.
type Kind int

// The kinds of frame, in rr's order.
const (
	InstructionTrap Kind = iota // rdtsc or cpuid
	PatchSyscall
	SyscallbufAbortCommit
	SyscallbufReset
	Sched // the thread was preempted
	GrowMap
	Signal         // a signal arrived
	SignalDelivery // it was ignored or was fatal
	SignalHandler  // its handler was entered
	Exit
	SyscallbufFlush
	Syscall
	PatchAfterSyscall
	PatchVsyscall
	PatchTrappingInstruction
)

// IsBookkeeping reports whether a frame only maintains the system call buffer, and says
// nothing of what its thread is doing. One can follow the entry to a call that then blocks.
func (k Kind) IsBookkeeping() bool {
	return k == SyscallbufFlush || k == SyscallbufReset || k == SyscallbufAbortCommit
}

// State says which end of a system call a frame is.
type State int

// The states of a system call, in rr's order.
const (
	EnteringPtrace State = iota
	Entering
	Exiting
)

// Frame is one event: the state of a thread when rr stopped it.
type Frame struct {
	Event int64
	Tid   int
	Ticks int64
	Time  time.Duration // on the recording machine's monotonic clock
	Kind  Kind
	X8664 bool // false for 32-bit code, whose registers and call numbers are not decoded

	Syscall   int // if Kind is Syscall
	State     State
	ClosedFDs []int // the copies of stdout and stderr that an exec closed

	Signal SignalInfo // if Kind is Signal, SignalDelivery or SignalHandler

	HasRegs bool
	Regs    Regs
}

// Regs are the registers that say where a thread is and what it asked of the kernel.
type Regs struct {
	PC, SP uint64
	Args   [6]uint64
	Result int64
}

// SignalInfo describes a signal.
type SignalInfo struct {
	Number, Code  int
	Address       uint64 // of a fault
	SenderPid     int    // if a process sent it
	Deterministic bool   // an instruction raised it
	Fatal         bool
}

// Frames yields the events of the trace in dir, in order. The first is event 1.
func Frames(dir string) iter.Seq2[Frame, error] { return records(dir, "events", decodeFrame) }

func decodeFrame(event int64, r record) Frame {
	const x8664, execClosedFDs, registersSize = 1, 2, 27 * word
	frame := Frame{
		Event: event, Tid: r.int32(0), Ticks: r.int64(8), Kind: Kind(r.enum(6)), X8664: r.enum(4) == x8664,
		Time: time.Duration(math.Float64frombits(r.uint64(16)) * float64(time.Second)),
	}
	regs := record{data: r.pointer(1).record().pointer(0).data()} // a user_regs_struct
	if frame.HasRegs = frame.X8664 && len(regs.data) == registersSize; frame.HasRegs {
		at := func(index int) uint64 { return regs.uint64(index * word) }
		frame.Regs = Regs{PC: at(16), SP: at(19), Result: int64(at(10)), Args: [6]uint64{at(14), at(13), at(12), at(7), at(9), at(8)}}
	}
	switch frame.Kind {
	case Syscall:
		frame.Syscall, frame.State = r.int32(28), State(r.enum(26))
		frame.X8664 = frame.X8664 && r.enum(24) == x8664
		if frame.Syscall == unix.SYS_RESTART_SYSCALL && frame.HasRegs {
			frame.Syscall = int(regs.int64(15 * word)) // rr files every restarted call under this number
		}
		if r.enum(34) == execClosedFDs {
			frame.ClosedFDs = r.pointer(3).int32s()
		}
	case Signal, SignalDelivery, SignalHandler:
		frame.Signal = decodeSignal(r.pointer(3).record())
	}
	return frame
}

func decodeSignal(r record) SignalInfo {
	siginfo := record{data: r.pointer(0).data()}
	info := SignalInfo{Number: siginfo.int32(0), Code: siginfo.int32(8), Deterministic: r.bit(16), Fatal: r.enum(4) == 0}
	const sentByTimer = -2
	switch signal := syscall.Signal(info.Number); {
	case info.Code <= 0 && info.Code != sentByTimer, signal == syscall.SIGCHLD:
		info.SenderPid = siginfo.int32(16)
	case signal == syscall.SIGSEGV, signal == syscall.SIGBUS, signal == syscall.SIGFPE,
		signal == syscall.SIGILL, signal == syscall.SIGTRAP:
		info.Address = siginfo.uint64(16)
	}
	return info
}

// SyscallName names an x86-64 system call.
func SyscallName(number int) string {
	if name, ok := arch.X86_64.SyscallNumbers[number]; ok {
		return name
	}
	return fmt.Sprintf("syscall_%d", number)
}
