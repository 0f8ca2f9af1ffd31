package roots

import (
	"os"
	"path/filepath"
)

// Only what programs need from /etc: when the userland is the host, the rest may be secret.
var applianceSettings = []string{
	"alternatives", "group", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "nsswitch.conf",
	"os-release", "passwd", "python3", "python3.13", "ssl/certs",
}

// Appliance returns the Debian that holds rr and gdb. userland is its real path.
func Appliance(userland string) Root {
	entries := []Entry{{ReadOnly, "/usr", filepath.Join(userland, "usr")}}
	for _, name := range []string{"bin", "sbin", "lib", "lib64"} {
		entries = append(entries, Entry{Link, "/" + name, "usr/" + name})
	}
	for _, name := range applianceSettings {
		source := tree(userland).locate("/etc/" + name)
		if _, err := os.Stat(source); err == nil {
			entries = append(entries, Entry{ReadOnly, "/etc/" + name, source})
		}
	}
	return Root{Name: ApplianceName}.With(entries...)
}

// tree is a whole file system, by the folder in which the service finds its "/".
type tree string

func (t tree) at(path string) string { return filepath.Join(string(t), path) }

func (t tree) readlink(path string) (string, bool) {
	target, err := os.Readlink(t.at(path))
	return target, err == nil
}

// real returns a path with no link in it, or "" if there is nothing there.
func (t tree) real(path string) string {
	resolved, _, ok := resolve(path, t.readlink)
	if _, err := os.Lstat(t.at(resolved)); err != nil || !ok || !filepath.IsAbs(path) {
		return ""
	}
	return resolved
}

// locate returns where the service finds a path of the tree, or "".
func (t tree) locate(path string) string {
	if path = t.real(path); path == "" {
		return ""
	}
	return t.at(path)
}
