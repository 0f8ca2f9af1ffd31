package traces

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/internal/handover"
)

// Where sandboxes see a trace's sysroot: the values for gdb's sysroot and solib-search-path.
const (
	SysrootMountPoint = "/run/rrscope/sysroot"
	SolibSearchPath   = SysrootMountPoint + handover.Libraries
)

const (
	maxMappedFiles = 100_000
	maxMappedNames = 32 << 20 // bytes, all together
)

// mappedFiles returns one mapping for each pair of an original path and a file
// that a replay reads, in order of first use. It is Executable if any was.
func (t *Trace) mappedFiles() ([]rrtrace.Mapping, error) {
	return t.files.get(func() (files []rrtrace.Mapping, _ error) {
		seen, names := map[[2]string]int{}, 0
		for mapping, err := range rrtrace.Mappings(t.Path) {
			if err != nil {
				return nil, t.unreadable(err)
			}
			key := [2]string{mapping.Path, mapping.File}
			if at, ok := seen[key]; ok {
				files[at].Executable = files[at].Executable || mapping.Executable
			} else if mapping.File != "" {
				seen[key], files = len(files), append(files, mapping)
				names += len(mapping.Path) + len(mapping.File)
			}
			if len(files) > maxMappedFiles || names > maxMappedNames {
				return nil, fault.New(fault.Limit, "Trace %q maps more than %d files, or files with impossibly long names.", t.Name, maxMappedFiles)
			}
		}
		return files, nil
	})
}

// Sysroot returns a folder of links that gives gdb the trace's own programs and
// libraries, under the names that the recorded processes knew them by.
// If a path meant different files at different times, the last one wins; see SysrootAt.
func (t *Trace) Sysroot() (sandbox.Mount, error) { return t.SysrootAt(math.MaxInt64) }

// SysrootAt is Sysroot with each path meaning the file that it meant at an event.
// For a process, pass its End.
func (t *Trace) SysrootAt(event int64) (sandbox.Mount, error) {
	files, err := t.mappedFiles()
	if err != nil {
		return sandbox.Mount{}, err
	}
	files, variant := librariesAt(files, event)
	name := t.sysrootPrefix() + strconv.Itoa(variant)
	mount := sandbox.Mount{Host: filepath.Join(t.library.sysroots, name), Inside: SysrootMountPoint}
	t.sysroot.Lock()
	defer t.sysroot.Unlock()
	if _, err := os.Stat(mount.Host); err == nil {
		return mount, nil
	}
	return mount, diskFailure(t.buildSysroot(mount.Host, files))
}

// sysrootPrefix starts the names of this copy's sysroots. The id is not enough, because packing renames the files.
func (t *Trace) sysrootPrefix() string {
	return t.ID + "-" + strconv.FormatInt(t.stamp.mappings(), 36) + "-"
}

// librariesAt returns the files that hold code, best claim to a name first: the
// latest up to the event, then later ones. Events with one variant get the same names.
func librariesAt(files []rrtrace.Mapping, event int64) (ranked []rrtrace.Mapping, variant int) {
	var later []rrtrace.Mapping
	named := map[string]bool{}
	for _, file := range files {
		base := filepath.Base(file.Path)
		switch {
		case !file.Executable || !filepath.IsAbs(file.Path):
		case file.Event > event:
			later = append(later, file)
		default:
			if ranked = append(ranked, file); named[base] {
				variant++
			}
			named[base] = true
		}
	}
	slices.Reverse(ranked)
	return append(ranked, later...), variant
}

func (t *Trace) buildSysroot(path string, files []rrtrace.Mapping) error {
	scratch, err := os.MkdirTemp(t.library.staging, "")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	// Names come from the trace, and a Root does not follow the links already made out of the folder.
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, link := range t.sysrootLinks(files) {
		name := strings.TrimPrefix(filepath.Clean(link.name), "/")
		err := root.MkdirAll(filepath.Dir(name), 0o755)
		if err == nil {
			err = root.Symlink(link.target, name)
		}
		// Other errors mean that a better claim has the name.
		if failure := diskFailure(err); !errors.Is(failure, err) {
			return failure
		}
	}
	if err := os.Rename(scratch, path); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

type link struct{ name, target string }

// sysrootLinks lists real paths before aliases, so that no alias hides a real file.
//
// The kernel reports a file's real path, but gdb asks for the one that the loader
// opened, which usually went through links: /lib for /usr/lib, or the SONAME.
func (t *Trace) sysrootLinks(files []rrtrace.Mapping) (links []link) {
	ctx, cancel := context.WithTimeout(t.library.closed, surveyTime)
	defer cancel()
	var aliases []link
	var interpreters []string
	byName := map[string]string{}
	for _, file := range files {
		target, p := sandboxPath(file.File), t.identify(file)
		links, interpreters = append(links, link{file.Path, target}), append(interpreters, p.Interpreter)
		var names []string
		for _, name := range []string{filepath.Base(file.Path), p.Soname} {
			if name == "" || strings.Contains(name, "/") {
				continue
			}
			if byName[name] == "" {
				byName[name] = target
			}
			path := filepath.Join(filepath.Dir(file.Path), name)
			names = append(names, path, mergedUsrTwin(path), handover.Libraries+"/"+name)
		}
		for _, name := range names {
			aliases = append(aliases, link{name, target})
		}
		aliases = append(aliases, t.debugLinks(ctx, p, names)...)
	}
	for i, interpreter := range interpreters {
		if interpreter == "" {
			continue
		}
		if target := cmp.Or(byName[filepath.Base(interpreter)], loaderOf(files[i], files)); target != "" {
			aliases = append(aliases, link{interpreter, target})
		}
	}
	return slices.Concat(links, aliases, t.buildIDLinks())
}

// loaderOf returns the other file that a program's exec mapped, or "". On Debian, musl's loader is a link to a file of another name.
func loaderOf(program rrtrace.Mapping, files []rrtrace.Mapping) string {
	for _, file := range files {
		if file.Event == program.Event && file.Path != program.Path && !strings.HasPrefix(filepath.Base(file.Path), "librr") {
			return sandboxPath(file.File)
		}
	}
	return ""
}

func mergedUsrTwin(path string) string {
	if rest, ok := strings.CutPrefix(path, "/usr/"); ok {
		return "/" + rest
	}
	if strings.HasPrefix(path, "/lib") || strings.HasPrefix(path, "/bin/") || strings.HasPrefix(path, "/sbin/") {
		return "/usr" + path
	}
	return path
}

// openMapped opens a mapping's file as a replay would see it.
func (t *Trace) openMapped(file string) (*os.File, error) {
	if filepath.IsAbs(file) {
		return t.library.box.Open(file)
	}
	if strings.Contains(file, "/") {
		return nil, os.ErrNotExist
	}
	return rrtrace.OpenFile(t.Path, file)
}
