package session

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// ListingRequest chooses lines of source.
type ListingRequest struct {
	Ref
	Location    string `json:"location,omitempty" jsonschema:"file:line or a function. Omit it for the selected frame."`
	LinesBefore int    `json:"lines_before,omitempty" default:"5" min:"0" max:"1000" jsonschema:"How many lines to show above."`
	LinesAfter  int    `json:"lines_after,omitempty" default:"5" min:"0" max:"1000" jsonschema:"How many lines to show below."`
}

// Listing is some lines of source.
type Listing struct {
	File        view.Text         `json:"file"`
	StartLine   int               `json:"start_line"`
	Lines       []view.SourceLine `json:"lines"`
	CurrentLine view.Number       `json:"current_line"`
	Error       string            `json:"error,omitempty" jsonschema:"why there are no lines: no debug info, or no source"`
	Note        string            `json:"note,omitempty"`

	SourceWarning string `json:"source_warning,omitempty" jsonschema:"why these lines may not be those that ran"`

	Compiled string `json:"-"` // the file as the debug info names it
}

// Fit cuts the lines to the size of a reply.
func (l *Listing) Fit() {
	all := l.Lines
	if l.Lines = view.Fit(all, view.Budget); len(l.Lines) < len(all) {
		l.Note = fmt.Sprintf("This is cut short. For the rest, list from line %d.", all[len(l.Lines)].Number)
	}
}

// ListSource returns the lines around a location.
func (m *Manager) ListSource(ctx context.Context, request ListingRequest) (Listing, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (Listing, error) {
		return m.ListSourceIn(ctx, l.r.Replay, request)
	})
}

// ListSourceIn is ListSource for the selected frame of any replay.
func (m *Manager) ListSourceIn(ctx context.Context, r *replay.Replay, request ListingRequest) (Listing, error) {
	frame, err := m.resolve(ctx, r, request.Location)
	if err != nil {
		return Listing{}, err
	}
	place := frame.Place()
	listing := Listing{File: place.File, Compiled: frame.File, CurrentLine: place.Line, Lines: []view.SourceLine{}}
	file, err := m.sources.For(r.Target.Trace).FindIn(place, ProgramOf(r.Target, frame))
	if err != nil {
		listing.Error = err.Error()
		return listing, nil
	}
	if frame.Line > len(file.Lines) {
		return listing, fault.New(fault.Invalid, "%s", strings.TrimSpace(fmt.Sprintf("%s has only %d lines. %s", file.Path, len(file.Lines), file.Warning)))
	}
	listing.File, listing.Lines = view.Text(file.Path), file.Around(frame.Line, request.LinesBefore, request.LinesAfter)
	listing.StartLine, listing.SourceWarning, listing.Note = max(1, frame.Line-request.LinesBefore), file.Warning, file.Warning
	listing.Fit()
	return listing, nil
}

// ProgramOf returns the name of the program or library that a frame's code is in.
func ProgramOf(target replay.Target, frame replay.Frame) string {
	return cmp.Or(frame.Library, filepath.Base(target.Program().Exe))
}

// resolve returns the place of a location, or the selected frame.
func (m *Manager) resolve(ctx context.Context, r *replay.Replay, location string) (replay.Frame, error) {
	if strings.TrimSpace(location) == "" {
		return r.Selected(ctx)
	}
	location, err := Line("location", location)
	if err != nil {
		return replay.Frame{}, err
	}
	frame, err := r.Resolve(ctx, m.Linespec(location))
	return frame, advise(err, "Give a function or file:line; source_files lists the files.")
}

// PathRequest chooses a file.
type PathRequest struct {
	Ref
	Filename string `json:"filename,omitempty" jsonschema:"The name, or the end of the path, of a source file. Omit it for the selected frame's."`
}

// Path is where a source file is.
type Path struct {
	File     view.Text   `json:"file" jsonschema:"as the debug info names it"`
	Line     view.Number `json:"line"`
	Fullpath view.Text   `json:"fullpath" jsonschema:"where it is now, or else where it was when the trace took its copy"`
	Error    string      `json:"error,omitempty" jsonschema:"why it cannot be read"`
}

// SourcePath finds a source file.
func (m *Manager) SourcePath(ctx context.Context, request PathRequest) (Path, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (Path, error) {
		location := strings.TrimSpace(request.Filename)
		if location != "" {
			location += ":1"
		}
		frame, err := m.resolve(ctx, l.r.Replay, location)
		if err != nil {
			return Path{}, err
		}
		if location != "" {
			frame.Line = 0
		}
		place := frame.Place()
		path := Path{File: place.File, Line: place.Line, Fullpath: place.File}
		if file, err := l.finder().FindIn(place, ProgramOf(l.r.Target, frame)); err != nil {
			path.Error = err.Error()
		} else if current, err := l.finder().Current(place); err == nil {
			path.Fullpath = view.Text(current.Path)
		} else {
			path.Fullpath = view.Text(file.Path)
		}
		return path, nil
	})
}

// FilesRequest chooses source files.
type FilesRequest struct {
	Ref
	Contains string `json:"contains,omitempty" jsonschema:"Only paths that contain this text, in any letter case."`
	view.Page
}

// Files is a page of paths.
type Files struct {
	Files []string `json:"files"`
	view.More
}

// SourceFiles lists the files in the loaded debug info, the user's own first.
func (m *Manager) SourceFiles(ctx context.Context, request FilesRequest) (Files, error) {
	return with(ctx, m, request.Ref, func(ctx context.Context, l *live) (result Files, err error) {
		all, err := l.r.SourceFiles(ctx)
		if err != nil {
			return result, err
		}
		wanted := strings.ToLower(strings.TrimSpace(request.Contains))
		all = slices.DeleteFunc(all, func(path string) bool { return !strings.Contains(strings.ToLower(path), wanted) })
		result.Files, result.More, err = view.PageOf(all, request.Page)
		return result, err
	})
}
