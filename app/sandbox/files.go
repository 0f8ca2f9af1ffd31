package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/roots"
)

// Open opens a regular file that a sandbox sees at the absolute path, and no other.
func (s *Sandbox) Open(path string) (*os.File, error) {
	source := s.locate(path)
	if source == "" {
		return nil, fault.New(fault.Invalid, "%s is outside the workspace (%s).", path, s.cfg.Workspace)
	}
	file, err := roots.OpenExactly(source)
	if err == nil {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, nil
		}
		_, err = file.Close(), roots.ErrSpecial
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(fault.NotFound, "There is no file %s.", path)
	case errors.Is(err, roots.ErrSpecial):
		return nil, fault.New(fault.Invalid, "%s is not a regular file.", path)
	}
	return nil, fault.New(fault.Invalid, "Cannot open %s: %v.", path, errors.Unwrap(err))
}

// locate returns the real path of what a sandbox sees at a path, or "".
func (s *Sandbox) locate(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	// A compiler outside the sandbox may have known the workspace by its real path.
	view := s.root.With(
		roots.Entry{Kind: roots.ReadOnly, Path: Tools, Source: filepath.Join(s.userland, "usr")},
		roots.Entry{Kind: roots.ReadOnly, Path: s.workspace, Source: s.workspace},
		roots.Entry{Kind: roots.ReadOnly, Path: s.cfg.Workspace, Source: s.workspace},
		roots.Entry{Kind: roots.HiddenDir, Path: s.data},
	)
	if roots.Within(s.data, s.workspace) {
		view = view.With(roots.Entry{Kind: roots.HiddenDir, Path: s.inside(s.data)})
	}
	return view.Locate(path)
}

// LookPath returns the path of the program that a command in dir means by a name, or "".
func (s *Sandbox) LookPath(name, dir, searchPath string) string {
	folders := filepath.SplitList(searchPath)
	if strings.Contains(name, "/") {
		folders = []string{""}
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if info, err := os.Stat(s.locate(path)); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}
