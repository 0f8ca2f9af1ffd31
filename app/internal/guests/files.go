package guests

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/internal/locate"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/internal/handover"
)

const mostWarnings = 10

// WriteFiles writes, as a tar archive under zstd, all that a gdb elsewhere needs to show the place's process.
func (p *Place) WriteFiles(ctx context.Context, w io.Writer) error {
	symbols, err := p.target.Trace.SymbolsOf(ctx, p.target.Process, p.target.Program(), p.target.LastEvent())
	if err != nil {
		return err
	}
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressor)
	for i, file := range symbols.Files {
		if err := writeSymbols(archive, "files/"+strconv.Itoa(i), file); err != nil {
			return err
		}
	}
	for _, folder := range symbols.Detours {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: under(handover.Sources, folder), Mode: 0o700}); err != nil {
			return err
		}
	}
	if err := p.writeSources(ctx, archive); err != nil {
		return err
	}
	return errors.Join(archive.Close(), compressor.Close())
}

// under keeps a name from the trace inside a folder.
func under(folder, name string) string { return folder + path.Join("/", name) }

// writeSymbols stores a file once, and links its names to it.
func writeSymbols(archive *tar.Writer, stored string, file traces.SymbolFile) error {
	opened, err := file.Open()
	if err != nil {
		return nil // gdb names a library that it cannot find, and a missing program stops the replay
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	err = write(archive, stored, opened, info.Size())
	for i := 0; i < len(file.Names) && err == nil; i++ {
		err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeLink, Name: under(handover.Sysroot, file.Names[i]), Linkname: stored})
	}
	return err
}

func write(archive *tar.Writer, name string, content io.Reader, size int64) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o400}); err != nil {
		return err
	}
	_, err := io.CopyN(archive, content, size)
	return err
}

func writeText(archive *tar.Writer, name, text string) error {
	return write(archive, name, strings.NewReader(text), int64(len(text)))
}

func (p *Place) writeSources(ctx context.Context, archive *tar.Writer) error {
	var warnings []string
	finder, list := p.desk.sessions.Sources(p.session), p.target.Trace.Sources()
	for _, source := range list.Sources {
		file, err := finder.Find(view.Place{File: view.Text(source.Name)})
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			continue // gdb says so when it wants the file
		}
		if file.Warning != "" && !list.IsForeign(source.Name) {
			warnings = append(warnings, file.Warning)
		}
		if err := writeText(archive, under(handover.Sources, source.Name), strings.Join(file.Lines, "")); err != nil {
			return err
		}
	}
	if more := len(warnings) - mostWarnings; more > 0 {
		warnings = append(warnings[:mostWarnings], "The same goes for "+strconv.Itoa(more)+" more.")
	}
	return writeText(archive, handover.Warnings, strings.Join(warnings, "\n"))
}

// Source returns one of the files that the trace's debug info names. With alike, the name may be
// that of a copy elsewhere, and stands for the file whose path ends most like it.
func (p *Place) Source(name string, alike bool) (handover.Source, error) {
	list := p.target.Trace.Sources()
	source := list.Lookup(name)
	if source == nil && alike {
		source = mostAlike(list, name)
	}
	if source == nil {
		return handover.Source{}, fault.New(fault.NotFound, "The recording's debug info does not name %s.", view.Shorten(name, 300))
	}
	found := handover.Source{File: source.Name, Ending: ownEnding(list, source)}
	if file, err := p.desk.sessions.Sources(p.session).Find(view.Place{File: view.Text(source.Name)}); err != nil {
		found.Missing = err.Error()
	} else {
		found.Text, found.Warning = []byte(strings.Join(file.Lines, "")), file.Warning
	}
	return found, nil
}

// ownEnding is the name to give gdb, which does not know the whole of one that was compiled as ../src/a.c in a folder that is gone.
func ownEnding(list *kept.List, source *kept.Source) string {
	needed, parts := 1, strings.Split(source.Name, "/")
	for _, other := range list.Sources {
		if other != source {
			needed = max(needed, 1+locate.SharedEnding(other.Name, source.Name))
		}
	}
	if needed >= len(parts) {
		return source.Name
	}
	return strings.Join(parts[len(parts)-needed:], "/")
}

func mostAlike(list *kept.List, name string) (best *kept.Source) {
	fit := 0
	for _, source := range list.Sources {
		if shared := locate.SharedEnding(source.Name, name); shared > fit {
			best, fit = source, shared
		}
	}
	return best
}
