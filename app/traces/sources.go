package traces

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/internal/binary"
	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/internal/roots"
	"github.com/rrscope/rrscope/app/internal/runners"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/sandbox"
)

// surveyTime bounds the reading of one trace's debug info, and the copying of its sources.
const surveyTime = 20 * time.Second

// Sources lists the source files that the trace's debug info names, with their copies if it has any.
func (t *Trace) Sources() *kept.List {
	list, _ := t.sources.get(func() (*kept.List, error) {
		if list, err := kept.Load(t.Path); err == nil {
			return list, nil
		}
		ctx, cancel := context.WithTimeout(t.library.closed, surveyTime)
		defer cancel()
		s := survey{trace: t, box: t.library.box, list: &kept.List{}}
		for _, p := range s.programs() {
			d := s.open(ctx, p)
			_, _ = s.read(ctx, d) // a file that is not listed is still looked for, and judged by the recording's date
			d.close()
		}
		return s.list, nil
	})
	return list
}

// OpenInPlace opens a file as it is now, on the host if the trace was recorded there. An image may be long gone.
func (t *Trace) OpenInPlace(path string) (*os.File, error) {
	box, _ := t.place.get(func() (*sandbox.Sandbox, error) {
		l := t.library
		if t.Facts.Environment != roots.HostName {
			return l.box, nil
		}
		root, release, err := l.roots.Find(l.closed, roots.HostName)
		if err != nil { // the operator has turned it off
			return l.box, nil
		}
		release() // only an image is held
		return l.box.On(root), nil
	})
	return box.Open(path)
}

// RecordedAt returns when the recording began, or failing that CreatedAt.
func (t *Trace) RecordedAt() time.Time {
	if t.Facts.RecordedAt.IsZero() {
		return t.CreatedAt
	}
	return t.Facts.RecordedAt
}

// survey reads the debug info of a trace's programs.
type survey struct {
	trace *Trace
	box   *sandbox.Sandbox
	list  *kept.List
}

// programs returns those whose debug info matters, the user's own first.
func (s *survey) programs() []program {
	var own, others []program
	files, _ := s.trace.mappedFiles() // without them there is no replay either
	seen := map[string]bool{}
	for _, file := range files {
		if !file.Executable || !filepath.IsAbs(file.Path) || seen[file.File] || runtimeLibrary.MatchString(file.Path) {
			continue
		}
		if seen[file.File] = true; s.isOwn(file.Path) {
			own = append(own, s.trace.identify(file))
		} else {
			others = append(others, s.trace.identify(file))
		}
	}
	return append(own, others...)
}

// isOwn reports whether the user built a program, as opposed to installing it.
func (s *survey) isOwn(path string) bool {
	installed := strings.Contains(path, "/site-packages/") || strings.Contains(path, "/node_modules/")
	return !installed && (within(path, s.trace.library.cfg.Workspace) || within(path, "/tmp") || within(path, runners.BuildMountPoint))
}

// debugInfo is a program with its separate debug files, if it has any.
type debugInfo struct {
	program
	separate, alt *debugFile
}

func (s *survey) open(ctx context.Context, p program) debugInfo {
	d := debugInfo{program: p, separate: p.separateFile(ctx, s.box.Open)}
	if d.separate != nil {
		d.alt = altFile(s.box.Open, d.separate.path, d.separate.Identity)
	} else {
		d.alt = altFile(s.box.Open, p.Path, p.Identity)
	}
	return d
}

func (d debugInfo) close() {
	d.separate.close()
	d.alt.close()
}

// read adds a program's sources to the list, and returns its split units.
func (s *survey) read(ctx context.Context, d debugInfo) ([]binary.Split, error) {
	contents, err := s.contents(ctx, d)
	if len(contents.Sources) > 0 && !s.list.Add(d.Path, s.builtAt(d.program), contents.Sources) {
		err = binary.ErrTooLarge
	}
	// Rust's standard library brings its debug info to a program that has none.
	described := err != nil || slices.ContainsFunc(contents.Sources, func(source binary.Source) bool { return !s.list.IsForeign(source.Path) })
	s.list.Described = s.list.Described || described
	if !described && s.isOwn(d.Path) && len(s.list.Bare) < kept.MaxBare {
		s.list.Bare = append(s.list.Bare, filepath.Base(d.Path))
	}
	return contents.Splits, err
}

func (s *survey) contents(ctx context.Context, d debugInfo) (binary.Contents, error) {
	var alt *os.File
	if d.alt != nil {
		alt = d.alt.File
	}
	switch {
	case d.separate == nil && !d.HasDWARF:
		return binary.Contents{}, nil
	case ctx.Err() != nil:
		return binary.Contents{}, context.Cause(ctx)
	case d.separate != nil:
		return binary.ReadContents(ctx, d.separate.File, alt)
	}
	file, err := s.trace.openMapped(d.File)
	if err != nil {
		return binary.Contents{}, err
	}
	defer func() { _ = file.Close() }()
	return binary.ReadContents(ctx, file, alt)
}

// builtAt returns the date of a program's file, or zero if that is unknown. rr keeps only
// whole seconds, and only until packing, so the file itself is asked if it is still there.
func (s *survey) builtAt(p program) (built time.Time) {
	if p.Modified != 0 {
		built = time.Unix(p.Modified+1, 0)
	}
	if file, err := s.box.Open(p.Path); err == nil {
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && isRecordedFile(info, p.Mapping, s.trace.RecordedAt()) {
			built = info.ModTime()
		}
	}
	if built.Year() <= 1980 { // a reproducible build's date says nothing
		return time.Time{}
	}
	return built
}

func isRecordedFile(info os.FileInfo, mapping rrtrace.Mapping, recorded time.Time) bool {
	if mapping.Modified == 0 {
		return info.Size() == mapping.Size && info.ModTime().Before(recorded)
	}
	return info.Size() == mapping.Size && info.ModTime().Unix() == mapping.Modified
}
