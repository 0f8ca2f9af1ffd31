// Package source reads the files that debug info names, from a trace's copies or wherever they are now.
package source

import (
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/internal/locate"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// MaxFile is the largest file that is read.
	MaxFile    = kept.MaxFile
	cacheBytes = 32 << 20
	maxLine    = 500
)

// File is the text of one source file.
type File struct {
	Path     string   // where it was found
	Lines    []string // with their line endings
	Modified time.Time
	Warning  string // why it may not be the text that ran

	size     int64
	checksum func() string
}

// Finder finds and reads source files. It is safe for concurrent use.
type Finder struct {
	*shared
	trace *traces.Trace // nil if it is for none
}

// shared is what the Finders of all traces have in common.
type shared struct {
	cfg    config.Config
	box    *sandbox.Sandbox
	search *locate.Search

	mu       sync.Mutex
	cache    map[cacheKey]*File
	cached   int64
	watchers map[*watcher]bool
}

// cacheKey is the path of a file, or a trace's copy of one.
type cacheKey struct {
	path string
	copy *kept.Copy
}

// NewFinder returns a Finder that reads only what a sandbox could.
func NewFinder(cfg config.Config, box *sandbox.Sandbox) *Finder {
	return &Finder{shared: &shared{cfg: cfg, box: box, search: locate.New(cfg), cache: map[cacheKey]*File{}, watchers: map[*watcher]bool{}}}
}

// Read returns the file at exactly this absolute path, as it is now.
func (f *Finder) Read(path string) (*File, error) {
	opened, err := f.open(path)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxFile {
		return nil, fault.New(fault.Limit, "%s is larger than %d MB.", path, MaxFile>>20)
	}
	if file := f.remembered(cacheKey{path: path}); file != nil && file.size == info.Size() && file.Modified.Equal(info.ModTime()) {
		return file, nil
	}
	text, err := io.ReadAll(io.LimitReader(opened, MaxFile))
	if err != nil {
		return nil, err
	}
	file := newFile(path, string(text))
	file.Modified = info.ModTime()
	f.remember(cacheKey{path: path}, file)
	return file, nil
}

func (f *Finder) readCopy(stored *kept.Copy) (*File, error) {
	if file := f.remembered(cacheKey{copy: stored}); file != nil {
		return file, nil
	}
	text, err := stored.Read(f.trace.Path)
	if err != nil {
		return nil, err
	}
	file := newFile(stored.Path, string(text))
	if why, doubted := doubts[stored.Doubt]; doubted {
		file.Warning = warning(file.Path, why)
	}
	f.remember(cacheKey{copy: stored}, file)
	return file, nil
}

func newFile(path, text string) *File {
	return &File{
		Path: path, Lines: slices.Collect(strings.Lines(strings.TrimPrefix(text, "\ufeff"))),
		size: int64(len(text)), checksum: sync.OnceValue(func() string { return kept.Checksum([]byte(text)) }),
	}
}

func (s *shared) remembered(key cacheKey) *File {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cache[key]
}

func (s *shared) remember(key cacheKey, file *File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cached += file.size; s.cached > cacheBytes {
		clear(s.cache)
		s.cached = file.size
	}
	s.cache[key] = file
}

// SameText reports whether another file, which may be nil, has the same lines.
func (f *File) SameText(other *File) bool { return other != nil && slices.Equal(f.Lines, other.Lines) }

// Line returns the text of a line, without its ending, or "".
func (f *File) Line(number int) string {
	if number < 1 || number > len(f.Lines) {
		return ""
	}
	return view.Shorten(view.Printable(strings.TrimRight(f.Lines[number-1], "\r\n")), maxLine)
}

// Around returns the lines near one.
func (f *File) Around(number, before, after int) []view.SourceLine {
	lines := []view.SourceLine{}
	for n := max(1, number-before); n <= min(len(f.Lines), number+after); n++ {
		lines = append(lines, view.SourceLine{Number: n, Content: f.Line(n)})
	}
	return lines
}

// Site adds the text of its line to a place, if the file can be found.
func (f *Finder) Site(place view.Place) view.Site {
	site := view.Site{Place: place}
	if file, err := f.Find(place); err == nil {
		site.Source, site.SourceWarning = strings.TrimSpace(file.Line(int(place.Line))), file.Warning
	}
	return site
}
