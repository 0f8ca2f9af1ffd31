package traces

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/rrtrace"
)

// A loader maps the program that it is given within its first few system calls.
const loaderEvents = 5000

var loaderName = regexp.MustCompile(`^ld-(linux|musl|\d).*\.so[\d.]*$`)

// Loaded is a program that was run as `ld.so PROGRAM`.
type Loaded struct {
	File   string // the sandbox path of the file that gdb must load
	Offset uint64 // from the addresses in that file to those in memory
}

// LoadedBy returns the program that a process's image runs, if that image is the dynamic loader. Otherwise it is nil.
func (t *Trace) LoadedBy(ctx context.Context, process *Process, image Image) (*Loaded, error) {
	// musl's loader is a link to its libc.so, so only the command has the name.
	named := len(image.Args) > 0 && loaderName.MatchString(filepath.Base(image.Args[0])) && filepath.Base(image.Exe) == "libc.so"
	if !named && !loaderName.MatchString(filepath.Base(image.Exe)) {
		return nil, nil
	}
	index, err := t.Index()
	if err != nil {
		return nil, err
	}
	for hops := len(index.Processes); image.Forked && hops > 0; hops-- {
		if process = index.ProcessOfThread(process.Ppid, image.Event); process == nil {
			return nil, nil
		}
		image = process.ImageAt(image.Event)
	}
	own := map[int64]bool{}
	for frame, err := range t.Frames(ctx, image.Event+1) {
		if err != nil {
			return nil, err
		} else if len(own) == loaderEvents || frame.Event > process.End || process.ImageAt(frame.Event).Event != image.Event {
			break
		} else if frame.Tid == process.Pid {
			own[frame.Event] = true
		}
	}
	return t.firstProgram(own)
}

// firstProgram returns the first file of code that one of the events mapped.
func (t *Trace) firstProgram(events map[int64]bool) (*Loaded, error) {
	starts := map[string]uint64{}
	for mapping, err := range rrtrace.Mappings(t.Path) {
		if err != nil {
			return nil, t.unreadable(err)
		}
		if !events[mapping.Event] || strings.HasPrefix(filepath.Base(mapping.Path), "librrp") {
			continue
		}
		if _, known := starts[mapping.Path]; !known {
			starts[mapping.Path] = mapping.Start
		}
		if mapping.Executable && mapping.File != "" {
			return &Loaded{sandboxPath(mapping.File), starts[mapping.Path] - t.identify(mapping).LoadAddress}, nil
		}
	}
	return nil, nil
}
