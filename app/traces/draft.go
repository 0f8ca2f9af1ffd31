package traces

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/sandbox"
)

// draft is a trace that is being made. It holds its name, and a folder in staging.
type draft struct {
	library *Library
	name    string
	folder  string
}

// newDraft reserves name or, if that is empty, the stem with the next free number.
// A name that is taken is refused, so that it never comes to mean another trace.
func (l *Library) newDraft(name, stem string, state State) (*draft, error) {
	if name = norm.NFC.String(strings.TrimSpace(name)); name != "" {
		if err := checkName(name); err != nil {
			return nil, err
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	taken := l.takenNames()
	if name == "" {
		name = nextName(stem, taken)
	}
	for _, other := range taken {
		if sameName(other, name) {
			return nil, fault.New(fault.Conflict, "There is already a trace named %q.", other).
				Then("Choose another name, leave the name out, or remove that trace with trace_delete.")
		}
	}
	folder, err := os.MkdirTemp(l.staging, "")
	if err != nil {
		return nil, diskFailure(err)
	}
	l.pending[name] = Entry{Name: name, Path: filepath.Join(l.dir, name), CreatedAt: time.Now(), State: state, draft: folder}
	return &draft{l, name, folder}, nil
}

// rename gives the draft the stem with the next free number.
func (d *draft) rename(stem string) {
	l := d.library
	l.mutex.Lock()
	defer l.mutex.Unlock()
	entry := l.pending[d.name]
	delete(l.pending, d.name)
	d.name = nextName(stem, l.takenNames())
	entry.Name, entry.Path = d.name, filepath.Join(l.dir, d.name)
	l.pending[d.name] = entry
}

func (d *draft) mount() sandbox.Mount {
	return sandbox.Mount{Host: d.folder, Inside: draftMountPoint, Writable: true}
}

// tidy leaves in the draft only plain files of the kinds that rr writes.
// The recorded program could write there too.
func (d *draft) tidy() error {
	if err := os.Chmod(d.folder, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(d.dir()); err != nil || !info.IsDir() {
		return fault.New(fault.Unavailable, "rr left no trace.")
	}
	if err := os.Chmod(d.dir(), 0o700); err != nil {
		return err
	}
	files, err := os.ReadDir(d.dir())
	for _, file := range files {
		if path := filepath.Join(d.dir(), file.Name()); file.Type().IsRegular() && isRRFile(file.Name()) {
			err = errors.Join(err, os.Chmod(path, 0o500))
		} else {
			err = errors.Join(err, removeAll(path))
		}
	}
	return err
}

func isRRFile(name string) bool {
	return name == "version" || name == "incomplete" || name == rrtrace.RandomMarker || slices.Contains(rrtrace.Streams, name) ||
		strings.HasPrefix(name, "mmap_") || strings.HasPrefix(name, "cloned_data_")
}

// check accepts a draft that is whole, needs no file from outside, and fits.
func (d *draft) check() (*Trace, error) {
	t, err := d.library.load(d.name, d.dir())
	if err != nil {
		return nil, err
	}
	if err := t.checkPacked(); err != nil {
		return nil, err
	}
	size := t.Size()
	return t, d.library.roomBeside(d.library.DiskUse() - size).check(size)
}

// dir is where the trace's files go.
func (d *draft) dir() string { return filepath.Join(d.folder, "trace") }

// publish moves the trace into the library in one step, once its files are on disk.
func (d *draft) publish() (*Trace, error) {
	files, err := os.ReadDir(d.dir())
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if err := syncPath(filepath.Join(d.dir(), file.Name())); err != nil {
			return nil, err
		}
	}
	path := filepath.Join(d.library.dir, d.name)
	if err := os.Rename(d.dir(), path); err != nil {
		return nil, diskFailure(err)
	}
	if err := syncPath(d.library.dir); err != nil {
		return nil, err
	}
	return d.library.Find(path)
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return diskFailure(file.Sync())
}

// discard frees the name and removes whatever was not published.
func (d *draft) discard() {
	_ = removeAll(d.folder) // the next Open tries again
	d.library.mutex.Lock()
	defer d.library.mutex.Unlock()
	delete(d.library.pending, d.name)
}
