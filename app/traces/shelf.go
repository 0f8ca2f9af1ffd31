package traces

import (
	"os"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/host"
)

// Shelf is the library as an operator's command sees it. It needs no sandbox and no room on the disk,
// and leaves alone whatever a running service is making.
type Shelf struct{ library *Library }

// OpenShelf opens the library in a data directory. onDelete is as Library.OnDelete.
func OpenShelf(data string, onDelete func(*Trace)) (Shelf, error) {
	l, err := libraryIn(config.Config{Data: data, Workspace: data}, nil, &host.Host{})
	if err != nil {
		return Shelf{}, err
	}
	l.OnDelete = onDelete
	return Shelf{l}, os.MkdirAll(l.staging, 0o700) // a restored backup has none yet
}

// List returns the library's own traces, newest first.
func (s Shelf) List() []Entry { return s.library.List() }

// Delete is Library.Delete.
func (s Shelf) Delete(name string) (Entry, error) { return s.library.Delete(name) }
