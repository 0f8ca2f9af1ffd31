// Package kept stores in a trace the source files that its programs were built from.
//
// A trace gets two files, however many sources there are: a list, and their texts, each compressed by itself.
package kept

import (
	"crypto/md5"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/rrscope/rrscope/app/internal/binary"
	"github.com/rrscope/rrscope/app/internal/locate"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// The files in a trace's folder.
const (
	ListFile = "rrscope.sources.jsonl"
	TextFile = "rrscope.sources.zst"
)

const (
	// MaxBytes is the most source text that one trace keeps.
	MaxBytes = 128 << 20
	// MaxFile is the largest source file.
	MaxFile = 32 << 20
	// MaxNames is the most source files that one trace lists.
	MaxNames = 50_000
	// MaxBare is the most programs without debug info that one trace lists.
	MaxBare = 100

	maxNameBytes = 4 << 20 // of all names together
	maxListSize  = 32 << 20
	maxNamesakes = 2000
)

// Doubt is a reason to think that a text is not the one that was compiled.
type Doubt string

// The doubts.
const (
	Differs Doubt = "differs" // by its checksum
	Newer   Doubt = "newer"   // than the program
)

// Source is one file that debug info names.
type Source struct {
	Name  string    `json:"name"`
	MD5   string    `json:"md5,omitempty"`  // the compiler's, or else that of a file of Go's standard library
	Built time.Time `json:"built,omitzero"` // when the earliest program that names it was
	Copy  *Copy     `json:"copy,omitempty"`

	Unrelated bool `json:"unrelated,omitempty"` // its program is not built from the workspace

	program string // the path of a program that names it
}

// Copy is a source as it was when the trace was packed.
type Copy struct {
	Path   string `json:"path"`             // where it was found
	Target string `json:"target,omitempty"` // where that led, if it was a link
	Doubt  Doubt  `json:"doubt,omitempty"`
	Offset int64  `json:"offset"` // in TextFile
	Length int64  `json:"length"`
}

// Programs says which of the user's own programs and libraries have debug info.
type Programs struct {
	Described bool     `json:"described"`      // some have
	Bare      []string `json:"bare,omitempty"` // the base names of those that have none
}

// List is what a trace knows about its sources. Once made, it is safe for concurrent use.
type List struct {
	Programs
	Sources []*Source

	byPath    map[string]*Source
	byBase    map[string][]*Source
	goRoots   []string
	nameBytes int
}

// Add lists a program's sources, and reports whether there was room for them all.
func (l *List) Add(program string, built time.Time, sources []binary.Source) bool {
	for _, named := range sources {
		if known := l.byPath[named.Path]; known != nil {
			if !built.IsZero() && built.Before(known.Built) {
				known.Built = built
			}
			continue
		}
		if l.nameBytes += len(named.Path); len(l.Sources) == MaxNames || l.nameBytes > maxNameBytes {
			return false
		}
		source := &Source{Name: named.Path, MD5: named.MD5, Built: built, program: program}
		l.Sources = append(l.Sources, source)
		l.index(source)
	}
	return true
}

func (l *List) index(source *Source) {
	if l.byPath == nil {
		l.byPath, l.byBase = map[string]*Source{}, map[string][]*Source{}
	}
	l.byPath[source.Name] = source
	if base := filepath.Base(source.Name); len(l.byBase[base]) < maxNamesakes {
		l.byBase[base] = append(l.byBase[base], source)
	}
	if root, ok := strings.CutSuffix(source.Name, "/src/runtime/proc.go"); ok && filepath.IsAbs(root) && len(l.goRoots) < 10 {
		l.goRoots = append(l.goRoots, root+"/src/")
	}
}

// Load reads the list of the trace in dir.
func Load(dir string) (*List, error) {
	file, err := rrtrace.OpenFile(dir, ListFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	list, decoder := &List{}, json.NewDecoder(io.LimitReader(file, maxListSize))
	// One value at a time, because an uploaded list could hold any number.
	if err := decoder.Decode(&list.Programs); err != nil {
		return nil, err
	}
	list.Bare = slices.Clone(list.Bare[:min(len(list.Bare), MaxBare)])
	for decoder.More() && len(list.Sources) < MaxNames {
		source := &Source{}
		if err := decoder.Decode(source); err != nil {
			return nil, err
		}
		list.Sources = append(list.Sources, source)
		list.index(source)
	}
	for _, source := range list.Sources {
		if c := source.Copy; c != nil && c.Target != "" && list.byPath[c.Target] == nil {
			list.byPath[c.Target] = source // gdb follows links
		}
	}
	return list, nil
}

// Lookup returns the source that gdb calls by a path, or nil.
func (l *List) Lookup(path string) (found *Source) {
	if found = l.byPath[path]; found != nil || filepath.IsAbs(path) {
		return found
	}
	// gdb puts a relative build folder before names that already start with it.
	for _, source := range l.byBase[filepath.Base(path)] {
		if endsWith(path, source.Name) && (found == nil || len(source.Name) > len(found.Name)) {
			found = source
		}
	}
	return found
}

// endsWith reports whether a path ends with the whole of a relative name, apart from its steps upwards.
func endsWith(path, name string) bool {
	return !filepath.IsAbs(name) && strings.HasSuffix("/"+path, filepath.Join("/", name))
}

// IsForeign is locate.IsForeign, which with the list also knows Go's standard library.
func (l *List) IsForeign(name string) bool { return locate.IsForeign(name) || l.isGoLibrary(name) }

func (l *List) isGoLibrary(name string) bool {
	return slices.ContainsFunc(l.goRoots, func(root string) bool { return strings.HasPrefix(name, root) })
}

// Guesses returns the workspace's files that a name could mean, if it is not where it says.
// One that another source's name fits better is that source.
func (l *List) Guesses(search *locate.Search, name string) []string {
	if source := l.Lookup(name); l.IsForeign(name) || (source != nil && source.Unrelated) {
		return nil
	}
	return slices.DeleteFunc(search.Similar(name), func(path string) bool {
		fit := locate.SharedEnding(name, path)
		return !endsWith(path, name) && slices.ContainsFunc(l.byBase[filepath.Base(path)], func(rival *Source) bool {
			return locate.SharedEnding(rival.Name, path) > fit
		})
	})
}

// Checksum returns a text's MD5, as compilers give it.
func Checksum(text []byte) string {
	sum := md5.Sum(text)
	return hex.EncodeToString(sum[:])
}

// Judge says why a file may not be the source, or "". It calls checksum only if there is one to compare.
func (s *Source) Judge(modified time.Time, checksum func() string) Doubt {
	switch {
	case s.MD5 != "" && !sameSum(s.MD5, checksum()):
		return Differs
	case s.MD5 == "" && !s.Built.IsZero() && modified.After(s.Built):
		return Newer
	}
	return ""
}

// sameSum allows for GNU as, which writes a checksum's bytes backwards.
func sameSum(given, actual string) bool {
	backwards, _ := hex.DecodeString(actual) // it is Checksum's
	slices.Reverse(backwards)
	return given == actual || given == hex.EncodeToString(backwards)
}

// Read returns the text of a copy in the trace in dir.
func (c *Copy) Read(dir string) ([]byte, error) {
	file, err := rrtrace.OpenFile(dir, TextFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if c.Length <= 0 || c.Length > 2*MaxFile {
		return nil, errors.New("its length is impossible")
	}
	packed := make([]byte, c.Length)
	if _, err := file.ReadAt(packed, c.Offset); err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxFile), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(packed, nil)
}
