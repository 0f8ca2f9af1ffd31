package source

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/docker/examples"
)

const (
	maxIndexed    = 200_000
	indexLifetime = 5 * time.Second
)

// A file of the same name in the workspace is not one of these.
var systemDirs = []string{"/usr/include/", "/usr/lib/", "/rustc/", "/rust/deps/"}

// Find returns a place's file: by the operator's prefix mappings, where the
// debug info says, or in the workspace under the most similar path.
func (f *Finder) Find(place view.Place) (*File, error) {
	path := string(place.File)
	if path == "" {
		return nil, fault.New(fault.NotFound, "There is no debug info for %s, so its source is unknown.", place).
			Then("Select a frame of your own code, or build with -g and record again.")
	}
	for _, candidate := range append(f.mapped(path), f.cfg.Resolve(path)) {
		if file, err := f.Read(candidate); err == nil || fault.CodeOf(err) == fault.Limit {
			return file, err
		}
	}
	missing := fault.New(fault.NotFound, "No source: the debug info names %s, which is not in the workspace (%s).", path, f.cfg.Workspace)
	if slices.ContainsFunc(systemDirs, func(dir string) bool { return strings.HasPrefix(path, dir) }) {
		return nil, missing
	}
	switch similar := f.workspace.closest(f.cfg.Workspace, path); len(similar) {
	case 0:
		return nil, missing.Then("Copy the sources there, or set RRSCOPE_SOURCE_MAP=FROM=TO.")
	case 1:
		return f.Read(similar[0])
	default:
		return nil, missing.Then("It could be %s or %s: choose with RRSCOPE_SOURCE_MAP=FROM=TO.", similar[0], similar[1])
	}
}

func (f *Finder) mapped(path string) (candidates []string) {
	for _, mapping := range f.cfg.SourceMap {
		from, to, _ := strings.Cut(mapping, "=")
		if rest, ok := strings.CutPrefix(path, strings.TrimSuffix(from, "/")+"/"); ok {
			candidates = append(candidates, filepath.Join(f.cfg.Resolve(to), rest))
		}
	}
	return candidates
}

func (f *Finder) open(path string) (fs.File, error) {
	if name, ok := strings.CutPrefix(path, examples.Dir+"/"); ok {
		if file, err := examples.FS.Open(name); err == nil {
			return file, nil
		}
	}
	return f.box.Open(path)
}

// workspaceIndex lists the workspace's files by name.
type workspaceIndex struct {
	mu     sync.Mutex
	byName map[string][]string
	made   time.Time
}

// closest returns the files whose paths share the longest ending with path.
func (x *workspaceIndex) closest(workspace, path string) (best []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if time.Since(x.made) > indexLifetime {
		x.byName, x.made = listFiles(workspace), time.Now()
	}
	longest := 0
	for _, candidate := range x.byName[filepath.Base(path)] {
		if shared := sharedEnding(path, candidate); shared > longest {
			longest, best = shared, []string{candidate}
		} else if shared == longest {
			best = append(best, candidate)
		}
	}
	return best
}

func sharedEnding(a, b string) (parts int) {
	for ; a != "/" && a != "." && filepath.Base(a) == filepath.Base(b); parts++ {
		a, b = filepath.Dir(a), filepath.Dir(b)
	}
	return parts
}

func listFiles(root string) map[string][]string {
	byName, count := map[string][]string{}, 0
	_ = filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
		switch count++; {
		case count > maxIndexed:
			return fs.SkipAll
		case err != nil: // an unreadable folder holds no source for us
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir():
			byName[entry.Name()] = append(byName[entry.Name()], path)
		}
		return nil
	})
	return byName
}
