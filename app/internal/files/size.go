// Package files measures folders.
package files

import (
	"io/fs"
	"path/filepath"
)

// Size adds up the files under dir, passing over any that vanish meanwhile.
func Size(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
