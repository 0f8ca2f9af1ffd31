package kept

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/rrscope/rrscope/app/internal/locate"
)

// maxBases is how many of a program's folders a relative name is tried in.
const maxBases = 8

// Origin is where a recording's sources are read from.
type Origin struct {
	Open           func(path string) (*os.File, error) // as the recorded program saw it
	IsOwn          func(program string) bool           // the user built it, as opposed to installing it
	Search         *locate.Search
	Workspace, Cwd string
}

// Outcome names the sources that the user should hear about.
type Outcome struct {
	LeftOut  []string // for want of room or time
	Doubtful []string // those of the workspace that may have been edited since the build
}

// Save copies up to room bytes of the sources into the trace in dir, the workspace's first, and
// writes the list. If ctx ends, it leaves the rest out.
func (l *List) Save(ctx context.Context, dir string, from Origin, room int64) (outcome Outcome, err error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	if err != nil {
		return outcome, err
	}
	s := saver{List: l, Origin: from, encoder: encoder, room: room}
	s.realWorkspace, _ = filepath.EvalSymlinks(from.Workspace) // the sandbox has checked it
	if err := create(filepath.Join(dir, TextFile), func(texts io.Writer) error { return s.saveAll(ctx, texts) }); err != nil {
		return outcome, err
	}
	return s.Outcome, create(filepath.Join(dir, ListFile), l.encode)
}

func create(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 1<<18)
	return errors.Join(write(buffered), buffered.Flush(), file.Close())
}

func (l *List) encode(w io.Writer) error {
	encoder := json.NewEncoder(w)
	err := encoder.Encode(l.Programs)
	for i := 0; i < len(l.Sources) && err == nil; i++ {
		err = encoder.Encode(l.Sources[i])
	}
	return err
}

type saver struct {
	*List
	Origin
	Outcome
	realWorkspace string
	encoder       *zstd.Encoder
	room, written int64
}

// found is a source and the file that it is.
type found struct {
	*Source
	path string
}

func (s *saver) saveAll(ctx context.Context, texts io.Writer) error {
	files := s.findAll(ctx)
	slices.SortStableFunc(files, func(a, b found) int { return s.rank(a.path) - s.rank(b.path) })
	for _, file := range files {
		if err := s.save(ctx, texts, file); err != nil {
			return err
		}
	}
	return nil
}

// rank puts the user's own files first, and the toolchain's and dependencies' last.
func (s *saver) rank(path string) int {
	switch {
	case s.IsForeign(path):
		return 2
	case strings.HasPrefix(path, s.Workspace+"/"):
		return 0
	}
	return 1
}

func (s *saver) findAll(ctx context.Context) (files []found) {
	missing, builtHere := map[string][]*Source{}, map[string]bool{} // by program
	for _, source := range s.Sources {
		if ctx.Err() != nil {
			s.LeftOut = append(s.LeftOut, source.Name)
		} else if path := s.firstReadable(s.Search.Stated(source.Name, s.bases(source)...)); path != "" {
			files = append(files, found{source, path})
			builtHere[source.program] = builtHere[source.program] || (path == source.Name && s.rank(path) == 0)
		} else if !s.IsForeign(source.Name) {
			missing[source.program] = append(missing[source.program], source)
		}
	}
	for _, program := range slices.Sorted(maps.Keys(missing)) {
		// What a program that was built in place lacks was generated or deleted. Not looking saves a walk of the workspace.
		if !builtHere[program] {
			files = append(files, s.guess(ctx, program, missing[program])...)
		}
	}
	return files
}

// guess finds the sources of a program that was built elsewhere, or that hides where.
func (s *saver) guess(ctx context.Context, program string, sources []*Source) (files []found) {
	nearness := func(path string) int { return max(sharedFolders(path, program), sharedFolders(path, s.Cwd+"/")) }
	for _, source := range sources {
		if ctx.Err() != nil {
			s.LeftOut = append(s.LeftOut, source.Name)
		} else if nearest := locate.Best(s.Guesses(s.Search, source.Name), nearness); len(nearest) == 1 && s.firstReadable(nearest) != "" {
			files = append(files, found{source, nearest[0]})
		}
	}
	// An installed interpreter or library has a main.c or a util.h too.
	if s.IsOwn(program) || 4*len(files) >= len(sources) {
		return files
	}
	for _, source := range sources {
		source.Unrelated = true
	}
	return nil
}

// bases returns where a relative name may start: the program's folders within the workspace, and where it ran.
func (s *saver) bases(source *Source) (bases []string) {
	for dir := filepath.Dir(source.program); strings.HasPrefix(dir, s.Workspace+"/") && len(bases) < maxBases; dir = filepath.Dir(dir) {
		bases = append(bases, dir)
	}
	return append(bases, s.Cwd)
}

func sharedFolders(a, b string) (count int) {
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if a[i] == '/' {
			count++
		}
	}
	return count
}

func (s *saver) firstReadable(paths []string) string {
	for _, path := range paths {
		if file, err := s.Open(path); err == nil {
			_ = file.Close()
			return path
		}
	}
	return ""
}

// save fails only if the trace cannot be written.
func (s *saver) save(ctx context.Context, texts io.Writer, source found) error {
	text, made, err := s.read(ctx, source)
	if err != nil {
		s.LeftOut = append(s.LeftOut, source.path)
		return nil
	}
	// Go's standard library would add a fifth of a second and 2.5 MB to the trace of every
	// package's tests. A checksum is enough to tell whether the installed one is the same.
	if s.isGoLibrary(source.Name) && made.Doubt == "" {
		source.MD5 = Checksum(text)
		return nil
	}
	if made.Doubt != "" && s.rank(source.path) == 0 {
		s.Doubtful = append(s.Doubtful, source.path)
	}
	length, err := texts.Write(s.encoder.EncodeAll(text, nil))
	made.Offset, made.Length = s.written, int64(length)
	source.Copy, s.written, s.room = made, s.written+made.Length, s.room-int64(len(text))
	return err
}

func (s *saver) read(ctx context.Context, source found) ([]byte, *Copy, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	file, err := s.Open(source.path)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	} else if info.Size() > min(s.room, MaxFile) {
		return nil, nil, errors.New("there is no room for it")
	}
	text := make([]byte, info.Size())
	if _, err := io.ReadFull(file, text); err != nil {
		return nil, nil, err
	}
	doubt := source.Judge(info.ModTime(), func() string { return Checksum(text) })
	return text, &Copy{Path: source.path, Target: s.target(file, source.path), Doubt: doubt}, nil
}

// target returns the file of the workspace that a path led to, if that has another path.
func (s *saver) target(file *os.File, path string) string {
	opened, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	if rest, ok := strings.CutPrefix(opened, s.realWorkspace+"/"); ok && filepath.Join(s.Workspace, rest) != path {
		return filepath.Join(s.Workspace, rest)
	}
	return ""
}
