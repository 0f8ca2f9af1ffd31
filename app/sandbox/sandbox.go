// Package sandbox runs rr, gdb and recorded programs under bubblewrap.
//
// A sandbox sees its root, the workspace and what its Spec mounts. It has
// its own processes and loopback, and none of the service's environment.
package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/roots"
)

// Softticks is where every sandbox finds the software counter.
const Softticks = "/run/rrscope/softticks.so"

const nobody = 65534

// Sandbox starts confined processes. It is safe for concurrent use.
type Sandbox struct {
	cfg       config.Config
	workspace string // cfg.Workspace, cfg.Data and cfg.Userland with links resolved
	data      string
	userland  string
	softticks string // likewise; empty if it is missing
	root      roots.Root
	uid, gid  int // who commands run as, when the service is root
}

// Mount shows one host path inside a sandbox.
type Mount struct {
	Host, Inside string
	Writable     bool
}

// Spec describes one command.
type Spec struct {
	Argv           []string
	Dir            string   // the workspace if empty
	Env            []string // NAME=value, beside PATH, HOME and LANG
	Mounts         []Mount
	WriteWorkspace bool
	Network        bool
	Terminal       bool // Stdin is a terminal of its own, and becomes its controlling one

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Files          []*os.File // descriptors 3 and up
}

// New checks the directories that sandboxes are built from.
func New(cfg config.Config) (*Sandbox, error) {
	s := &Sandbox{cfg: cfg, uid: nobody, gid: nobody}
	for _, dir := range []struct {
		what, path string
		real       *string
	}{{"workspace", cfg.Workspace, &s.workspace}, {"data", cfg.Data, &s.data}, {"userland", cfg.Userland, &s.userland}} {
		var err error
		if *dir.real, err = filepath.EvalSymlinks(dir.path); err != nil {
			return nil, fault.New(fault.Unavailable, "The %s directory cannot be used: %v.", dir.what, err)
		}
	}
	if s.workspace == "/" || roots.Within(s.workspace, s.data) {
		return nil, fault.New(fault.Invalid, "The workspace cannot be %s: programs would see the service's own files.", cfg.Workspace).
			Then("Set RRSCOPE_WORKSPACE to the folder that holds your code.")
	}
	s.softticks, _ = filepath.EvalSymlinks(cfg.Softticks) // the probe reports it missing, if it is needed
	s.root = roots.Appliance(s.userland)
	info, err := os.Stat(s.workspace)
	if err != nil {
		return nil, err
	}
	// Acting as the workspace's owner makes the files that programs write theirs.
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 && owner.Gid != 0 {
		s.uid, s.gid = int(owner.Uid), int(owner.Gid)
	}
	return s, nil
}

// On returns a Sandbox like this one, with another root.
func (s *Sandbox) On(root roots.Root) *Sandbox {
	other := *s
	other.root = root
	return &other
}

// Root returns what its commands see beside the workspace.
func (s *Sandbox) Root() roots.Root { return s.root }

// DefaultEnv returns the variables that every command starts with.
func DefaultEnv() map[string]string {
	return map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}
}

// Env returns DefaultEnv with what the root adds or replaces.
func (s *Sandbox) Env() map[string]string {
	env := DefaultEnv()
	maps.Copy(env, s.root.Env)
	return env
}

func (s *Sandbox) arguments(spec Spec, infoFD int, mounts []string) []string {
	args := []string{
		"--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", "rrscope",
		"--die-with-parent", "--as-pid-1", "--info-fd", strconv.Itoa(infoFD),
	}
	if !spec.Terminal {
		args = append(args, "--new-session")
	}
	if !spec.Network {
		args = append(args, "--unshare-net")
	}
	args = slices.Concat(args, mounts, []string{"--remount-ro", "/", "--chdir", cmp.Or(spec.Dir, s.cfg.Workspace)}, s.initAndIdentity(),
		s.tool("prlimit"), []string{"--core=0", fmt.Sprintf("--nproc=%d", s.cfg.MaxProcesses), "--"},
		// The caller's variables apply only now, so that none reaches a privileged step.
		s.tool("env"), []string{"--"})
	for name, value := range DefaultEnv() {
		args = append(args, name+"="+value)
	}
	return slices.Concat(args, spec.Env, spec.Argv)
}

func (s *Sandbox) tool(name string) []string {
	if s.root.Foreign() {
		return Tool("/usr/bin/" + name)
	}
	return []string{name}
}

// initAndIdentity starts the sandbox's init and leaves root behind.
//
// A service that is root builds the sandbox as root of a new user namespace and
// then becomes an ordinary user. That user keeps CAP_DAC_OVERRIDE, which reaches
// only the sandbox's mounts: without it a private workspace, or a trace that another
// user recorded, could not be read. The init stays root so that the signal sent
// when the service dies is allowed to reach it.
func (s *Sandbox) initAndIdentity() []string {
	init := []string{"--", "tini", "--"}
	if s.root.Foreign() {
		init[1] = ToolPath("/usr/bin/tini-static")
	}
	if os.Geteuid() != 0 {
		return append([]string{"--unshare-user"}, init...)
	}
	return slices.Concat([]string{
		"--cap-drop", "ALL", "--cap-add", "CAP_KILL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID",
		"--cap-add", "CAP_SETPCAP", "--cap-add", "CAP_DAC_OVERRIDE",
	}, init, s.becomeUser())
}

func (s *Sandbox) becomeUser() []string {
	uid, gid := strconv.Itoa(s.uid), strconv.Itoa(s.gid)
	if s.root.Foreign() {
		// setpriv would look the ids up as names, in files and libraries that the image's author chose.
		return []string{Helpers + "/become", uid, gid}
	}
	const kept = "-all,+dac_override"
	return []string{
		"setpriv", "--reuid", uid, "--regid", gid, "--clear-groups",
		"--securebits", "+no_setuid_fixup", "--inh-caps", kept, "--ambient-caps", kept, "--bounding-set", kept, "--",
	}
}

func processAttributes(spec Spec, group int) *syscall.SysProcAttr {
	// Another group keeps a terminal's Ctrl-C away, so that the service can stop it in order.
	attributes := &syscall.SysProcAttr{Setpgid: !spec.Terminal, Pgid: group, Setsid: spec.Terminal, Setctty: spec.Terminal, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = identityMap("/proc/self/uid_map")
		attributes.GidMappings = identityMap("/proc/self/gid_map")
		attributes.GidMappingsEnableSetgroups = true
	}
	return attributes
}

// identityMap maps every id that the service has to itself. In a rootless container that is not all of them.
func identityMap(path string) (ids []syscall.SysProcIDMap) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	for {
		var first, outside, count int
		if _, err := fmt.Fscan(file, &first, &outside, &count); err != nil {
			return ids
		}
		ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
	}
}
