package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/roots"
)

// scratchSize bounds a toolchain's throwaway folder, which holds little but locks.
const scratchSize = 256 << 20

// rr reads the CPUs, freeze_on_smi and the kinds of core here.
var cpuFiles = []string{
	"/sys/devices/system/cpu", "/sys/bus/event_source/devices", "/sys/devices/cpu", "/sys/devices/cpu_core", "/sys/devices/cpu_atom",
}

// layout is bubblewrap's arguments for a sandbox's files, and the descriptors that they name.
type layout struct {
	args    []string
	pinned  []*os.File
	firstFD int
}

func (l *layout) add(args ...string) { l.args = append(l.args, args...) }

func (l *layout) close() {
	for _, file := range l.pinned {
		_ = file.Close()
	}
}

func (s *Sandbox) layOut(spec Spec, firstFD int) (*layout, error) {
	l, memory := &layout{firstFD: firstFD}, strconv.FormatInt(s.cfg.MaxMemory, 10)
	l.add("--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--size", memory, "--tmpfs", "/dev/shm")
	l.add("--perms", "1777", "--size", memory, "--tmpfs", "/tmp")
	if err := s.addRoot(l); err != nil {
		l.close()
		return nil, err
	}
	l.add("--ro-bind", filepath.Join(s.userland, "usr"), Tools, "--ro-bind-try", s.cfg.Softticks, Softticks)
	l.add("--ro-bind-try", s.helpers(), Helpers)
	for _, path := range cpuFiles {
		l.add("--ro-bind-try", path, path)
	}
	if spec.Network {
		l.add("--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf", "--ro-bind-try", "/etc/hosts", "/etc/hosts")
	}
	l.add(bind(Mount{s.workspace, s.cfg.Workspace, spec.WriteWorkspace})...)
	l.add(s.guards(spec.WriteWorkspace)...)
	for _, mount := range spec.Mounts {
		l.add(s.show(mount)...)
	}
	for _, entry := range s.root.Entries {
		if entry.Kind == roots.HiddenDir {
			l.add("--remount-ro", entry.Path) // only now that the mount points in it are made
		}
	}
	return l, nil
}

// helpers is where the service finds the programs of docker/helpers.
func (s *Sandbox) helpers() string { return filepath.Join(filepath.Dir(s.softticks), "helpers") }

func (s *Sandbox) addRoot(l *layout) error {
	for _, entry := range s.root.Entries {
		switch entry.Kind {
		case roots.ReadOnly:
			if err := s.addReadOnly(l, entry); err != nil {
				return err
			}
		case roots.Link:
			l.add("--symlink", entry.Source, entry.Path)
		case roots.Writable:
			l.add("--bind", entry.Source, entry.Path)
			if entry.Path == "/tmp" {
				s.shieldMountPoints(l)
			}
		case roots.Scratch:
			l.add("--perms", "1777", "--size", strconv.Itoa(scratchSize), "--tmpfs", entry.Path)
		case roots.HiddenDir:
			l.add("--tmpfs", entry.Path)
		case roots.HiddenFile:
			l.add("--ro-bind", "/dev/null", entry.Path)
		}
	}
	return nil
}

// addReadOnly binds a part of the workspace by descriptor: a running program could swap it for a link to anywhere.
func (s *Sandbox) addReadOnly(l *layout, entry roots.Entry) error {
	if !s.root.Foreign() || !roots.Within(entry.Source, s.workspace) || roots.Within(entry.Source, s.data) {
		l.add("--ro-bind", entry.Source, entry.Path)
		return nil
	}
	file, err := roots.Pin(entry.Source)
	if err != nil {
		return fault.New(fault.Conflict, "The image changed while it was in use: %v.", err)
	}
	l.add("--ro-bind-fd", strconv.Itoa(l.firstFD+len(l.pinned)), entry.Path)
	l.pinned = append(l.pinned, file)
	return nil
}

// shieldMountPoints keeps them out of a /tmp that another sandbox shares, where it could swap their parents for links.
func (s *Sandbox) shieldMountPoints(l *layout) {
	var tops []string
	for _, entry := range append(slices.Clone(s.root.Entries), roots.Entry{Path: s.cfg.Workspace}) {
		if rest, ok := strings.CutPrefix(entry.Path, "/tmp/"); ok {
			if top, _, deeper := strings.Cut(rest, "/"); deeper && !slices.Contains(tops, top) {
				tops = append(tops, top)
				l.add("--size", strconv.Itoa(scratchSize), "--tmpfs", "/tmp/"+top)
			}
		}
	}
}

// guards protects those of the service's own files that lie in the workspace, as they do
// when that is a home directory. The data is hidden, and the programs are read-only.
func (s *Sandbox) guards(writable bool) []string {
	var parents, guards []string
	for _, path := range []string{s.userland, s.softticks, s.helpers(), s.data} {
		if _, err := os.Stat(path); err != nil || !roots.Within(path, s.workspace) || path == s.workspace {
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
	if !m.Writable && roots.Within(m.Host, s.workspace) && !roots.Within(m.Host, s.data) {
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
