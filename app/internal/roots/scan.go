package roots

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"
)

// Past this many private files, their folder is hidden in their place.
const maxPrivateInFolder = 8

// libraries names the folders that hold nearly all of an installation's files, and nothing that a service makes.
var libraries = regexp.MustCompile(`^(site-packages|node_modules|include|pkgs|python\d\.\d+t?|\.git)$`)

// scanner finds sockets and private files. It reads a folder again only if that has changed.
type scanner struct {
	user uint32 // whose own files are not private

	mutex   sync.Mutex
	folders map[scanKey]listing
}

type scanKey struct {
	path       string
	privateToo bool
}

// listing is what one folder held.
type listing struct {
	changed          time.Time
	secrets, folders []string
}

// scan returns the secrets under a folder, leaving out one subtree.
func (s *scanner) scan(folder string, privateToo bool, except string) []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var secrets []string
	for queue := []string{folder}; len(queue) > 0; {
		path := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		info, err := os.Lstat(path)
		switch {
		case err != nil || path == except:
		case privateToo && s.isPrivate(info):
			secrets = append(secrets, path)
		default:
			found := s.list(scanKey{path, privateToo}, info.ModTime())
			secrets, queue = append(secrets, found.secrets...), append(queue, found.folders...)
		}
	}
	return secrets
}

func (s *scanner) list(key scanKey, changed time.Time) listing {
	if known, ok := s.folders[key]; ok && known.changed.Equal(changed) {
		return known
	}
	found, private := listing{changed: changed}, []string(nil)
	children, err := os.ReadDir(key.path)
	for _, child := range children {
		switch path := filepath.Join(key.path, child.Name()); {
		case child.IsDir() && libraries.MatchString(child.Name()):
		case child.IsDir():
			found.folders = append(found.folders, path)
		case child.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
			found.secrets = append(found.secrets, path)
		case key.privateToo && child.Type().IsRegular():
			if info, err := child.Info(); err == nil && s.isPrivate(info) {
				private = append(private, path)
			}
		}
	}
	if found.secrets = append(found.secrets, private...); os.IsPermission(err) || len(private) > maxPrivateInFolder {
		found.secrets, found.folders = []string{key.path}, nil
	}
	// File times are coarse, so a folder that has only just changed could change again unnoticed.
	if time.Since(changed) > time.Second {
		s.folders[key] = found
	}
	return found
}

// isPrivate spots what the kernel would not let the user read. It does let a sandbox of a service that is root.
func (s *scanner) isPrivate(info fs.FileInfo) bool {
	return info.Mode().Perm()&0o004 == 0 && info.Sys().(*syscall.Stat_t).Uid != s.user
}
