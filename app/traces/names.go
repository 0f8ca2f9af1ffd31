package traces

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/rrscope/rrscope/app/fault"
)

const maxNameSize = 200

// sameName compares names as people do: not by case, nor by how an accent is encoded.
func sameName(a, b string) bool { return strings.EqualFold(norm.NFC.String(a), norm.NFC.String(b)) }

func badInName(r rune) bool { return r == '/' || r == utf8.RuneError || unicode.IsControl(r) }

func checkName(name string) error {
	reserved := sameName(name, "latest") || name == "latest-trace"
	if reserved || len(name) > maxNameSize || strings.ContainsFunc(name, badInName) || strings.ContainsAny(name[:1], ".~") {
		return fault.New(fault.Invalid, "A trace cannot be named %.80q.", name).
			Then("Use at most %d bytes, no slash or control character, no leading . or ~, and not \"latest\".", maxNameSize)
	}
	return nil
}

// stemOf makes the start of a default name from a program's path.
func stemOf(program string) string {
	stem := strings.Map(func(r rune) rune {
		if badInName(r) {
			return '_'
		}
		return r
	}, fmt.Sprintf("%.40s", filepath.Base(program)))
	if stem = strings.TrimLeft(norm.NFC.String(stem), ".~ "); stem == "" {
		return "trace"
	}
	return stem
}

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
	l.pending[name] = Entry{Name: name, Path: filepath.Join(l.dir, name), CreatedAt: time.Now(), State: state}
	return &draft{l, name, folder}, nil
}

func (l *Library) takenNames() (names []string) {
	for name := range l.pending {
		names = append(names, name)
	}
	for _, folder := range []string{l.dir, l.cfg.HostTraces} {
		children, _ := os.ReadDir(folder) // the host may have no trace folder
		for _, child := range children {
			names = append(names, child.Name())
		}
	}
	return names
}

func nextName(stem string, taken []string) string {
	next := 0
	for _, name := range taken {
		if dash := strings.LastIndex(name, "-"); dash > 0 && sameName(name[:dash], stem) {
			if number, err := strconv.ParseUint(name[dash+1:], 10, 31); err == nil {
				next = max(next, int(number)+1)
			}
		}
	}
	return fmt.Sprintf("%s-%d", stem, next)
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
