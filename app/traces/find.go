package traces

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
)

// Find returns the trace that a caller means: the latest if name is empty, else
// a name from List or a path. A path must lie in the library, the host's trace
// folder or the workspace.
func (l *Library) Find(name string) (*Trace, error) {
	dir, err := l.locate(name)
	if err != nil {
		return nil, err
	}
	if t, ok := l.cache.Get(dir); ok && t.stamp == stampOf(dir) {
		return t, nil
	}
	t, err := l.load(filepath.Base(dir), dir)
	if err != nil {
		return nil, err
	}
	l.cache.Add(dir, t)
	return t, nil
}

func notFound(name, why string) *fault.Error {
	return fault.New(fault.NotFound, "Trace not found: %.300s%s", name, why).Then("traces_list shows the traces; record makes one.")
}

// locate returns the real path of the folder that name means.
func (l *Library) locate(name string) (string, error) {
	for _, candidate := range l.candidates(name) {
		dir, err := filepath.EvalSymlinks(candidate)
		if err == nil && l.mayRead(dir) && stateOf(dir) != "" {
			return dir, nil
		}
	}
	name = strings.TrimSpace(name)
	latest := meansLatest(name)
	for _, entry := range l.scan() {
		if latest && entry.State == Complete {
			return entry.Path, nil
		}
		if !latest && sameName(entry.Name, name) {
			return entry.Path, checkPending(entry)
		}
	}
	if latest {
		return "", notFound("there are no traces yet", ".")
	}
	if path := l.cfg.Resolve(name); !l.mayRead(path) && !within(path, l.cfg.Workspace) {
		return "", notFound(name, " is outside the workspace and the trace folders.").
			Then("Move it under %s, or upload it with `rrscope push`.", l.cfg.Workspace)
	}
	return "", notFound(name, ".")
}

func meansLatest(name string) bool {
	name = strings.ToLower(strings.TrimSpace(name))
	return name == "" || name == "latest" || name == "latest-trace"
}

func checkPending(entry Entry) error {
	if entry.State == BeingRecorded || entry.State == BeingUploaded {
		return fault.New(fault.Conflict, "Trace %q is not ready: it is still %s.", entry.Name, entry.State).Then("Wait for that to end.")
	}
	return nil
}

func (l *Library) candidates(name string) (paths []string) {
	if meansLatest(name) {
		return nil // the host's latest-trace link knows nothing of the library's traces
	}
	for _, name := range slices.Compact([]string{name, strings.TrimSpace(name)}) {
		if filepath.IsLocal(name) {
			paths = append(paths, filepath.Join(l.dir, name))
			if l.cfg.HostTraces != "" {
				paths = append(paths, filepath.Join(l.cfg.HostTraces, name))
			}
		}
		paths = append(paths, l.cfg.Resolve(name))
	}
	return paths
}

// mayRead reports whether a real path is a place from which traces may be opened.
func (l *Library) mayRead(dir string) bool {
	if data := filepath.Dir(l.dir); within(dir, data) || within(data, dir) {
		return filepath.Dir(dir) == l.dir
	}
	return within(dir, realPath(l.cfg.HostTraces)) || within(dir, realPath(l.cfg.Workspace))
}

// realPath resolves links. It returns "" for a path that does not exist.
func realPath(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}
