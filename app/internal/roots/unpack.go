package roots

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rrscope/rrscope/app/caller"
)

// keptImages is how many unpacked images stay for later recordings.
const keptImages = 4

// unpacked is an image's files and its variables.
type unpacked struct {
	dir string
	env []string
}

// images holds the archives that have been unpacked, each in a folder with rootfs and env.json.
type images struct {
	dir   string
	limit int64 // of one image's files

	unpacking sync.Mutex
	mutex     sync.Mutex
	users     map[string]int // by folder
}

// unpack returns a root folder as it is, and otherwise the archive's contents.
func (m *images) unpack(ctx context.Context, file *os.File) (image unpacked, release func(), err error) {
	info, err := file.Stat()
	if err != nil {
		return image, nil, err
	}
	if info.IsDir() {
		// A folder in the OCI layout changes with its index.
		if info, err = os.Lstat(filepath.Join(file.Name(), "index.json")); err != nil {
			return unpacked{dir: file.Name()}, func() {}, nil
		}
	}
	stat := info.Sys().(*syscall.Stat_t)
	folder := filepath.Join(m.dir, fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, file.Name(), stat.Size, stat.Ctim))))
	m.use(folder, 1)
	release = func() { m.use(folder, -1) }
	if image, err = readUnpacked(folder); err != nil {
		image, err = m.add(ctx, file, folder)
	}
	if err != nil {
		release()
	}
	return image, release, err
}

func (m *images) use(folder string, change int) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.users[folder] += change; m.users[folder] == 0 {
		delete(m.users, folder)
	}
}

func readUnpacked(folder string) (image unpacked, err error) {
	text, err := os.ReadFile(filepath.Join(folder, "env.json"))
	if err != nil {
		return image, err
	}
	image.dir = filepath.Join(folder, "rootfs")
	err = json.Unmarshal(text, &image.env)
	return image, errors.Join(err, os.Chtimes(folder, time.Time{}, time.Now()))
}

func (m *images) add(ctx context.Context, file *os.File, folder string) (unpacked, error) {
	m.unpacking.Lock()
	defer m.unpacking.Unlock()
	if image, err := readUnpacked(folder); err == nil { // another call was at it
		return image, nil
	}
	caller.Progress(ctx, "Unpacking the image")
	m.evict()
	scratch := folder + ".new"
	defer os.RemoveAll(scratch)
	env, err := extractImage(ctx, file, scratch, m.limit)
	if err != nil {
		return unpacked{}, err
	}
	text, err := json.Marshal(env)
	if err == nil {
		err = os.WriteFile(filepath.Join(scratch, "env.json"), text, 0o600)
	}
	if err == nil {
		err = errors.Join(os.RemoveAll(folder), os.Rename(scratch, folder))
	}
	return unpacked{filepath.Join(folder, "rootfs"), env}, err
}

// evict makes room for one more, and removes what a killed service left half-made. It passes over any image that is in use.
func (m *images) evict() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	lastUse := func(folder string) (at time.Time) {
		if info, err := os.Stat(folder); err == nil {
			at = info.ModTime()
		}
		return at
	}
	var folders []string
	children, _ := os.ReadDir(m.dir) // they are only a cache
	for _, child := range children {
		folders = append(folders, filepath.Join(m.dir, child.Name()))
	}
	slices.SortFunc(folders, func(a, b string) int { return lastUse(b).Compare(lastUse(a)) })
	for i, folder := range folders {
		if (i >= keptImages-1 || strings.HasSuffix(folder, ".new")) && m.users[folder] == 0 {
			_ = os.Remove(filepath.Join(folder, "env.json")) // first, so that no half of it is ever used
			_ = os.RemoveAll(folder)
		}
	}
}
