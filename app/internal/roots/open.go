package roots

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrSpecial means that a path is a device, a pipe or a socket.
var ErrSpecial = errors.New("it is neither a regular file nor a folder")

// Pin opens a path that has no link in it, without reading it. It fails if a running program has put a link there meanwhile.
func Pin(path string) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// OpenExactly is Pin for reading a regular file or a folder.
func OpenExactly(path string) (*os.File, error) {
	handle, err := Pin(path)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	if info, err := handle.Stat(); err != nil || (!info.Mode().IsRegular() && !info.IsDir()) {
		return nil, ErrSpecial
	}
	fd, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", handle.Fd()), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
