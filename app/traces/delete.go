package traces

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/runners"
)

// Delete removes a trace of the library, whole or damaged, and returns its entry.
// It takes a name or a path, and never "the latest".
func (l *Library) Delete(name string) (Entry, error) {
	if meansLatest(name) {
		return Entry{}, fault.New(fault.Invalid, "Name the trace to delete.").Then("traces_list shows the names.")
	}
	dir, err := l.locate(name)
	if err != nil {
		return Entry{}, err
	}
	if filepath.Dir(dir) != l.dir {
		return Entry{}, fault.New(fault.Conflict, "Trace %q is read-only: it lies outside rrscope's own library.", filepath.Base(dir)).
			Then("Remove %s yourself.", dir)
	}
	state, created := inspect(dir)
	entry := Entry{Name: filepath.Base(dir), Path: dir, CreatedAt: created, State: state, Size: sizeOf(dir)}
	t, _ := l.Find(dir) // nil for a damaged trace, which must be deletable too
	// The rename needs no room on a full disk, and a crash after it leaves no half of a trace in the library.
	doomed := filepath.Join(l.staging, "deleted-"+time.Now().Format(time.RFC3339Nano))
	if err := os.Rename(dir, doomed); errors.Is(err, os.ErrNotExist) {
		return Entry{}, notFound(name, ".")
	} else if err != nil {
		return Entry{}, err
	}
	l.cache.Remove(dir)
	if t != nil {
		if l.OnDelete != nil {
			l.OnDelete(t)
		}
		l.removeSysroots(t)
	}
	return entry, removeAll(doomed)
}

func (l *Library) removeSysroots(t *Trace) {
	folders, _ := os.ReadDir(l.sysroots) // they are only a cache, which the next Open clears
	for _, folder := range folders {
		if strings.HasPrefix(folder.Name(), t.sysrootPrefix()) {
			_ = removeAll(filepath.Join(l.sysroots, folder.Name()))
		}
	}
}

// Prune deletes the library's traces that are older than KeepTraces, and returns their names.
// It also trims the build cache.
func (l *Library) Prune(now time.Time) (deleted []string, err error) {
	runners.GoCache{Dir: l.goCache}.Trim(now)
	if l.cfg.KeepTraces == 0 {
		return nil, nil
	}
	for _, entry := range scanFolder(l.dir, false) {
		if now.Sub(entry.CreatedAt) <= l.cfg.KeepTraces {
			continue
		}
		if _, failure := l.Delete(entry.Path); failure != nil {
			err = errors.Join(err, failure)
		} else {
			deleted = append(deleted, entry.Name)
		}
	}
	return deleted, err
}
