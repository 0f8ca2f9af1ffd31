package sandbox

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/safely"
)

// Process is a running sandbox. It ends, with everything in it, when its command does.
type Process struct {
	init      *os.Process // nil if bubblewrap failed before starting it
	initPid   int
	releasing sync.RWMutex // releasing init must not overlap a signal to it
	done      chan struct{}
	err       error

	stopped atomic.Pointer[fault.Error] // set before the sandbox is killed for passing a limit
}

// Start runs a command in a new sandbox. If bubblewrap cannot build it, the
// process ends at once with the reason on Stderr.
func (s *Sandbox) Start(spec Spec) (*Process, error) {
	info, infoWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = info.Close() }()
	defer func() { _ = infoWriter.Close() }()
	infoFD := 3 + len(spec.Files)
	files, err := s.layOut(spec, infoFD+1)
	if err != nil {
		return nil, err
	}
	defer files.close()
	cmd := exec.Command("bwrap", s.arguments(spec, infoFD, files.args)...)
	cmd.Env = []string{"PATH=/usr/bin"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = spec.Stdin, spec.Stdout, spec.Stderr
	cmd.ExtraFiles = slices.Concat(spec.Files, []*os.File{infoWriter}, files.pinned)
	guard, err := startGuarded(cmd, spec)
	_ = infoWriter.Close()
	if err != nil {
		return nil, fault.New(fault.Unavailable, "The sandbox cannot start: %v.", err).
			Then("It needs bubblewrap and user namespaces; in a container, the security options of compose.yaml.")
	}
	p := &Process{done: make(chan struct{})}
	var started struct {
		Pid int `json:"child-pid"`
	}
	if json.NewDecoder(info).Decode(&started) == nil {
		p.initPid = started.Pid
		p.init, _ = os.FindProcess(started.Pid) // holds a pidfd, so a reused pid is never signalled
	}
	safely.Go(func() {
		defer close(p.done)
		p.err = cmd.Wait()
		guard.dismiss()
		if p.init != nil {
			_ = p.init.Kill() // in case bubblewrap alone was killed
			p.releasing.Lock()
			_ = p.init.Release()
			p.releasing.Unlock()
		}
		if failure := p.stopped.Load(); failure != nil {
			p.err = failure
		}
	})
	safely.Go(func() { p.watchMemory(s.cfg.MaxMemory) })
	return p, nil
}

func startGuarded(bubblewrap *exec.Cmd, spec Spec) (*guard, error) {
	g, err := startGuard()
	if err != nil {
		return nil, err
	}
	bubblewrap.Args = slices.Insert(bubblewrap.Args, 1, "--json-status-fd", strconv.Itoa(3+len(bubblewrap.ExtraFiles)))
	bubblewrap.ExtraFiles = append(bubblewrap.ExtraFiles, g.status)
	bubblewrap.SysProcAttr = processAttributes(spec, g.shell.Process.Pid)
	if err := bubblewrap.Start(); err != nil {
		g.dismiss()
		return nil, err
	}
	return g, nil
}

// Signal sends a signal to the command.
func (p *Process) Signal(signal syscall.Signal) { p.signal(signal) }

// signal reports whether the sandbox was still there.
func (p *Process) signal(signal syscall.Signal) bool {
	p.releasing.RLock()
	defer p.releasing.RUnlock()
	return p.init != nil && p.init.Signal(signal) == nil
}

// Kill ends every process in the sandbox and waits until they are gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Done is closed once the sandbox has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// LimitError returns the limit for which the sandbox was killed, or nil. It does not
// wait, and is set before anything in the sandbox can be seen to die.
func (p *Process) LimitError() error {
	if failure := p.stopped.Load(); failure != nil {
		return failure
	}
	return nil
}

// Wait returns how the sandbox ended: nil, its LimitError, or usually an *exec.ExitError.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}
