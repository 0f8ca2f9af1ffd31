package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/rrscope/rrscope/app/fault"
)

// Open opens a regular file that a sandbox sees at the absolute path, and no other.
func (s *Sandbox) Open(path string) (*os.File, error) {
	outside := fault.New(fault.Invalid, "%s is outside the workspace (%s).", path, s.cfg.Workspace)
	usr := filepath.Join(s.userland, "usr")
	host := filepath.Clean(path)
	switch {
	case within(host, s.cfg.Workspace) || within(host, s.workspace):
	case within(host, "/usr"):
		host = filepath.Join(s.userland, host)
	default:
		return nil, outside
	}
	// The check is on what was really opened, so no link or rename can race with it.
	handle, err := os.OpenFile(host, unix.O_PATH, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.NotFound, "There is no file %s.", path)
	} else if err != nil {
		return nil, fault.New(fault.Invalid, "Cannot open %s: %v.", path, errors.Unwrap(err))
	}
	defer func() { _ = handle.Close() }()
	link := fmt.Sprintf("/proc/self/fd/%d", handle.Fd())
	opened, err := os.Readlink(link)
	if err != nil || within(opened, s.data) || (!within(opened, s.workspace) && !within(opened, usr)) {
		return nil, outside
	}
	if info, err := handle.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fault.New(fault.Invalid, "%s is not a regular file.", path)
	}
	return os.Open(link)
}
