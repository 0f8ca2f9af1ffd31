package traces

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/internal/binary"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/internal/handover"
)

const (
	systemDebugDir = "/usr/lib/debug"
	debugDir       = handover.DebugFiles // in a sysroot

	// DebugFileDirectory is the value for gdb's debug-file-directory.
	DebugFileDirectory = SysrootMountPoint + debugDir + ":" + systemDebugDir
)

// A trace's debug files are named by what they belong to, and not as rr's files are, which `rr pack` renames or deletes.
var debugFileName = regexp.MustCompile(`^debug_[0-9a-f]{4,128}(\.dwp)?$`)

// The debug info of the C and C++ runtimes, and of rr, would slow every session, and nobody is looking for a bug in them.
var runtimeLibrary = regexp.MustCompile(
	`/(ld-[^/]*|lib(c|m|mvec|dl|rt|util|resolv|pthread|nss_\w+|stdc\+\+|c\+\+(abi)?|gcc_s|([almt]|hwa|ub)san|rrp[a-z]+)(-[\d.]+)?|gconv/[^/]*)\.so[\d.]*$`)

// program is a program or a library that a trace maps.
type program struct {
	rrtrace.Mapping
	binary.Identity
}

// identify gives no identity to a file that cannot be read, or is not ELF.
func (t *Trace) identify(file rrtrace.Mapping) program {
	p := program{Mapping: file}
	if opened, err := t.openMapped(file.File); err == nil {
		p.Identity, _ = binary.Identify(opened)
		_ = opened.Close()
	}
	return p
}

// debugName is the name in a trace of the program's debug file.
func (p program) debugName() string {
	if p.BuildID != "" {
		return "debug_" + p.BuildID
	}
	return fmt.Sprintf("debug_%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %d %d", p.Path, p.Size, p.DebugCRC)))
}

func (p program) packageName() string { return p.debugName() + ".dwp" }

func buildIDPath(dir, id string) string {
	return filepath.Join(dir, ".build-id", id[:2], id[2:]+".debug")
}

// opener opens a file as a recorded program saw it.
type opener func(path string) (*os.File, error)

// debugFile is an open file of debug info.
type debugFile struct {
	*os.File
	binary.Identity
	path string
}

func (d *debugFile) close() {
	if d != nil {
		_ = d.Close()
	}
}

// openDebugFile returns the first of the files that is accepted, or nil.
func openDebugFile(open opener, paths []string, accept func(*debugFile) bool) *debugFile {
	for _, path := range paths {
		file, err := open(path)
		if err != nil {
			continue
		}
		found := &debugFile{File: file, path: path}
		if found.Identity, err = binary.Identify(file); err == nil && accept(found) {
			return found
		}
		found.close()
	}
	return nil
}

// separateFile returns the program's debug file from where gdb would look for it, or nil.
func (p program) separateFile(ctx context.Context, open opener) *debugFile {
	if p.HasDWARF || runtimeLibrary.MatchString(p.Path) {
		return nil
	}
	var paths []string
	if p.BuildID != "" {
		paths = append(paths, buildIDPath(systemDebugDir, p.BuildID))
	}
	if dir := filepath.Dir(p.Path); p.DebugLink != "" {
		paths = append(paths, filepath.Join(dir, p.DebugLink), filepath.Join(dir, ".debug", p.DebugLink), filepath.Join(systemDebugDir, dir, p.DebugLink))
	}
	return openDebugFile(open, paths, func(d *debugFile) bool {
		if p.BuildID != "" && d.BuildID != "" {
			return d.BuildID == p.BuildID && d.HasDWARF
		}
		sum := crc32.NewIEEE()
		_, err := io.Copy(sum, contextReader{ctx, io.NewSectionReader(d, 0, math.MaxInt64)})
		return err == nil && sum.Sum32() == p.DebugCRC
	})
}

// altFile returns the file that the debug info at a path shares with other programs', or nil.
func altFile(open opener, path string, id binary.Identity) *debugFile {
	if id.AltID == "" {
		return nil
	}
	paths := []string{id.AltLink, buildIDPath(systemDebugDir, id.AltID)}
	if !filepath.IsAbs(id.AltLink) {
		paths[0] = filepath.Join(filepath.Dir(path), id.AltLink)
	}
	return openDebugFile(open, paths, func(d *debugFile) bool { return d.BuildID == id.AltID })
}

// debugLinks lead gdb to a program's debug files: the trace's own, or else those that are still in place.
// names are the program's paths in the sysroot.
func (t *Trace) debugLinks(ctx context.Context, p program, names []string) (links []link) {
	debug, dwp := t.ownFile(p.debugName()), t.ownFile(p.packageName())
	if debug == "" {
		if found := p.separateFile(ctx, t.library.box.Open); found != nil {
			debug = found.path
			found.close()
		}
	}
	if dwp == "" {
		if found := openDebugFile(t.library.box.Open, []string{p.Path + ".dwp"}, func(*debugFile) bool { return true }); found != nil {
			dwp = found.path
			found.close()
		}
	}
	if debug != "" && p.BuildID != "" {
		links = append(links, link{buildIDPath(debugDir, p.BuildID), debug})
	}
	// gdb may know the program by the path of the trace's copy, and looks for that under its debug directory.
	loaded := sandboxPath(p.File)
	for _, name := range append(names, filepath.Join(debugDir, loaded), filepath.Join(debugDir, filepath.Base(loaded))) {
		if debug != "" && p.DebugLink != "" {
			links = append(links, link{filepath.Join(filepath.Dir(name), ".debug", p.DebugLink), debug})
		}
		if dwp != "" {
			links = append(links, link{name + ".dwp", dwp})
		}
	}
	if debug != "" && p.DebugLink != "" {
		links = append(links, link{filepath.Join(debugDir, filepath.Dir(loaded), p.DebugLink), debug})
	}
	return links
}

// buildIDLinks offer every debug file of the trace by its build id, which is how gdb finds the shared ones.
func (t *Trace) buildIDLinks() (links []link) {
	files, _ := os.ReadDir(t.Path) // the trace has just been read
	for _, file := range files {
		if name := file.Name(); debugFileName.MatchString(name) && filepath.Ext(name) == "" {
			links = append(links, link{buildIDPath(debugDir, strings.TrimPrefix(name, "debug_")), sandboxPath(name)})
		}
	}
	return links
}

// ownFile returns where sandboxes see a file of the trace, or "" if it has none of that name.
func (t *Trace) ownFile(name string) string {
	if info, err := os.Lstat(filepath.Join(t.Path, name)); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return sandboxPath(name)
}
