package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// In a sandbox the init is process 1 and the command is process 2.
const commandPid = 2

// root opens the sandbox's own view of the file system, whose /proc lists its
// processes and no others. It returns nil before the sandbox is built and after it ends.
func (p *Process) root() *os.Root {
	if p.init == nil {
		return nil
	}
	root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", p.initPid))
	if err != nil {
		return nil
	}
	// Until bubblewrap has switched roots, this is still the host's /proc.
	inside, insideErr := root.Readlink("proc/1/ns/pid")
	own, ownErr := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", p.initPid))
	if insideErr != nil || ownErr != nil || inside != own || !p.signal(0) {
		_ = root.Close()
		return nil
	}
	return root
}

// members returns the ids that the sandbox's processes have inside it.
func members(root *os.Root) (pids []int) {
	entries, _ := fs.ReadDir(root.FS(), "proc") // an ending sandbox has none
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// SignalDescendants sends a signal to every process in the sandbox but the command itself.
func (p *Process) SignalDescendants(signal syscall.Signal) {
	root := p.root()
	if root == nil {
		return
	}
	defer func() { _ = root.Close() }()
	for _, pid := range members(root) {
		if pid <= commandPid {
			continue
		}
		if dir, err := root.Open(fmt.Sprintf("proc/%d", pid)); err == nil {
			_ = unix.PidfdSendSignal(int(dir.Fd()), signal, nil, 0) // it may just have ended
			_ = dir.Close()
		}
	}
}

// HasLaunched reports whether the command has a descendant that runs another program than its own.
// For rr, that means the recorded program has started.
func (p *Process) HasLaunched() bool {
	root := p.root()
	if root == nil {
		return false
	}
	defer func() { _ = root.Close() }()
	program := func(pid int) string {
		path, _ := root.Readlink(fmt.Sprintf("proc/%d/exe", pid)) // empty once it has ended
		return path
	}
	return slices.ContainsFunc(members(root), func(pid int) bool { return pid > commandPid && program(pid) != program(commandPid) })
}
