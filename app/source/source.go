// Package source reads the files that debug info names, wherever they are now.
package source

import (
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// MaxFile is the largest file that is read.
	MaxFile    = 32 << 20
	cacheBytes = 32 << 20
	maxLine    = 500
)

// File is the text of one source file.
type File struct {
	Path     string   // where it was found
	Lines    []string // with their line endings
	Modified time.Time

	size int64
}

// Finder finds and reads source files. It is safe for concurrent use.
type Finder struct {
	cfg       config.Config
	box       *sandbox.Sandbox
	workspace workspaceIndex

	mu     sync.Mutex
	cache  map[string]*File
	cached int64
}

// NewFinder returns a Finder that reads only what a sandbox could.
func NewFinder(cfg config.Config, box *sandbox.Sandbox) *Finder {
	return &Finder{cfg: cfg, box: box, cache: map[string]*File{}}
}

// Read returns the file at exactly this absolute path.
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
	if file := f.remembered(path, info); file != nil {
		return file, nil
	}
	text, err := io.ReadAll(io.LimitReader(opened, MaxFile))
	if err != nil {
		return nil, err
	}
	file := &File{Path: path, Modified: info.ModTime(), size: info.Size()}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		file.Lines = append(file.Lines, line)
	}
	f.remember(file)
	return file, nil
}

func (f *Finder) remembered(path string, info fs.FileInfo) *File {
	f.mu.Lock()
	defer f.mu.Unlock()
	if file := f.cache[path]; file != nil && file.size == info.Size() && file.Modified.Equal(info.ModTime()) {
		return file
	}
	return nil
}

func (f *Finder) remember(file *File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cached += file.size; f.cached > cacheBytes {
		clear(f.cache)
		f.cached = file.size
	}
	f.cache[file.Path] = file
}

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
		site.Source = strings.TrimSpace(file.Line(int(place.Line)))
	}
	return site
}
