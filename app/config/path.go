package config

import (
	"path/filepath"
	"strings"
)

// Resolve makes a path as a user types it absolute: ~ is their home, and a
// relative path starts at the workspace.
func (c Config) Resolve(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(c.Home, path[1:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.Workspace, path)
}
