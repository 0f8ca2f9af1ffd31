package roots

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
)

// cacheMountPoint is where a foreign root has a folder that outlasts the sandbox.
const cacheMountPoint = "/run/rrscope/cache"

// Catalogue gives the root that a recording asks for. It is safe for concurrent use.
type Catalogue struct {
	cfg       config.Config
	dir       string // under the data folder
	owner     uint32 // of the workspace
	appliance Root
	common    []Entry // of every foreign root
	scanner   scanner
	images    images
}

// Open checks the operator's settings, and prepares a folder under the data folder.
func Open(cfg config.Config, appliance Root) (*Catalogue, error) {
	data, err := filepath.EvalSymlinks(cfg.Data)
	if err != nil {
		return nil, err
	}
	workspace, err := os.Stat(cfg.Workspace)
	if err != nil {
		return nil, err
	}
	c := &Catalogue{cfg: cfg, dir: filepath.Join(data, "roots"), owner: workspace.Sys().(*syscall.Stat_t).Uid, appliance: appliance}
	c.scanner = scanner{user: c.owner, folders: map[scanKey]listing{}}
	c.images = images{dir: filepath.Join(c.dir, "images"), limit: cfg.MaxTraceBytes, users: map[string]int{}}
	c.cfg.HostFolders = nil
	for _, folder := range cfg.HostFolders {
		if c.HostProblem() == nil {
			c.cfg.HostFolders = append(c.cfg.HostFolders, cfg.Resolve(folder))
			err = errors.Join(err, c.checkListed(cfg.Resolve(folder)))
		}
	}
	return c, errors.Join(err, c.prepare())
}

// prepare writes the settings that a foreign root gets in place of its own, which name services that a sandbox cannot reach.
func (c *Catalogue) prepare() error {
	cache := filepath.Join(c.dir, "cache")
	if err := errors.Join(os.MkdirAll(cache, 0o700), os.MkdirAll(c.images.dir, 0o700)); err != nil {
		return err
	}
	c.common = []Entry{{Writable, cacheMountPoint, cache}}
	for name, text := range map[string]string{
		"hosts":         "127.0.0.1 localhost rrscope\n::1 localhost\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	} {
		path, err := c.generate(name, text)
		if err != nil {
			return err
		}
		c.common = append(c.common, Entry{ReadOnly, "/etc/" + name, path})
	}
	return nil
}

// generate returns the path of a file with the text. A sandbox that is using it never sees half of it.
func (c *Catalogue) generate(name, text string) (string, error) {
	path := filepath.Join(c.dir, name)
	if old, err := os.ReadFile(path); err == nil && string(old) == text {
		return path, nil
	}
	file, err := os.CreateTemp(c.dir, "")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(file.Name(), path)
}

// HostProblem returns why programs cannot run on the host's root, or nil.
func (c *Catalogue) HostProblem() error {
	switch {
	case !c.cfg.HostPrograms:
		return fault.New(fault.Invalid, "The operator has turned the host's programs off, with RRSCOPE_HOST_PROGRAMS.")
	case tree(c.cfg.HostRoot).real("/usr") == "":
		return fault.New(fault.Unavailable, "The host's files are not at %s.", c.cfg.HostRoot).
			Then("Start the container as compose.yaml does, or with `-v /:%s:ro`.", c.cfg.HostRoot)
	}
	return nil
}

// Find returns the root that a caller names: host, appliance or the path of an image.
// With no name it is the host's, if that is on. Call release when no sandbox uses it any more.
func (c *Catalogue) Find(ctx context.Context, name string) (root Root, release func(), err error) {
	name, release = strings.TrimSpace(name), func() {}
	switch {
	case strings.EqualFold(name, ApplianceName) || (name == "" && c.HostProblem() != nil):
		return c.appliance, release, nil
	case strings.EqualFold(name, HostName) || name == "":
		if err = c.HostProblem(); err == nil {
			root, err = c.host()
		}
	default:
		root, release, err = c.image(ctx, c.cfg.Resolve(name))
	}
	return root.With(c.common...).withEnv(c.cacheEnv()), release, err
}

// cacheEnv keeps Go's builds between recordings, and has a missing dependency fail at once instead of after retries.
func (c *Catalogue) cacheEnv() map[string]string {
	env := map[string]string{"GOCACHE": cacheMountPoint + "/go-build"}
	if !c.cfg.Network {
		env["GOPROXY"], env["CARGO_NET_OFFLINE"] = "off", "true"
	}
	return env
}

func (c *Catalogue) ownerID() string { return strconv.Itoa(int(c.owner)) }

// dataOnHost is the data folder's real path there. A container's volume has another, in the engine's private folder.
func (c *Catalogue) dataOnHost() string {
	path := tree(c.cfg.HostRoot).real(c.cfg.Data)
	there, err := os.Stat(tree(c.cfg.HostRoot).at(path))
	if here, _ := os.Stat(c.cfg.Data); err != nil || !os.SameFile(here, there) {
		return ""
	}
	return path
}
