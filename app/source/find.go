package source

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/internal/roots"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/docker/examples"
)

// For returns a Finder that prefers a trace's own copies, and warns of files that may not be what it ran.
// The trace may be nil.
func (f *Finder) For(trace *traces.Trace) *Finder { return &Finder{shared: f.shared, trace: trace} }

func (f *Finder) list() *kept.List {
	if f.trace == nil {
		return &kept.List{}
	}
	return f.trace.Sources()
}

// Find returns a place's file: the trace's copy, or else what Current finds.
func (f *Finder) Find(place view.Place) (*File, error) { return f.FindIn(place, "") }

// FindIn is Find for a place in the program or library of that name, which says better why it has no file.
func (f *Finder) FindIn(place view.Place, program string) (*File, error) {
	if place.File == "" {
		return nil, f.noDebugInfo(place, program)
	}
	if source := f.list().Lookup(string(place.File)); source != nil && source.Copy != nil {
		if file, err := f.readCopy(source.Copy); err == nil { // a damaged copy is no copy
			return file, nil
		}
	}
	file, err := f.Current(place)
	f.report(place.File, file)
	return file, err
}

func (f *Finder) noDebugInfo(place view.Place, program string) error {
	missing, list := fault.New(fault.NotFound, "There is no debug info for %s, so its source is unknown.", place), f.list()
	// A library is known by its SONAME, which its file's name goes on from.
	at := slices.IndexFunc(list.Bare, func(name string) bool { return name == program || strings.HasPrefix(name, program+".") })
	switch {
	case program != "" && at >= 0:
	case len(list.Bare) > 0 && !list.Described:
		at = 0
	default:
		return missing.Then("Select a frame of your own code.")
	}
	return missing.Then("%s has none: build with -g, do not strip it, and record again.", view.Shorten(view.Printable(list.Bare[at]), 100))
}

// Current returns a place's file as it is now: by the operator's prefix mappings, where
// the debug info says, or in the workspace under the most similar path.
func (f *Finder) Current(place view.Place) (*File, error) {
	file, err := f.locate(string(place.File))
	if err != nil || f.trace == nil {
		return file, err
	}
	judged := *file
	source := cmp.Or(f.list().Lookup(string(place.File)), &kept.Source{})
	if doubt := source.Judge(file.Modified, file.checksum); doubt == kept.Differs {
		judged.Warning = warning(file.Path, doubts[doubt])
	} else if source.MD5 == "" && file.Modified.After(f.trace.RecordedAt()) {
		judged.Warning = warning(file.Path, "was modified after the recording")
	} else if doubt != "" {
		judged.Warning = warning(file.Path, doubts[doubt])
	}
	return &judged, nil
}

var doubts = map[kept.Doubt]string{kept.Differs: "is not the text that was compiled", kept.Newer: "was modified after the build"}

func warning(path, why string) string {
	return view.Shorten(view.Printable(filepath.Base(path)), 100) + " " + why + ", so its lines may not match."
}

func (f *Finder) locate(name string) (*File, error) {
	list, candidates := f.list(), f.search.Stated(name)
	wasHere := false // then a file of the same name elsewhere in the workspace is another file
	if source := list.Lookup(name); source != nil && source.Copy != nil {
		candidates, wasHere = append([]string{source.Copy.Path}, candidates...), roots.Within(source.Copy.Path, f.cfg.Workspace)
	}
	for _, candidate := range candidates {
		if file, err := f.Read(candidate); err == nil || fault.CodeOf(err) == fault.Limit {
			return file, err
		}
	}
	missing := fault.New(fault.NotFound, "No source: the debug info names %s, which is not in the workspace (%s).", name, f.cfg.Workspace)
	switch similar := list.Guesses(f.search, name); {
	case wasHere || list.IsForeign(name):
		return nil, missing
	case len(similar) == 0:
		return nil, missing.Then("Copy the sources there, or set RRSCOPE_SOURCE_MAP=FROM=TO.")
	case len(similar) == 1:
		return f.Read(similar[0])
	default:
		return nil, missing.Then("It could be %s or %s: choose with RRSCOPE_SOURCE_MAP=FROM=TO.", similar[0], similar[1])
	}
}

func (f *Finder) open(path string) (fs.File, error) {
	if name, ok := strings.CutPrefix(path, examples.Dir+"/"); ok {
		if file, err := examples.FS.Open(name); err == nil {
			return file, nil
		}
	}
	if f.trace != nil {
		return f.trace.OpenInPlace(path)
	}
	return f.box.Open(path)
}
