// Package roots describes the file trees that programs run on: the appliance's
// Debian, the host's system folders and toolchains, or a project's own image.
package roots

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The roots that have a name. Any other is named by its path.
const (
	ApplianceName = "appliance"
	HostName      = "host"
)

// Kind is how a sandbox shows an Entry.
type Kind int

// The kinds of entry. Of two entries with one path, the later kind wins.
const (
	ReadOnly Kind = iota // Source, a real path with no link in it
	Link                 // to Source
	Writable             // Source, a folder of the service's own
	Scratch              // an empty folder whose contents are thrown away
	HiddenDir
	HiddenFile
)

// Entry is one part of a root. It covers whatever a shorter path shows at the same place.
type Entry struct {
	Kind   Kind
	Path   string // in the sandbox
	Source string
}

// Root is what a sandbox sees beside the workspace. Do not modify it.
type Root struct {
	Name    string
	Entries []Entry           // parents first
	Env     map[string]string // what a program needs to find its toolchains
	GoCache string            // where the service finds the user's Go build cache, which is not shown
}

// Foreign reports whether the root's programs and settings are not the appliance's own.
func (r Root) Foreign() bool { return r.Name != ApplianceName }

// With returns the root with more entries.
func (r Root) With(entries ...Entry) Root {
	all := slices.Concat(r.Entries, entries)
	slices.SortStableFunc(all, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(b.Kind, a.Kind)) })
	r.Entries = slices.CompactFunc(all, func(a, b Entry) bool { return a.Path == b.Path })
	return r
}

// withEnv returns the root with more variables.
func (r Root) withEnv(more map[string]string) Root {
	env := map[string]string{}
	maps.Copy(env, r.Env)
	maps.Copy(env, more)
	r.Env = env
	return r
}

// covering returns the entry that decides what is at a path.
func (r Root) covering(path string) (Entry, bool) {
	for _, entry := range slices.Backward(r.Entries) {
		if Within(path, entry.Path) {
			return entry, true
		}
	}
	return Entry{}, false
}

// Locate follows links as a program in the sandbox would, and returns where the
// service finds the file. It returns "" for a path that the root does not show.
func (r Root) Locate(path string) string {
	resolved, _, ok := resolve(path, r.readlink)
	if !ok {
		return ""
	}
	return r.source(resolved)
}

func (r Root) source(path string) string {
	entry, ok := r.covering(path)
	if !ok || (entry.Kind != ReadOnly && entry.Kind != Writable) {
		return ""
	}
	return filepath.Join(entry.Source, strings.TrimPrefix(path, entry.Path))
}

func (r Root) readlink(path string) (string, bool) {
	if entry, ok := r.covering(path); ok && entry.Kind == Link {
		return entry.Source, true
	}
	target, err := os.Readlink(r.source(path))
	return target, err == nil
}

// Stat describes the file that the root shows at a path.
func (r Root) Stat(path string) (fs.FileInfo, error) { return os.Stat(r.Locate(path)) }

func (r Root) hasDir(path string) bool {
	info, err := r.Stat(path)
	return err == nil && info.IsDir()
}

// resolve returns the path with no link in it, and the links on the way there. It fails on a loop.
func resolve(path string, readlink func(string) (target string, isLink bool)) (resolved string, links []Entry, ok bool) {
	const maxLinks = 40 // as in the kernel
	resolved = "/"
	for parts := strings.Split(path, "/"); len(parts) > 0; {
		next := filepath.Join(resolved, parts[0])
		parts = parts[1:]
		target, isLink := readlink(next)
		if !isLink {
			resolved = next
			continue
		}
		if links = append(links, Entry{Link, next, target}); len(links) > maxLinks {
			return "", nil, false
		}
		if parts = append(strings.Split(target, "/"), parts...); filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, links, true
}

// Within reports whether a clean, absolute path is dir or lies under it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}
