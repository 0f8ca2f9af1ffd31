// Package usergdb runs the user's own gdb on a replay that the service keeps.
package usergdb

import (
	"archive/tar"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/klauspost/compress/zstd"

	"github.com/rrscope/rrscope/internal/handover"
)

//go:embed arrive.py
var script []byte

// Folder is a private one that holds all that gdb reads, and its socket.
type Folder string

// NewFolder makes an empty one.
func NewFolder() (Folder, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	const mostInSocketPath = 70 // leaves room for the rest of it
	if strings.ContainsAny(parent, ":\"\\\n") || len(parent) > mostInSocketPath {
		return "", fmt.Errorf("gdb cannot work in %q: set TMPDIR to a short path with no colon, quote or backslash", parent)
	}
	dir, err := os.MkdirTemp(parent, "rrscope-gdb-")
	return Folder(dir), err
}

// Remove deletes the folder.
func (f Folder) Remove() error { return os.RemoveAll(string(f)) }

func (f Folder) path(parts ...string) string {
	return filepath.Join(string(f), filepath.Join(parts...))
}

func (f Folder) socket() string { return f.path("socket") }

// Fill unpacks the service's archive, and returns its warnings.
func (f Folder) Fill(compressed io.Reader) (warnings string, err error) {
	// Names come from the trace, and a Root keeps them inside the folder.
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return "", err
	}
	defer root.Close()
	decoder, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return "", err
	}
	defer decoder.Close()
	for archive := tar.NewReader(decoder); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			text, err := root.ReadFile(handover.Warnings) // the last entry
			return string(text), err
		} else if err == nil {
			err = unpack(root, header, archive)
		}
		if err != nil && !isUnusableName(err) {
			return "", err
		}
	}
}

// isUnusableName reports whether an entry only clashes with an earlier one, or has a name that no file can have.
func isUnusableName(err error) bool {
	return errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

func unpack(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(header.Name, 0o700)
	} else if err := root.MkdirAll(path.Dir(header.Name), 0o700); err != nil {
		return err
	} else if header.Typeflag == tar.TypeLink {
		return root.Link(header.Linkname, header.Name)
	}
	// Read-only, so that nobody edits a copy by mistake.
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// With one date for all, gdb does not warn that a source is newer than its program.
	return errors.Join(err, file.Close(), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}

// Arguments writes gdb's script, and returns what makes gdb run it. No text of the trace's is in any command.
func (f Folder) Arguments(start handover.Start) (args []string, err error) {
	encoded, _ := json.Marshal(start) // strings and numbers always encode
	if err := errors.Join(os.WriteFile(f.path("start.json"), encoded, 0o600), os.WriteFile(f.path("arrive.py"), script, 0o600)); err != nil {
		return nil, err
	}
	sources := f.path(handover.Sources)
	for _, setting := range []string{
		"set sysroot " + f.path(handover.Sysroot),
		"set solib-search-path " + f.path(handover.Sysroot, handover.Libraries),
		// With more debug info than the service's gdb has, frames could get other numbers.
		"set debug-file-directory " + f.path(handover.Sysroot, handover.DebugFiles),
		"set debuginfod enabled off",
		// gdb would prefer a file at the recorded path, which may have been edited since.
		`set substitute-path / "` + sources + `"`,
		"set directories " + sources,
		"set remotetimeout unlimited",
		"set exec-file-mismatch off",
		"set trust-readonly-sections on",
		"set unwindonsignal on",
		"set print thread-events off",
	} {
		args = append(args, "-iex", setting)
	}
	if start.LoadedAt != nil {
		args = append(args, "-ex", fmt.Sprintf(`add-symbol-file "%s" -o %d`, f.path(handover.Sysroot, handover.LoadedProgram), *start.LoadedAt))
	}
	return append(args, "-q", "--se", f.path(handover.Sysroot, handover.ProgramFolder, filepath.Base(start.Program)),
		"-ex", "target extended-remote "+f.socket(), "-x", f.path("arrive.py")), nil
}
