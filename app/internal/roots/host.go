package roots

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
)

// The system's folders, as patterns. Of /nix, the rest holds the daemon's socket.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt",
	"/nix/store", "/nix/var/nix/profiles", "/run/current-system/sw", "/home/linuxbrew/.linuxbrew",
}

// What programs need from /etc, as patterns. The rest may be secret.
var hostSettings = []string{
	"alternatives", "ca-certificates", "crypto-policies", "debian_version", "fonts", "group", "java-*", "ld-musl-*", "ld.so.cache",
	"ld.so.conf", "ld.so.conf.d", "locale.alias", "localtime", "mime.types", "os-release", "passwd", "perl", "pki/ca-trust",
	"pki/tls/cert.pem", "pki/tls/certs", "protocols", "python3*", "services", "ssl/cert.pem", "ssl/certs", "ssl/openssl.cnf",
	"terminfo", "timezone",
}

// Where services that are installed by hand keep their sockets and secrets.
var serviceFolders = []string{"/opt", "/usr/local/etc", "/usr/local/var", "/usr/local/cargo"}

// Folders that nobody may list, because nearly all that they hold is private.
var privateFolders = []string{"/dev", "/etc", "/home", "/proc", "/root", "/run", "/sys", "/tmp", "/var"}

// hostBuilder collects the entries of the host's root.
type hostBuilder struct {
	*Catalogue
	tree
	workspaceOnHost string // its real path there

	root    Root
	watched []string // shown folders in which a socket may appear
}

// host returns the host's root as it is now: a toolchain may have been installed since the last call.
func (c *Catalogue) host() (Root, error) {
	b := &hostBuilder{Catalogue: c, tree: tree(c.cfg.HostRoot), root: Root{Name: HostName}}
	b.workspaceOnHost = cmp.Or(b.real(c.cfg.Workspace), c.cfg.Workspace)
	for _, folder := range systemFolders {
		b.show(folder)
	}
	for _, pattern := range hostSettings {
		b.showMatches("/etc", pattern)
	}
	for _, folder := range c.cfg.HostFolders {
		b.watch(folder)
	}
	home := b.home()
	b.hide(home) // it may lie in a folder that is shown
	env := b.showToolchains(home)
	b.hide(c.dataOnHost())
	if err := b.hideSecrets(); err != nil {
		return Root{}, err
	}
	env["PATH"] = b.root.searchPath(slices.Concat(filepath.SplitList(c.cfg.HostPath), toolchainPrograms(home, env)), c.cfg.Workspace)
	b.root.GoCache = b.locate(b.toolchain("GOCACHE", b.toolchain("XDG_CACHE_HOME", b.inHome(home, ".cache"))+"/go-build"))
	return b.root.withEnv(env), nil
}

// place returns where a sandbox has a path of the host, and the links that lead there.
// A link above the workspace becomes a folder, because the workspace is mounted under its usual name.
func (b *hostBuilder) place(path string) (inside string, links []Entry) {
	inside, links, _ = resolve(path, func(path string) (string, bool) {
		if Within(b.cfg.Workspace, path) {
			return "", false
		}
		return b.readlink(filepath.Join(b.real(filepath.Dir(path)), filepath.Base(path)))
	})
	return inside, links
}

// inWorkspace spots what programs can change: a link there could be made to lead anywhere.
func (b *hostBuilder) inWorkspace(path string) bool {
	return Within(path, b.cfg.Workspace) || Within(path, b.workspaceOnHost)
}

// add shows an entry at a path of the host, with the links that lead to it. It returns its path in the sandbox, or "".
func (b *hostBuilder) add(path string, kind Kind) string {
	inside, links := b.place(path)
	if b.real(path) == "" || b.inWorkspace(inside) || slices.ContainsFunc(links, func(link Entry) bool { return b.inWorkspace(link.Path) }) {
		return ""
	}
	for _, entry := range append(links, Entry{kind, inside, b.locate(path)}) {
		if entry.Kind == Scratch || b.root.source(entry.Path) == "" {
			b.root = b.root.With(entry)
		}
	}
	return inside
}

// show adds a file or folder, if it exists.
func (b *hostBuilder) show(path string) string { return b.add(path, ReadOnly) }

func (b *hostBuilder) showMatches(dir, pattern string) {
	if dir = filepath.Join(dir, filepath.Dir(pattern)); b.real(dir) == "" {
		return
	}
	children, _ := os.ReadDir(b.locate(dir)) // what cannot be listed is not shown
	for _, child := range children {
		if matches, _ := filepath.Match(filepath.Base(pattern), child.Name()); matches {
			b.show(filepath.Join(dir, child.Name()))
		}
	}
}

// watch is show for a folder in which programs of the host may be running.
func (b *hostBuilder) watch(folder string) {
	if inside := b.show(folder); inside != "" {
		b.watched = append(b.watched, inside)
	}
}

// hide covers a file or folder, if the root shows it.
func (b *hostBuilder) hide(path string) {
	inside, _ := b.place(path)
	info, err := os.Lstat(b.root.source(inside))
	switch {
	case err != nil || b.inWorkspace(inside):
	case info.IsDir():
		b.root = b.root.With(Entry{Kind: HiddenDir, Path: inside})
	default:
		b.root = b.root.With(Entry{Kind: HiddenFile, Path: inside})
	}
}

// hideSecrets covers sockets, to which a program can connect even on a read-only mount,
// and the files that services keep from the user.
func (b *hostBuilder) hideSecrets() error {
	const maxHidden = 1000 // each is a mount, and three of bubblewrap's 9,000 arguments
	var secrets []string
	for _, folder := range serviceFolders {
		secrets = append(secrets, b.secretsIn(folder, true)...)
	}
	for _, folder := range b.watched {
		secrets = append(secrets, b.secretsIn(folder, false)...)
	}
	if len(secrets) > maxHidden {
		return fault.New(fault.Limit, "The host's folders hold more than %d sockets and private files, such as %s, which is too many to hide.", maxHidden, secrets[0]).
			Then(`Set environment to "appliance", or make their folders private.`)
	}
	for _, path := range secrets {
		b.hide(path)
	}
	return nil
}

func (b *hostBuilder) secretsIn(folder string, privateToo bool) (paths []string) {
	source := b.root.Locate(folder)
	for _, found := range b.scanner.scan(source, privateToo, b.at(b.workspaceOnHost)) {
		path := filepath.Join(folder, strings.TrimPrefix(found, source))
		// What the operator listed is shown, whoever owns it.
		if !privateToo || !slices.ContainsFunc(b.cfg.HostFolders, func(listed string) bool { return Within(b.locate(listed), found) }) {
			paths = append(paths, path)
		}
	}
	return paths
}

// home returns the home that holds the toolchains. Under sudo, that is not the one that the service was given.
func (b *hostBuilder) home() string {
	if b.cfg.Home != "/root" {
		return b.cfg.Home
	}
	passwd, _ := os.ReadFile(b.locate("/etc/passwd")) // then the given home stands
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == b.ownerID() && b.real(fields[5]) != "" && fields[5] != "/" {
			return fields[5]
		}
	}
	return b.cfg.Home
}

// checkListed refuses a folder whose listing would undo the sandbox.
func (c *Catalogue) checkListed(folder string) error {
	real := tree(c.cfg.HostRoot).real(folder)
	if real == "" {
		return fault.New(fault.Invalid, "RRSCOPE_HOST_FOLDERS lists %s, which does not exist on the host.", folder)
	}
	holds := func(private string) bool { return Within(tree(c.cfg.HostRoot).real(private), real) }
	if slices.ContainsFunc(privateFolders, holds) || holds(c.cfg.Home) || Within(real, c.dataOnHost()) {
		return fault.New(fault.Invalid, "RRSCOPE_HOST_FOLDERS cannot list %s: programs would see credentials or the service's own files.", folder).
			Then("List only the folders under it that they need.")
	}
	return nil
}

// searchPath returns a PATH of those folders that a sandbox has, in order and once each, and then the system's.
func (r Root) searchPath(folders []string, workspace string) string {
	var kept []string
	for _, folder := range append(folders, "/usr/local/bin", "/usr/bin", "/bin") {
		folder = filepath.Clean(folder)
		if filepath.IsAbs(folder) && !slices.Contains(kept, folder) && (Within(folder, workspace) || r.hasDir(folder)) {
			kept = append(kept, folder)
		}
	}
	return strings.Join(kept, ":")
}
