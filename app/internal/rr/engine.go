// Package rr drives replays: it moves them to exact moments, and answers the timeline's questions.
//
// An engine is one rr process for one target. Where softticks keeps a timeline, all the sessions and
// queries of the target share it, each through a Cursor, and take turns. Otherwise each has its own.
package rr

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/traces"
)

// execDeath is what rr says as it ends because a thread other than the first has called exec.
const execDeath = "Expected current task but none found"

// place is where an engine stands, as one cursor knows it.
type place struct {
	stop      rsp.Stop  // the latest; its thread is the moment's
	backward  bool      // the latest motion was
	scheduled bool      // that thread is the one rr runs next
	rang      bool      // softticks stopped it, which is never in the middle of an instruction
	here      *Position // nil until asked for
	registers string    // the reply to g here, or empty until asked for
	moves     int       // rises with each
}

// engine is one live rr. Its methods need the turn, and those with exported names are described at Cursor.
type engine struct {
	target  Target
	process *sandbox.Process
	client  *rsp.Client
	channel channel
	stderr  *tail
	sockets []*os.File

	turns
	place
	trail       trail
	diverted    bool          // rr may be in the throwaway copy that it makes for function calls
	lastAround  []string      // the reads that the previous position needed
	start       moment.Moment // the first that can be reached
	alone       bool          // the trace has one thread of one process
	loaderTraps rsp.Traps     // gdb's own breakpoints, which tell it of libraries
	signals     []arrival     // nil until asked for
	stackEnds   func() []uint64

	checkpoints      []*checkpoint // least recently used first
	atLastingRestart bool
	leaks            atomic.Int32 // of checkpoints, by rr

	log       *logbook // nil without a timeline
	execEvent rrtrace.Frame
	pauseCost time.Duration

	closeOnce sync.Once
	closed    atomic.Bool
}

// spawn starts rr, which replays up to the target and then waits.
func (e *engine) spawn(box *sandbox.Sandbox, h *host.Host) error {
	trace := e.target.Trace
	if err := trace.CheckReplayable(); err != nil {
		return err
	}
	// These block, and so bypass Go's poller, which would add a thread switch to every packet.
	var theirs [3]*os.File
	for i := range theirs {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		e.sockets, theirs[i] = append(e.sockets, os.NewFile(uintptr(pair[0]), "rr")), os.NewFile(uintptr(pair[1]), "rr")
		defer theirs[i].Close()
	}
	counter, env := trace.Counter, []string{"SOFTTICKS_DEBUGGER=3", "SOFTTICKS_CONTROL=4"}
	if e.log != nil {
		counter, env = host.Software, append(env, "SOFTTICKS_TIMELINE=1")
	}
	var err error
	e.process, err = box.Start(sandbox.Spec{
		// rr listens on a port of its sandbox, but softticks gives it the socket instead of a connection.
		Argv: h.RR(counter, "replay", "-q", "-s", "2159", "-h", "127.0.0.1",
			"-f", strconv.Itoa(e.target.Process.Pid), "-g", strconv.FormatInt(e.target.Program().Event, 10), traces.MountPoint),
		Dir: "/tmp", Env: env, Mounts: []sandbox.Mount{trace.Mount()}, Stderr: theirs[2], Files: theirs[:2],
	})
	if err == nil {
		e.channel, e.stderr = channel{e.sockets[1]}, followStream(e.sockets[2])
	}
	return err
}

// connect waits until rr stands at the start of the target.
func (e *engine) connect(budget int64) (err error) {
	index, err := e.target.Trace.Index()
	if err != nil {
		return err
	}
	if e.client, e.stop, err = rsp.Connect(socket{e.sockets[0]}, e.target.Process.Pid); err != nil {
		return err
	}
	e.alone = len(index.Processes) == 1 && len(e.target.Process.Threads) == 1
	e.scheduled, e.client.Unpatchable, e.stackEnds = true, unloadedCode(e.target), stackEnds(e.target)
	first, err := e.remember()
	if err != nil {
		return err
	}
	first.lasting, e.start = true, first.at
	if e.log == nil {
		return nil
	}
	return e.beginLog(budget)
}

// socket is the connection to rr.
type socket struct{ *os.File }

// HungUp lets a call find a dead rr before it starts. rr's children can keep the sandbox and its stderr alive.
func (s socket) HungUp() bool {
	ready := 0
	if raw, err := s.SyscallConn(); err == nil { // if it cannot be asked, the next packet tells
		_ = raw.Control(func(fd uintptr) { ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0) })
	}
	return ready > 0
}

// close ends rr and waits until it is gone. It may be called from anywhere.
func (e *engine) close() {
	e.closeOnce.Do(func() {
		e.closed.Store(true)
		if e.process != nil {
			e.process.Kill()
		}
		if e.stderr != nil {
			e.stderr.wait()
		}
		for _, socket := range e.sockets {
			_ = socket.Close() // nothing is buffered
		}
	})
}

func (e *engine) usable() bool {
	select {
	case <-e.process.Done():
		return false
	case <-e.stderr.ended:
		return false
	default:
		return !e.closed.Load() && !socket{e.sockets[0]}.HungUp()
	}
}

// atExec reports whether running forwards has brought the process to its exec.
func (e *engine) atExec() bool {
	_, execs := e.target.Next()
	return execs && e.stop.Silent && !e.stop.Halted && !e.backward && e.here != nil && e.here.Event >= e.target.LastEvent()
}

func (e *engine) bare(at instant) moment.Moment {
	return moment.Moment{Trace: e.start.Trace, Clock: at.clock, PC: at.pc}
}

// failedTrial reports whether a trace from a hardware counter has strayed under softticks. rr checks the ticks at each event.
func (e *engine) failedTrial() bool {
	if e.log == nil || e.target.Trace.Counter == host.Software || e.usable() {
		return false
	}
	e.close()
	said := e.stderr.wait()
	diverged := strings.Contains(said, "[FATAL") && !strings.Contains(said, execDeath)
	return diverged || strings.Contains(said, "softticks: 32-bit")
}

// death closes the engine, and returns what rr's last words show to be the matter, or nil.
func (e *engine) death() error {
	e.close()
	said := e.stderr.wait()
	if e.failedTrial() {
		return fault.Again
	}
	slog.Warn("rr ended", "trace", e.target.Trace.Name, "said", said[max(0, len(said)-1000):])
	if limit := e.process.LimitError(); limit != nil {
		return limit
	}
	if host.Explain(said) != nil || strings.Contains(said, "[FATAL") {
		return e.target.Trace.ReplayFailure(rsp.ErrLost, said)
	}
	return nil
}

// explain turns the loss of rr into an error for the caller.
func (e *engine) explain(ctx context.Context, err error) error {
	if !errors.Is(err, rsp.ErrLost) {
		return err
	}
	if cause := e.death(); cause != nil {
		return cause
	}
	return Ended(ctx)
}

// Ended is the error for an rr or a gdb that has gone without saying why.
func Ended(ctx context.Context) error {
	const next = "The session is still where it was, and the next call starts a fresh replay."
	if ctx.Err() != nil {
		return fault.New(fault.Unavailable, "rr or gdb did not stop when interrupted, and was ended.").Then(next)
	}
	return fault.New(fault.Unavailable, "rr or gdb ended unexpectedly.").Then(next)
}
