// Package locate says where a source file that debug info names may be now. It opens no file.
package locate

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rrscope/rrscope/app/config"
)

const (
	maxIndexed    = 200_000
	indexLifetime = 5 * time.Second
)

var foreign = regexp.MustCompile(`^/(usr/(include|lib)|rustc|rust/deps)/|/(rustlib|\.?cargo/(registry|git)|pkg/mod|[^/]+@v\d[^/]*)/|` +
	`^(` + goLibrary + `)/.*\.(go|s)$`)

// With -trimpath, only these folders tell Go's standard library from the user's module.
const goLibrary = "archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors|expvar|flag|fmt|go|hash|html|" +
	"image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin|reflect|regexp|runtime|slices|sort|strconv|strings|sync|syscall|" +
	"testing|text|time|unicode|unique|vendor|weak"

// IsForeign reports whether a path is a toolchain's or a downloaded dependency's.
// A file of the same name in the workspace is then another file.
func IsForeign(path string) bool { return foreign.MatchString(path) }

// Search looks for files by the operator's settings. It is safe for concurrent use.
type Search struct {
	cfg config.Config

	mu     sync.Mutex
	byName map[string][]string // the workspace's files
	listed time.Time
}

// New returns a Search.
func New(cfg config.Config) *Search { return &Search{cfg: cfg} }

// Stated returns the places to try for a name, in order: by the operator's prefix
// mappings, and where the name says. A relative one may start at a base or at the workspace.
func (s *Search) Stated(name string, bases ...string) (paths []string) {
	for _, mapping := range s.cfg.SourceMap {
		from, to, _ := strings.Cut(mapping, "=")
		if rest, ok := strings.CutPrefix(name, strings.TrimSuffix(from, "/")+"/"); ok {
			paths = append(paths, filepath.Join(s.cfg.Resolve(to), rest))
		}
	}
	if !filepath.IsAbs(name) {
		for _, base := range bases {
			paths = append(paths, filepath.Join(base, name))
		}
	}
	return append(paths, s.cfg.Resolve(name))
}

// Similar returns the workspace's files whose paths share the longest ending with a name.
func (s *Search) Similar(name string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.listed) > indexLifetime {
		s.byName, s.listed = listFiles(s.cfg.Workspace), time.Now()
	}
	return Best(s.byName[filepath.Base(name)], func(path string) int { return SharedEnding(name, path) })
}

// Best returns the paths with the highest score.
func Best(paths []string, score func(string) int) (best []string) {
	highest := 0
	for _, path := range paths {
		if points := score(path); points > highest {
			highest, best = points, []string{path}
		} else if points == highest {
			best = append(best, path)
		}
	}
	return best
}

// SharedEnding counts the parts that two paths have in common at their ends.
func SharedEnding(a, b string) (parts int) {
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
