package roots

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"
)

// Under a home: conda's usual places, and where pip, pipx, uv, Go and Nix install for one user.
var (
	condaHomes = []string{"miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda/envs", ".local/share/mamba/envs"}
	userTools  = []string{".local/bin", ".local/share/pipx/venvs", ".local/share/uv/python", ".local/share/uv/tools", ".nix-profile"}
)

// showToolchains adds the toolchains that exist, and returns the variables that lead to them:
// a program's HOME is not the user's.
func (b *hostBuilder) showToolchains(home string) map[string]string {
	env := map[string]string{}
	find := func(variable, usual string) string {
		if path := b.toolchain(variable, usual); path != "" {
			env[variable] = path
		}
		return env[variable]
	}
	b.show(find("RUSTUP_HOME", b.inHome(home, ".rustup")))
	b.showCargo(find("CARGO_HOME", b.inHome(home, ".cargo")))
	b.showGo(find("GOROOT", ""), home)
	if gopath := find("GOPATH", b.inHome(home, "go")); gopath != "" {
		b.show(gopath + "/bin")
	}
	if modules := find("GOMODCACHE", filepath.Join(env["GOPATH"], "pkg/mod")); modules != "" {
		b.show(modules)
		b.hide(modules + "/cache/vcs") // its remotes may hold passwords
	}
	b.watch(find("PYENV_ROOT", b.inHome(home, ".pyenv")))
	b.watch(find("VIRTUAL_ENV", ""))
	b.showConda(find("CONDA_PREFIX", ""))
	b.showConda(find("MAMBA_ROOT_PREFIX", ""))
	for _, name := range condaHomes {
		b.showConda(filepath.Join(home, name))
	}
	for _, name := range userTools {
		b.show(filepath.Join(home, name))
	}
	b.showMatches(home, ".local/lib/python*")
	find("PYTHONUSERBASE", b.inHome(home, ".local"))
	return env
}

// toolchain returns the folder that a variable names, or else the usual one, if that exists.
func (b *hostBuilder) toolchain(variable, usual string) string {
	path := filepath.Clean(cmp.Or(append(filepath.SplitList(b.cfg.Toolchains[variable]), usual)...))
	if b.real(path) == "" {
		return ""
	}
	return path
}

// inHome also looks in the home of whoever started the service, which differs under sudo or if ~ was made to mean another folder.
func (b *hostBuilder) inHome(home, name string) string {
	homes := []string{home, b.cfg.Home}
	if b.tree == "/" { // a container's own HOME says nothing of the host
		homes = append(homes, b.cfg.Toolchains["HOME"])
	}
	for _, home := range homes {
		if path := filepath.Join(home, name); b.real(path) != "" {
			return path
		}
	}
	return ""
}

// showGo also finds a Go that was unpacked anywhere and put on the PATH.
func (b *hostBuilder) showGo(goroot, home string) {
	b.show(goroot)
	b.showMatches(home, "sdk/go*")
	for _, folder := range filepath.SplitList(b.cfg.HostPath) {
		if root := filepath.Dir(folder); b.real(folder+"/go") != "" && b.real(root+"/src/runtime/proc.go") != "" {
			b.show(root)
		}
	}
}

func (b *hostBuilder) showConda(prefix string) {
	if b.real(prefix) != "" {
		b.watch(prefix)
		b.hide(prefix + "/.condarc") // a channel's URL may hold a token
	}
}

// showCargo gives cargo a home that it can lock, with the host's programs and crates but not its credentials.
func (b *hostBuilder) showCargo(home string) {
	inside := b.add(home, Scratch)
	if inside == "" {
		return
	}
	for _, name := range []string{"bin", "registry", "git"} {
		b.show(filepath.Join(home, name))
	}
	for _, name := range []string{"config.toml", "config"} {
		if copied := b.copyCargoConfig(filepath.Join(home, name)); copied != "" {
			b.root = b.root.With(Entry{ReadOnly, filepath.Join(inside, name), copied})
		}
	}
}

// cargoConfig is the part of cargo's settings that decides what it builds, and from which crates. The rest may hold secrets.
type cargoConfig struct {
	Alias      cargoTable `toml:"alias,omitempty"`
	Build      cargoTable `toml:"build,omitempty"`
	Patch      cargoTable `toml:"patch,omitempty"`
	Profile    cargoTable `toml:"profile,omitempty"`
	Resolver   cargoTable `toml:"resolver,omitempty"`
	Source     cargoTable `toml:"source,omitempty"`
	Target     cargoTable `toml:"target,omitempty"`
	Unstable   cargoTable `toml:"unstable,omitempty"`
	Registries map[string]struct {
		Index string `toml:"index,omitempty"`
	} `toml:"registries,omitempty"`
}

// cargoTable is copied without being looked into.
type cargoTable map[string]any

// copyCargoConfig returns a copy of cargo's settings with no token in it, or "" if there are none that cargo could read.
func (b *hostBuilder) copyCargoConfig(path string) string {
	var kept cargoConfig
	text, err := os.ReadFile(b.locate(path))
	if err != nil || toml.Unmarshal(text, &kept) != nil {
		return ""
	}
	if text, err = toml.Marshal(kept); err != nil {
		return ""
	}
	copied, _ := b.generate(fmt.Sprintf("cargo-%x.toml", sha256.Sum256(text)), string(text)) // a full disk fails the recording anyway
	return copied
}

// toolchainPrograms lists the folders that the toolchains' installers add to a shell's PATH. A service may not have been given that.
func toolchainPrograms(home string, env map[string]string) (folders []string) {
	for _, place := range [][2]string{
		{"VIRTUAL_ENV", "bin"}, {"CONDA_PREFIX", "bin"}, {"PYENV_ROOT", "shims"}, {"CARGO_HOME", "bin"}, {"GOROOT", "bin"}, {"GOPATH", "bin"},
	} {
		if prefix := env[place[0]]; prefix != "" {
			folders = append(folders, filepath.Join(prefix, place[1]))
		}
	}
	return append(folders, home+"/.local/bin", "/usr/local/go/bin", "/usr/local/cargo/bin", home+"/.nix-profile/bin",
		"/nix/var/nix/profiles/default/bin", "/run/current-system/sw/bin")
}
