package traces

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rrscope/rrscope/app/internal/binary"
	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/internal/locate"
	"github.com/rrscope/rrscope/app/view"
)

// maxDebugBytes is the most that one trace keeps of separate debug files.
const maxDebugBytes = 1 << 30

var errTooSlow = fmt.Errorf("it took more than %v", surveyTime)

// keeper copies a recording's sources and debug files into its packed draft.
type keeper struct {
	survey
	search *locate.Search
	cwd    string
	room   int64 // for debug files

	unread, unfound, leftOut []string
}

// keepSources makes the draft independent of the files that its debug info names.
func (r *run) keepSources(ctx context.Context) error {
	l := r.draft.library
	packed, err := l.load(r.draft.name, r.draft.dir())
	if err != nil {
		return err
	}
	// The copies must never be why a trace is too large to keep.
	size := packed.Size()
	spare := max(0, l.roomBeside(l.DiskUse()-size).bytes-size) / 4
	sourceRoom, debugRoom := min(kept.MaxBytes, spare), min(maxDebugBytes, 2*spare)
	k := keeper{survey: survey{trace: packed, box: r.box, list: &kept.List{}}, search: locate.New(l.cfg), cwd: r.Cwd, room: debugRoom}
	reading, cancel := context.WithTimeoutCause(ctx, surveyTime, errTooSlow)
	defer cancel()
	dates := r.mappedDates()
	for _, p := range k.programs() {
		p.Modified = dates[p.Path]
		if err := k.keepProgram(reading, p); err != nil {
			return diskFailure(err)
		}
	}
	copying, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	origin := kept.Origin{Open: r.box.Open, IsOwn: k.isOwn, Search: k.search, Workspace: l.cfg.Workspace, Cwd: r.Cwd}
	outcome, err := k.list.Save(copying, packed.Path, origin, sourceRoom)
	if err != nil {
		return diskFailure(err)
	}
	r.warnings = append(r.warnings, k.warnings(outcome, sourceRoom, debugRoom)...)
	return context.Cause(ctx)
}

// mappedDates returns the dates of the mapped files as they were read before packing, which erases them.
func (r *run) mappedDates() map[string]int64 {
	dates := map[string]int64{}
	files, _ := r.trace.mappedFiles() // remembered from changedFile
	for _, file := range files {
		dates[file.Path] = file.Modified
	}
	return dates
}

// keepProgram fails only if the trace cannot be written.
func (k *keeper) keepProgram(ctx context.Context, p program) error {
	d := k.open(ctx, p)
	defer d.close()
	splits, err := k.read(ctx, d)
	if err != nil {
		k.unread = append(k.unread, fmt.Sprintf("%s (%v)", filepath.Base(p.Path), err))
	}
	if d.separate == nil && !p.HasDWARF && p.DebugLink != "" && k.isOwn(p.Path) {
		k.unfound = append(k.unfound, p.DebugLink)
	}
	if d.separate != nil {
		if err := k.keepFile(p.debugName(), d.separate); err != nil {
			return err
		}
	}
	if d.alt != nil {
		if err := k.keepFile("debug_"+d.alt.BuildID, d.alt); err != nil {
			return err
		}
	}
	if len(splits) == 0 {
		return nil
	}
	return k.keepSplits(ctx, p, splits)
}

// keepSplits keeps a program's .dwp file, or makes one of its .dwo files.
func (k *keeper) keepSplits(ctx context.Context, p program, splits []binary.Split) error {
	if made := openDebugFile(k.box.Open, []string{p.Path + ".dwp"}, func(d *debugFile) bool { return binary.PackageHolds(d.File, splits) }); made != nil {
		defer made.close()
		return k.keepFile(p.packageName(), made)
	}
	var joined binary.Package
	for _, split := range splits {
		err := k.addSplit(ctx, &joined, p, split)
		if errors.Is(err, binary.ErrOtherBuild) {
			k.unfound = append(k.unfound, split.Path)
		} else if err != nil { // part of a package would hide the other .dwo files from gdb
			k.unread = append(k.unread, fmt.Sprintf("%s (%v)", filepath.Base(p.Path), err))
			return nil
		}
	}
	if joined.IsEmpty() {
		return nil
	}
	content, size := joined.Reader()
	return k.write(p.packageName(), p.Path+".dwp", content, size)
}

func (k *keeper) addSplit(ctx context.Context, joined *binary.Package, p program, split binary.Split) error {
	dir := filepath.Dir(p.Path)
	for _, path := range append(k.search.Stated(split.Path, dir, k.cwd), filepath.Join(dir, filepath.Base(split.Path))) {
		file, err := k.box.Open(path)
		if err != nil {
			continue
		}
		err = joined.Add(ctx, file, split.ID)
		if _ = file.Close(); !errors.Is(err, binary.ErrOtherBuild) && !errors.Is(err, binary.ErrNotELF) {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return binary.ErrOtherBuild
}

func (k *keeper) keepFile(name string, file *debugFile) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return k.write(name, file.path, io.LimitReader(file.File, info.Size()), info.Size())
}

func (k *keeper) write(name, original string, content io.Reader, size int64) error {
	if k.trace.ownFile(name) != "" {
		return nil
	} else if size > k.room {
		k.leftOut = append(k.leftOut, original)
		return nil
	}
	k.room -= size
	file, err := os.OpenFile(filepath.Join(k.trace.Path, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (k *keeper) warnings(sources kept.Outcome, sourceRoom, debugRoom int64) (warnings []string) {
	warn := func(names []string, before, after string) {
		if len(names) > 0 {
			warnings = append(warnings, before+k.mention(names)+after)
		}
	}
	const inPlace = ". They are read from the workspace, as it is at the time."
	warn(sources.Doubtful, "Modified after the program was built: ", ". Quoted lines may not be those that ran, so build and record again.")
	warn(sources.LeftOut, fmt.Sprintf("Sources are kept up to %s in all, %s each and %v of reading, so the trace has no copy of ",
		humanize.IBytes(uint64(sourceRoom)), humanize.IBytes(uint64(min(sourceRoom, kept.MaxFile))), surveyTime), inPlace)
	warn(k.leftOut, fmt.Sprintf("Debug files are kept up to %s in all, so the trace has no copy of ", humanize.IBytes(uint64(debugRoom))), inPlace)
	warn(k.unread, "The trace may lack sources and debug files of ", inPlace)
	warn(k.unfound, "Debug info is missing, or from another build: ", ".")
	return warnings
}

// mention names the first few of some files.
func (k *keeper) mention(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), 3)] {
		shown = append(shown, view.Shorten(view.Printable(strings.TrimPrefix(name, k.trace.library.cfg.Workspace+"/")), 200))
	}
	if more := len(names) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}
