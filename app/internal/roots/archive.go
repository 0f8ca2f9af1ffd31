package roots

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/rrscope/rrscope/app/internal/compressed"
)

// extractImage writes an image's files to dir/rootfs, and returns its variables. The file is an
// archive from `docker save` or `docker export`, or the OCI layout as an archive or a folder.
func extractImage(ctx context.Context, file *os.File, dir string, limit int64) (env []string, err error) {
	rootfs, blobs := filepath.Join(dir, "rootfs"), filepath.Join(dir, "blobs")
	defer os.RemoveAll(blobs)
	if err := extractTar(ctx, opener(file), blobs, limit); err != nil {
		return nil, err
	}
	image, err := imageIn(blobs, file)
	if err != nil {
		return nil, err
	} else if image == nil {
		return nil, os.Rename(blobs, rootfs)
	}
	settings, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	if settings.Architecture != "amd64" && settings.Architecture != "" {
		return nil, fmt.Errorf("it is for %s", settings.Architecture)
	}
	return settings.Config.Env, extractTar(ctx, func() (io.ReadCloser, error) { return mutate.Extract(image), nil }, rootfs, limit)
}

// opener gives the file as a plain tar archive, from its start each time.
func opener(file *os.File) tarball.Opener {
	return func() (io.ReadCloser, error) {
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return tarOfFolder(file)
		}
		return compressed.Open(io.NewSectionReader(file, 0, math.MaxInt64))
	}
}

// imageIn returns the image whose archive has been extracted to dir, or nil if that was a plain root.
func imageIn(dir string, archive *os.File) (v1.Image, error) {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	switch {
	case has("oci-layout"):
		return imageInLayout(dir)
	case has("manifest.json") && !has("usr") && !has("bin"):
		return tarball.Image(opener(archive), nil)
	}
	return nil, nil
}

func imageInLayout(dir string) (v1.Image, error) {
	// The library would follow a link out of the folder.
	if err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeSymlink != 0 {
			return errors.New("its OCI layout holds a link")
		}
		return err
	}); err != nil {
		return nil, err
	}
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	found, err := imagesOf(index, 0)
	if err != nil {
		return nil, err
	} else if len(found) != 1 {
		return nil, fmt.Errorf("it holds %d images for x86-64", len(found))
	}
	return found[0], nil
}

// imagesOf lists the distinct x86-64 images under an index.
func imagesOf(index v1.ImageIndex, depth int) (found []v1.Image, err error) {
	const maxDepth = 3
	manifest, err := index.IndexManifest()
	if err != nil || depth > maxDepth {
		return nil, err
	}
	var seen []v1.Hash
	for _, entry := range manifest.Manifests {
		if slices.Contains(seen, entry.Digest) || (entry.Platform != nil && entry.Platform.Architecture != "amd64") {
			continue
		}
		seen = append(seen, entry.Digest)
		if entry.MediaType.IsImage() {
			image, err := index.Image(entry.Digest)
			if err != nil {
				return nil, err
			}
			found = append(found, image)
		} else if entry.MediaType.IsIndex() {
			inner, err := index.ImageIndex(entry.Digest)
			if err != nil {
				return nil, err
			}
			more, err := imagesOf(inner, depth+1)
			if err != nil {
				return nil, err
			}
			found = append(found, more...)
		}
	}
	return found, nil
}
