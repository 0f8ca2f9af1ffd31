package traces

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/compressed"
	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/rrtrace"
)

const (
	maxArchiveEntries = maxMappedFiles + 100
	makeArchive       = "Make the archive with `rr pack TRACE` and `tar -czf trace.tar.gz TRACE`, or use `rrscope push TRACE`."
)

// belongsInTrace reports whether a file is one that a replay or rrscope reads.
func belongsInTrace(name string) bool {
	return isRRFile(name) || name == factsFile || name == outputFile ||
		name == kept.ListFile || name == kept.TextFile || debugFileName.MatchString(name)
}

// Export writes a trace as a gzipped tar archive, which Import and plain rr both accept.
func (l *Library) Export(ctx context.Context, name string, w io.Writer) error {
	t, err := l.Find(name)
	if err != nil {
		return err
	}
	files, err := os.ReadDir(t.Path)
	if err != nil {
		return t.unreadable(err)
	}
	compressor, err := gzip.NewWriterLevel(w, gzip.BestSpeed) // rr has compressed the streams already
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressor)
	for _, file := range files {
		if !file.Type().IsRegular() || !belongsInTrace(file.Name()) {
			continue
		}
		if err := t.exportFile(ctx, archive, file.Name()); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}

func (t *Trace) exportFile(ctx context.Context, archive *tar.Writer, name string) error {
	file, err := rrtrace.OpenFile(t.Path, name)
	if err != nil {
		return t.unreadable(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: t.Name + "/" + name, Size: info.Size(), Mode: 0o700, ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, contextReader{ctx, file})
	return err
}

// contextReader stops a long copy when its context ends.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(into []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.Reader.Read(into)
}

// Import adds a packed trace from a tar archive, which may be compressed with gzip
// or zstd. An empty name means a new one based on the recorded program's.
// The trace appears whole or not at all.
func (l *Library) Import(ctx context.Context, name string, r io.Reader) (*Trace, error) {
	room, err := l.room()
	if err != nil {
		return nil, err
	}
	d, err := l.newDraft(name, "upload", BeingUploaded)
	if err != nil {
		return nil, err
	}
	defer d.discard()
	if err := d.extract(contextReader{ctx, r}, room); err != nil {
		return nil, err
	}
	if stateOf(d.dir()) == "" {
		return nil, fault.New(fault.Invalid, "The archive is not an rr trace: it has no version file.").Then(makeArchive)
	}
	t, err := d.check()
	if err != nil {
		return nil, err
	}
	index, err := t.Index() // reads every event, so damage shows now
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(name) == "" {
		d.rename(stemOf(index.Processes[0].Images[0].Exe))
	}
	return d.publish()
}

// decompress recognises the format by its first bytes, whatever the file was called.
func (d *draft) extract(r io.Reader, room allowance) error {
	if err := os.Mkdir(d.dir(), 0o700); err != nil {
		return diskFailure(err)
	}
	plain, err := compressed.Open(r)
	if err != nil {
		return archiveFailure(err)
	}
	defer func() { _ = plain.Close() }()
	archive, e := tar.NewReader(plain), extraction{dir: d.dir(), room: room}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = e.add(header, archive)
		}
		if err != nil {
			return archiveFailure(err)
		}
	}
	// The checksum of a compressed stream follows tar's padding.
	if _, err := io.Copy(io.Discard, io.LimitReader(plain, 1<<20)); err != nil {
		return archiveFailure(err)
	}
	return nil
}

func archiveFailure(err error) error {
	err = diskFailure(err)
	_, ownDisk := errors.AsType[*fs.PathError](err)
	if ownDisk || fault.CodeOf(err) != fault.Internal || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(fault.Invalid, "The upload is not a whole tar, gzip or zstd archive (%v).", err).Then(makeArchive)
}

// extraction puts the files of one folder of an archive, at any depth, straight into dir.
type extraction struct {
	dir     string
	room    allowance
	folder  string // in the archive; set by the first file of the trace
	entries int
	size    int64
}

func refuseEntry(name, why string) error {
	return fault.New(fault.Invalid, "The archive was refused: %.200q %s.", name, why).Then(makeArchive)
}

func (e *extraction) add(header *tar.Header, content io.Reader) error {
	if e.entries++; e.entries > maxArchiveEntries {
		return fault.New(fault.Limit, "The archive has more than %d entries.", maxArchiveEntries)
	}
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if !filepath.IsLocal(header.Name) {
		return refuseEntry(header.Name, "points outside the trace's folder")
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return nil
	case tar.TypeReg, tar.TypeGNUSparse:
	case tar.TypeSymlink, tar.TypeLink:
		return refuseEntry(header.Name, "is a link")
	default:
		return refuseEntry(header.Name, "is a device or another special file")
	}
	// Files that are passed over count too, or they could be inflated for ever.
	if header.Size > e.room.bytes-e.size {
		return e.room.exceeded
	}
	e.size += header.Size
	if name := path.Clean(header.Name); belongsInTrace(path.Base(name)) {
		return e.write(name, content)
	}
	return nil
}

func (e *extraction) write(name string, content io.Reader) error {
	if e.folder == "" {
		e.folder = path.Dir(name)
	}
	if path.Dir(name) != e.folder {
		return refuseEntry(name, fmt.Sprintf("is outside %.200q, and an archive may hold only one trace", e.folder))
	}
	if len(path.Base(name)) > 255 {
		return refuseEntry(name, "has too long a name")
	}
	file, err := os.OpenFile(filepath.Join(e.dir, path.Base(name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if errors.Is(err, fs.ErrExist) {
		return refuseEntry(name, "appears twice")
	} else if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
