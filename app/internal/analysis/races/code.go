package races

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

// This file tells an atomic move from a plain one, which only the debug info and the source can.

var (
	atomicFile     = regexp.MustCompile(`/(bits/(atomic_\w+|shared_ptr_atomic)\.h|ext/atomicity\.h|atomic|__atomic/\w+\.h|core/src/sync/atomic\.rs)$`)
	atomicFunction = regexp.MustCompile(`^(core::sync::atomic::|std::(__\w+::)?(__cxx_atomic|__atomic_|atomic(_flag|_ref)?(<|::)))`)

	// C has macros and built-in functions, which leave the line of their caller.
	atomicLoad  = regexp.MustCompile(`\b(_*(c11_)?atomic_load\w*|(__)?asm(__)?)\b`)
	atomicStore = regexp.MustCompile(`\b(_*(c11_)?atomic_(store|flag_clear|clear)\w*|__sync_lock_release|(__)?asm(__)?)\b`)

	atomicType = regexp.MustCompile(`\b(_Atomic|atomic_\w+)\b`)

	definition = regexp.MustCompile(`(?m)^\s*#\s*define\s+(\w+)((?:.*\\\r?\n)*.*)`)
	inclusion  = regexp.MustCompile(`(?m)^\s*#\s*include\s*"([^"]+)"`)
	name       = regexp.MustCompile(`[A-Za-z_]\w*`)
)

// maxHeaders bounds the files that are searched for the macros of one source file.
const maxHeaders = 30

// reader classifies sites, and keeps their places.
type reader struct {
	*analysis.Probe
	program *program
	places  map[*site]replay.Frame
	macros  map[string]map[string]string // by file, and then by name

	lackedSource bool
}

func newReader(r *analysis.Probe, p *program) *reader {
	return &reader{Probe: r, program: p, places: map[*site]replay.Frame{}, macros: map[string]map[string]string{}}
}

func (r *reader) momentOf(u use) moment.Moment {
	return moment.Moment{Trace: moment.Tag(r.Target.Trace.ID), Tid: int(u.tid), Clock: u.clock, PC: u.site.pc}
}

// code returns an address in the code that asked for the use.
func (s *site) code() uint64 {
	if s.caller != 0 {
		return s.caller - 1
	}
	return s.pc
}

func (r *reader) classify(u use, memory timeline.Range) (codeKind, error) {
	inProgram := r.program.moduleAt(u.site.code()).isProgram
	if !inProgram { // gdb knows a library only while it is loaded
		if err := r.Seek(r.momentOf(u)); err != nil {
			return unknown, err
		}
	}
	place, err := r.OwnPlace(r.Ctx, u.site.code())
	r.places[u.site] = place
	isMove, isAtomic := u.site.caller == 0, false
	if err == nil && isMove {
		isAtomic, err = r.isAtomic(place, u, memory)
	}
	switch {
	case err != nil:
		return unknown, err
	case isAtomic:
		return atomic, nil
	case place.User || (inProgram && place.File == "" && !r.program.isStatic && !r.program.hasDebugInfo):
		return own, nil
	case isMove && place.File == "" && !holdsAny(r.program.plain, u.site.pc):
		return opaque, nil
	}
	return foreign, nil
}

func (r *reader) isAtomic(place replay.Frame, u use, memory timeline.Range) (bool, error) {
	if u.action == updates { // it would have a lock
		return false, nil
	} else if atomicFile.MatchString(place.File) || atomicFunction.MatchString(place.Function) {
		return true, nil
	} else if place.File == "" || strings.HasSuffix(place.File, ".rs") {
		return false, nil
	}
	source := r.Sources.Site(place.Place()).Source
	if source == "" && place.User {
		r.lackedSource = true
		return r.hasAtomicType(u, memory)
	}
	line := analysis.CommentsAndLiterals.ReplaceAllString(source, " ")
	if u.action == reads {
		return mentions(line, atomicLoad, r.macrosOf(place.File)), nil
	}
	return mentions(line, atomicStore, r.macrosOf(place.File)), nil
}

func (r *reader) hasAtomicType(u use, memory timeline.Range) (bool, error) {
	if err := r.goTo(u); err != nil {
		return false, err
	}
	name, err := r.LockName(r.Ctx, memory.Start) // it follows pointers
	if err != nil || name == "" {
		return false, err
	}
	values, err := r.LocateEach(r.Ctx, []string{name})
	return err == nil && values[0] != nil && atomicType.MatchString(values[0].Type), err
}

// goTo goes to just before a use, in its thread.
func (r *reader) goTo(u use) error {
	err := r.Seek(r.momentOf(u))
	if err == nil {
		_, err = r.Select(r.Ctx, replay.Selection{Tid: int(u.tid)})
	}
	return err
}

// mentions reports whether some text matches, or uses a macro whose definition does.
func mentions(text string, pattern *regexp.Regexp, macros map[string]string) bool {
	seen := map[string]bool{}
	for texts := []string{text}; len(texts) > 0; texts = texts[1:] {
		if pattern.MatchString(texts[0]) {
			return true
		}
		for _, word := range name.FindAllString(texts[0], -1) {
			if body, ok := macros[word]; ok && !seen[word] {
				seen[word], texts = true, append(texts, body)
			}
		}
	}
	return false
}

// macrosOf returns the macros of a file, and of the headers beside it that it includes. Several definitions of one are joined.
func (r *reader) macrosOf(file string) map[string]string {
	if macros, ok := r.macros[file]; ok {
		return macros
	}
	macros, files := map[string]string{}, []string{file}
	for i := 0; i < min(len(files), maxHeaders); i++ {
		found, err := r.Sources.Find(view.Place{File: view.Text(files[i]), Line: 1})
		if err != nil {
			continue // it is elsewhere on the include path
		}
		text := strings.Join(found.Lines, "")
		for _, match := range definition.FindAllStringSubmatch(text, -1) {
			macros[match[1]] += " " + match[2]
		}
		for _, match := range inclusion.FindAllStringSubmatch(text, -1) {
			if header := path.Join(path.Dir(files[i]), match[1]); !slices.Contains(files, header) {
				files = append(files, header)
			}
		}
	}
	r.macros[file] = macros
	return macros
}
