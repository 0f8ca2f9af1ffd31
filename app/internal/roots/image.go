package roots

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
)

// What a sandbox has of its own, whatever an image holds there. A library named in ld.so.preload would be loaded into rr.
var replaced = []string{"/dev", "/proc", "/run", "/sys", "/tmp", "/etc/hosts", "/etc/nsswitch.conf", "/etc/resolv.conf", "/etc/ld.so.preload"}

// Each entry is a mount and, in the workspace, a descriptor.
const maxImageEntries = 900

// image returns the root in a folder or an archive.
func (c *Catalogue) image(ctx context.Context, path string) (root Root, release func(), err error) {
	file, err := c.openImage(path)
	if err != nil {
		return Root{}, nil, err
	}
	defer file.Close()
	unpacked, release, err := c.images.unpack(ctx, file)
	if err != nil {
		return Root{}, nil, imageFailure(ctx, path, err)
	}
	if root, err = c.layOut(path, unpacked); err != nil {
		release()
		return Root{}, nil, imageFailure(ctx, path, err)
	}
	return root, release, nil
}

// openImage refuses a path that programs cannot read anyway: it could be the host's own "/".
func (c *Catalogue) openImage(path string) (*os.File, error) {
	workspace, err := filepath.EvalSymlinks(c.cfg.Workspace)
	if err != nil {
		return nil, err
	}
	allowed := Root{}.With(Entry{ReadOnly, c.cfg.Workspace, workspace})
	for _, folder := range c.cfg.HostFolders {
		if source := tree(c.cfg.HostRoot).locate(folder); source != "" {
			allowed = allowed.With(Entry{ReadOnly, folder, source})
		}
	}
	source, data := allowed.Locate(path), filepath.Dir(c.dir)
	if source == "" || Within(source, data) || Within(data, source) {
		return nil, fault.New(fault.Invalid, "The environment %.300q is not host, appliance, or an image in the workspace (%s).", path, c.cfg.Workspace).
			Then("Save the image there with `docker save`. The operator can allow other folders with RRSCOPE_HOST_FOLDERS.")
	}
	file, err := OpenExactly(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.NotFound, "There is no image at %.300s.", path).
			Then("Give host, appliance, or the path of a root folder or of an archive from `docker save IMAGE -o FILE`. Images are not pulled by name.")
	}
	return file, imageFailure(context.Background(), path, err)
}

func imageFailure(ctx context.Context, path string, err error) error {
	switch {
	case err == nil || fault.CodeOf(err) != fault.Internal:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fault.New(fault.Invalid, "%.300s cannot be used as an image: %.500v.", path, err).
		Then("Give a root folder, or an archive of one x86-64 Linux image from `docker save`, `docker export` or an OCI tool.")
}

func (c *Catalogue) layOut(name string, image unpacked) (Root, error) {
	files := tree(image.dir)
	if files.real("/usr") == "" && files.real("/bin") == "" && files.real("/lib") == "" {
		return Root{}, errors.New("it has no /usr, /bin or /lib")
	}
	entries, err := files.around("/", append(slices.Clone(replaced), c.cfg.Workspace))
	if err != nil {
		return Root{}, err
	}
	if len(entries) > maxImageEntries {
		return Root{}, fault.New(fault.Limit, "The image has more than %d files in /, /etc and the folders above the workspace.", maxImageEntries)
	}
	root := Root{Name: name}.With(entries...)
	env := map[string]string{}
	// An image's toolchains are root's, and a program's HOME is not.
	for variable, usual := range map[string]string{"CARGO_HOME": "/root/.cargo", "RUSTUP_HOME": "/root/.rustup", "GOPATH": "/root/go"} {
		if root.hasDir(usual) {
			env[variable] = usual
		}
	}
	for _, setting := range image.env {
		if variable, value, ok := strings.Cut(setting, "="); ok && variable != "" && variable != "HOME" {
			env[variable] = value
		}
	}
	env["PATH"] = root.searchPath(slices.Concat(filepath.SplitList(env["PATH"]), toolchainPrograms("/root", env)), c.cfg.Workspace)
	return root.withEnv(env), nil
}

// around shows all of a folder but some paths. A read-only folder could not be given their mount points, so those above them are shown child by child.
func (t tree) around(dir string, excluded []string) (entries []Entry, err error) {
	children, err := os.ReadDir(t.at(dir))
	if err != nil {
		return nil, err
	}
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		above := slices.ContainsFunc(excluded, func(other string) bool { return Within(other, path) })
		target, isLink := t.readlink(path)
		switch {
		case slices.Contains(excluded, path) || (above && !child.IsDir()):
		case above:
			inner, err := t.around(path, excluded)
			if err != nil {
				return nil, err
			}
			entries = append(entries, inner...)
		case isLink:
			entries = append(entries, Entry{Link, path, target})
		case child.IsDir() || child.Type().IsRegular():
			entries = append(entries, Entry{ReadOnly, path, t.at(path)})
		}
	}
	return entries, nil
}
