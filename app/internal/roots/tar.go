package roots

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/safely"
)

// entryCost is what a file counts for beside its contents, so that a million empty ones have a size.
const entryCost = 4096

// extractTar writes an archive's files, folders and links into a new folder, with no owner, device or set-id bit.
func extractTar(ctx context.Context, open func() (io.ReadCloser, error), dir string, limit int64) error {
	in, err := open()
	if err != nil {
		return err
	}
	defer in.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var links []*tar.Header // last, because a hard link may come before its file
	for archive, size := tar.NewReader(in), int64(0); ctx.Err() == nil; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return makeLinks(root, links)
		} else if err != nil {
			return fmt.Errorf("it is not a whole tar archive (%w)", err)
		}
		if size += entryCost + min(header.Size, limit); size > limit {
			return fault.New(fault.Limit, "The image is larger than %s when unpacked.", humanize.IBytes(uint64(limit))).
				Then("Unpack it yourself and give the folder. The operator can raise RRSCOPE_MAX_TRACE_SIZE.")
		}
		if header.Typeflag == tar.TypeLink || header.Typeflag == tar.TypeSymlink {
			links = append(links, header)
		} else if err := extractFile(root, header, archive); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func localName(name string) string { return "." + path.Clean("/"+name) }

func extractFile(root *os.Root, header *tar.Header, contents io.Reader) error {
	name := localName(header.Name)
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil || !header.FileInfo().Mode().IsRegular() {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fs.FileMode(header.Mode)&0o755|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	// Build tools and Python's caches go by these times.
	return errors.Join(err, file.Close(), root.Chtimes(name, time.Time{}, header.ModTime))
}

func makeLinks(root *os.Root, links []*tar.Header) error {
	for _, link := range links {
		name := localName(link.Name)
		err := root.MkdirAll(path.Dir(name), 0o755)
		if err == nil && link.Typeflag == tar.TypeSymlink {
			err = root.Symlink(link.Linkname, name)
		} else if err == nil {
			err = root.Link(localName(link.Linkname), name)
		}
		// A later layer may have deleted the file, or put a folder in the link's place.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// tarOfFolder reads a folder that running programs can change, without ever leaving it.
func tarOfFolder(folder *os.File) (io.ReadCloser, error) {
	root, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", folder.Fd()))
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	safely.Go(func() {
		defer root.Close()
		defer writer.Close()
		archive := tar.NewWriter(writer)
		writer.CloseWithError(errors.Join(archive.AddFS(root.FS()), archive.Close()))
	})
	return reader, nil
}
