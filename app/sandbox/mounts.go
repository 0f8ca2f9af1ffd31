package sandbox

import (
	"path/filepath"
	"slices"
	"strconv"
)

// Only what programs need from /etc: when the userland is the host, the rest may be secret.
var etcEntries = []string{
	"alternatives", "group", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "nsswitch.conf",
	"os-release", "passwd", "python3", "python3.13", "ssl/certs",
}

func (s *Sandbox) mounts(spec Spec) []string {
	memory := strconv.FormatInt(s.cfg.MaxMemory, 10)
	args := []string{
		"--ro-bind", filepath.Join(s.userland, "usr"), "/usr",
		"--ro-bind", filepath.Join(s.userland, "usr"), Tools,
		"--symlink", "usr/bin", "/bin", "--symlink", "usr/sbin", "/sbin",
		"--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64",
		"--proc", "/proc", "--dev", "/dev",
		"--perms", "1777", "--size", memory, "--tmpfs", "/dev/shm",
		"--perms", "1777", "--size", memory, "--tmpfs", "/tmp",
		"--ro-bind-try", "/sys/devices/system/cpu", "/sys/devices/system/cpu",
		// rr reads freeze_on_smi and the kinds of core here. The first holds links to the others.
		"--ro-bind-try", "/sys/bus/event_source/devices", "/sys/bus/event_source/devices",
		"--ro-bind-try", "/sys/devices/cpu", "/sys/devices/cpu",
		"--ro-bind-try", "/sys/devices/cpu_core", "/sys/devices/cpu_core",
		"--ro-bind-try", "/sys/devices/cpu_atom", "/sys/devices/cpu_atom",
		"--ro-bind-try", s.cfg.Softticks, Softticks,
	}
	for _, name := range etcEntries {
		args = append(args, "--ro-bind-try", filepath.Join(s.userland, "etc", name), "/etc/"+name)
	}
	if spec.Network {
		args = append(args, "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf", "--ro-bind-try", "/etc/hosts", "/etc/hosts")
	}
	args = append(args, bind(Mount{s.workspace, s.cfg.Workspace, spec.WriteWorkspace})...)
	args = append(args, s.guards(spec.WriteWorkspace)...)
	for _, mount := range spec.Mounts {
		args = append(args, s.show(mount)...)
	}
	return args
}

// guards protects those of the service's own files that lie in the workspace, as they do
// when that is a home directory. The data is hidden, and the programs are read-only.
func (s *Sandbox) guards(writable bool) []string {
	var parents, guards []string
	for _, path := range []string{s.userland, s.softticks, s.data} {
		if !within(path, s.workspace) || path == s.workspace {
			continue
		}
		if path == s.data {
			guards = append(guards, "--tmpfs", s.inside(path), "--remount-ro", s.inside(path))
		} else {
			guards = append(guards, bind(Mount{path, s.inside(path), false})...)
		}
		for dir := filepath.Dir(path); writable && dir != s.workspace; dir = filepath.Dir(dir) {
			parents = append(parents, dir)
		}
	}
	// Renaming a parent would carry the files out from under their guard, and a mount point cannot be renamed.
	slices.Sort(parents)
	var pins []string
	for _, dir := range slices.Compact(parents) {
		pins = append(pins, bind(Mount{dir, s.inside(dir), true})...)
	}
	return append(pins, guards...)
}

// inside returns where sandboxes see a real path of the workspace.
func (s *Sandbox) inside(path string) string {
	relative, _ := filepath.Rel(s.workspace, path)
	return filepath.Join(s.cfg.Workspace, relative)
}

// show makes a read-only mount of the workspace a link, to be followed inside the sandbox.
// A running program could swap that folder for a link to anywhere, which a bind would follow on the host.
func (s *Sandbox) show(m Mount) []string {
	if !m.Writable && within(m.Host, s.workspace) && !within(m.Host, s.data) {
		return []string{"--symlink", s.inside(m.Host), m.Inside}
	}
	return bind(m)
}

func bind(m Mount) []string {
	if m.Writable {
		return []string{"--bind", m.Host, m.Inside}
	}
	return []string{"--ro-bind", m.Host, m.Inside}
}
