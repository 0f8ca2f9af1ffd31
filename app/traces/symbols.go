package traces

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/internal/handover"
)

// Symbols are a process's sysroot, for a gdb that cannot see the trace.
type Symbols struct {
	Files   []SymbolFile
	Detours []string // folders that must exist for the paths of its sources to lead anywhere
}

// SymbolFile is a program, a library or a debug file.
type SymbolFile struct {
	Names []string // in the sysroot. No other file has any of them.
	Open  func() (*os.File, error)
}

// Name is the name of the image's file, with no folder.
func (i Image) Name() string { return path.Base(path.Join("/", i.Exe)) }

// SymbolsOf returns the symbols of a process's image, which lasts until an event.
func (t *Trace) SymbolsOf(ctx context.Context, process *Process, image Image, until int64) (Symbols, error) {
	loaded, err := t.LoadedBy(ctx, process, image)
	if err != nil {
		return Symbols{}, err
	}
	programs := map[string]string{image.ExeFile: path.Join(handover.ProgramFolder, image.Name())}
	if loaded != nil {
		programs[loaded.File] = handover.LoadedProgram
	}
	files, err := t.codeFor(programs, until)
	if err != nil {
		return Symbols{}, err
	}
	var links []link
	for _, file := range files {
		if name := programs[sandboxPath(file.File)]; name != "" {
			links = append(append(links, link{name, sandboxPath(file.File)}), t.debugLinks(ctx, t.identify(file), []string{name})...)
		}
	}
	return Symbols{t.gather(append(links, t.sysrootLinks(files)...)), t.detours(ctx, files)}, nil
}

// codeFor returns the files of code that were mapped until an event, but for the programs of other processes.
func (t *Trace) codeFor(programs map[string]string, until int64) ([]rrtrace.Mapping, error) {
	index, err := t.Index()
	if err != nil {
		return nil, err
	}
	others := map[string]bool{}
	for _, process := range index.Processes {
		for _, image := range process.Images {
			others[image.ExeFile] = programs[image.ExeFile] == ""
		}
	}
	files, err := t.mappedFiles()
	files, _ = librariesAt(files, until)
	return slices.DeleteFunc(files, func(file rrtrace.Mapping) bool {
		return file.Event > until || (others[sandboxPath(file.File)] && t.identify(file).Soname == "") // a loader is also a library
	}), err
}

// gather sorts links by the files that they lead to. The first claim to a name wins.
func (t *Trace) gather(links []link) (files []SymbolFile) {
	taken, positions := map[string]bool{}, map[string]int{}
	for _, l := range links {
		name := path.Clean(l.name)
		if taken[name] {
			continue
		}
		at, known := positions[l.target]
		if taken[name] = true; !known {
			at, positions[l.target] = len(files), len(files)
			files = append(files, SymbolFile{Open: func() (*os.File, error) { return t.openMapped(strings.TrimPrefix(l.target, MountPoint+"/")) }})
		}
		files[at].Names = append(files[at].Names, name)
	}
	return files
}

func (t *Trace) detours(ctx context.Context, files []rrtrace.Mapping) (folders []string) {
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	s := survey{trace: t, box: t.library.box, list: &kept.List{}}
	for _, file := range files {
		d := debugInfo{program: t.identify(file)}
		if runtimeLibrary.MatchString(file.Path) {
			continue
		} else if !d.HasDWARF {
			d.separate = openDebugFile(t.openMapped, []string{d.debugName()}, func(*debugFile) bool { return true })
		}
		contents, _ := s.contents(ctx, d) // what it found by then is as good as any
		d.close()
		folders = append(folders, contents.Detours...)
	}
	return folders
}
