package sandbox

import (
	"os"
	"os/exec"
	"syscall"
)

// guardScript reads bubblewrap's status until both it and the service have gone, and then kills the
// sandbox's init. One that bubblewrap had not yet reported is still in the script's own process group.
const guardScript = `while read -r _ key value _; do [ "$key" = '"child-pid":' ] && init=${value%,}; done; kill -s KILL $init 0`

// guard ends a sandbox if the service dies. bubblewrap's --die-with-parent takes hold only once the sandbox is built:
// one that loses its parent before that either hangs for ever, or runs its command with nobody to enforce a limit.
type guard struct {
	shell  *exec.Cmd
	status *os.File
}

func startGuard() (*guard, error) {
	input, status, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	shell := exec.Command("/bin/sh", "-c", guardScript)
	shell.Stdin, shell.Env, shell.SysProcAttr = input, []string{}, &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Start(); err != nil {
		_ = status.Close()
		return nil, err
	}
	return &guard{shell, status}, nil
}

// dismiss ends the guard without its killing anything, since the id that it holds may soon be another's.
func (g *guard) dismiss() {
	_ = g.shell.Process.Kill()
	_ = g.shell.Wait()
	_ = g.status.Close()
}
