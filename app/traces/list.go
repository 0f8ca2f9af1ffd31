package traces

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/internal/files"
	"github.com/rrscope/rrscope/app/rrtrace"
)

// State says whether a trace can be replayed yet.
type State string

// The states of a trace.
const (
	Complete      State = "complete"
	BeingRecorded State = "recording"
	BeingUploaded State = "uploading"
	Abandoned     State = "abandoned" // rr died before it finished writing
)

// Entry is one line of the list of traces.
type Entry struct {
	Name, Path string
	CreatedAt  time.Time
	State      State
	ReadOnly   bool
	Size       int64
	Counter    host.Counter // empty for a trace from plain rr, and until it is complete

	draft string // the folder in staging, until it is whole
}

// List returns the library's traces and the host's, newest first.
func (l *Library) List() []Entry {
	entries := l.scan()
	for i := range entries {
		entries[i].Size, entries[i].Counter = sizeOf(cmp.Or(entries[i].draft, entries[i].Path)), readFacts(entries[i].Path).Counter
	}
	return entries
}

// Opened returns the trace with an id that Find has lately returned, or nil.
func (l *Library) Opened(id string) *Trace {
	for _, t := range slices.Backward(l.cache.Values()) {
		if t.ID == id {
			return t
		}
	}
	return nil
}

// scan is List without the fields that are slow to fill.
func (l *Library) scan() []Entry {
	l.mutex.Lock()
	pending := maps.Clone(l.pending)
	l.mutex.Unlock()
	entries := scanFolder(l.dir, false)
	for _, entry := range entries {
		delete(pending, entry.Name) // it arrived a moment ago
	}
	entries = slices.AppendSeq(entries, maps.Values(pending))
	if folder := realPath(l.cfg.HostTraces); folder != l.dir {
		entries = append(entries, scanFolder(folder, true)...)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.Name, a.Name)) })
	return entries
}

func scanFolder(folder string, readOnly bool) (entries []Entry) {
	children, _ := os.ReadDir(folder) // the host may have no trace folder
	for _, child := range children {
		dir := filepath.Join(folder, child.Name())
		if !child.IsDir() {
			continue
		}
		if state, since := inspect(dir); state != "" {
			entries = append(entries, Entry{Name: child.Name(), Path: dir, CreatedAt: since, State: state, ReadOnly: readOnly})
		}
	}
	return entries
}

// stateOf returns "" if dir is not a trace.
func stateOf(dir string) State {
	state, _ := inspect(dir)
	return state
}

// inspect reads rr's marks: it locks a file named incomplete while it records,
// and renames that to version at the end.
func inspect(dir string) (State, time.Time) {
	if info, err := os.Lstat(filepath.Join(dir, "version")); err == nil && info.Mode().IsRegular() {
		return Complete, info.ModTime()
	}
	info, err := os.Lstat(filepath.Join(dir, "incomplete"))
	if err != nil {
		return "", time.Time{}
	}
	if file, err := rrtrace.OpenFile(dir, "incomplete"); err == nil {
		defer func() { _ = file.Close() }()
		// rr writes the first line only once it has the lock, so an empty file must not be locked from here.
		starting := info.Size() == 0 && time.Since(info.ModTime()) < time.Minute
		if starting || syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
			return BeingRecorded, info.ModTime()
		}
	}
	return Abandoned, info.ModTime()
}

func sizeOf(dir string) int64 { return files.Size(dir) }

// Size returns the bytes that the trace's files take.
func (t *Trace) Size() int64 { return sizeOf(t.Path) }

// DiskUse returns the bytes that count towards MaxDataBytes: the library's traces, with those being made.
func (l *Library) DiskUse() int64 { return sizeOf(l.dir) + sizeOf(l.staging) }
