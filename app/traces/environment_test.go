package traces

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
)

const secret = "not-for-programs"

func onHost(t *testing.T, dir string, argv ...string) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, out)
	}
}

func TestAProgramRunsOnTheHostUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	for environment, file := range map[string]string{"": "/etc/os-release", " Host ": "/etc/os-release", "APPLIANCE": l.cfg.Userland + "/usr/lib/os-release"} {
		recording, trace := record(t, l, RecordRequest{Script: "cat /etc/os-release", Environment: environment})
		if recording.Output != string(must(os.ReadFile(file))) || recording.Environment != trace.Facts.Environment {
			t.Errorf("%q: %+v", environment, recording)
		}
		check(t, l.Verify(t.Context(), trace))
	}
}

func TestPyenvsShimIsNotRecorded(t *testing.T) {
	t.Parallel()
	pyenv := t.TempDir()
	writeFile(t, pyenv+"/shims/python", "#!/bin/sh\necho shim\n")
	writeFile(t, pyenv+"/libexec/pyenv", "#!/bin/sh\necho $PYENV_ROOT/versions/$(cat .python-version)/bin/$2\n")
	writeFile(t, pyenv+"/versions/3.9/bin/python", "#!/bin/sh\necho chosen $1\n")
	l := newLibrary(t, func(c *config.Config) { c.HostPath, c.Toolchains = "", map[string]string{"PYENV_ROOT": pyenv} })
	writeProject(t, l, map[string]string{"sub/.python-version": "3.9"})
	if recording, _ := record(t, l, RecordRequest{Script: "cd sub && python x"}); recording.Output != "chosen x\n" {
		t.Errorf("%+v", recording)
	}
}

func TestTheOperatorCanTurnTheHostOff(t *testing.T) {
	t.Parallel()
	l := newLibrary(t, func(c *config.Config) { c.HostPrograms = false })
	if recording, _ := record(t, l, shell("! command -v go")); recording.Failed || recording.Environment != "appliance" {
		t.Errorf("%+v", recording)
	}
	_, err := l.Record(t.Context(), RecordRequest{Script: "true", Environment: "host"})
	wantFault(t, err, fault.Invalid, "RRSCOPE_HOST_PROGRAMS")
}

// fakeHost makes a host that has only a shell and cat, taken from the appliance.
func fakeHost(t *testing.T, dir, userland string) string {
	for _, path := range []string{"usr/bin/dash", "usr/bin/cat", "usr/lib/x86_64-linux-gnu/libc.so.6", "usr/lib/x86_64-linux-gnu/libdl.so.2", "usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"} {
		writeFile(t, filepath.Join(dir, path), string(must(os.ReadFile(filepath.Join(userland, path)))))
	}
	check(t, os.Mkdir(dir+"/lib64", 0o755))
	for link, target := range map[string]string{
		"bin": "usr/bin", "lib": "/usr/lib", "usr/bin/sh": "dash", "lib64/ld-linux-x86-64.so.2": "/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2",
	} {
		check(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	return dir
}

func listen(t *testing.T, path string) {
	t.Helper()
	dir := must(os.Open(filepath.Dir(path))) // the whole path is too long for a socket
	defer dir.Close()
	listener := must(net.Listen("unix", fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))))
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	t.Cleanup(func() { _ = listener.Close() })
}

func TestOnlyTheHostsSystemFoldersAndToolchainsAreSeen(t *testing.T) {
	t.Parallel()
	hostRoot := t.TempDir()
	l := newLibrary(t, func(c *config.Config) {
		check(t, os.MkdirAll(hostRoot+"/srv/sdk", 0o755))
		c.HostRoot, c.Home, c.HostFolders, c.Toolchains = fakeHost(t, hostRoot, c.Userland), "/home/zoë", []string{"/srv/sdk"}, nil
	})
	seen := []string{
		"/opt/tool/file", "/nix/store/file", "/srv/sdk/file", "/home/zoë/.cargo/bin/file", "/home/zoë/.cargo/registry/file", "/home/zoë/.rustup/file",
		"/home/zoë/go/pkg/mod/file", "/home/zoë/.pyenv/file", "/home/zoë/miniconda3/file",
	}
	unseen := []string{
		"/etc/shadow", "/etc/ssl/private/key", "/srv/other", "/var/lib/file", "/root/file", "/nix/var/file", "/home/other/file", "/home/zoë/notes",
		"/home/zoë/.ssh/id", "/home/zoë/.cargo/credentials.toml", "/home/zoë/.cache/go-build/file", "/home/zoë/go/src/file",
		"/home/zoë/miniconda3/.condarc", "/home/zoë/go/pkg/mod/cache/vcs/config",
	}
	for _, path := range seen {
		writeFile(t, hostRoot+path, "seen\n")
	}
	for _, path := range unseen {
		writeFile(t, hostRoot+path, secret)
	}
	writeFile(t, hostRoot+"/home/zoë/.cargo/config.toml", "[build]\njobs = 7\n[registry]\ntoken = '"+secret+"'\n[registries.own]\nindex = 'i'\ntoken = '"+secret+"'\n")
	check(t, os.Symlink("/etc/shadow", hostRoot+"/opt/tool/link"))
	if os.Geteuid() == 0 { // otherwise the kernel itself keeps other users' files from a sandbox
		writeFile(t, hostRoot+"/opt/service/key", secret)
		check(t, os.Chmod(hostRoot+"/opt/service/key", 0o600))
		check(t, os.Chown(hostRoot+"/opt/service/key", 123, 123))
	}
	record(t, l, shell(":")) // a socket may appear after the first look
	sockets := []string{"/opt/tool/socket", "/srv/sdk/socket", "/home/zoë/miniconda3/socket"}
	for _, path := range sockets {
		listen(t, hostRoot+path)
	}
	recording, _ := record(t, l, shell(fmt.Sprintf(`exec 2>&-; cat %[1]s %[2]s /opt/tool/link /opt/service/key $CARGO_HOME/config.toml %[4]s/rrscope.json
		for f in %[1]s; do (: >>$f) && echo wrote $f; done; for s in %[3]s; do test -S $s && echo socket $s; done
		: >$CARGO_HOME/.package-cache && echo locked`, strings.Join(seen, " "), strings.Join(unseen, " "), strings.Join(sockets, " "), l.dir+"/*")))
	rest, all := strings.CutPrefix(recording.Output, strings.Repeat("seen\n", len(seen)))
	if !all || rest != "[build]\njobs = 7\n\n[registries]\n[registries.own]\nindex = 'i'\nlocked\n" || recording.Environment != "host" {
		t.Errorf("%+v", recording)
	}
	if _, err := os.Stat(hostRoot + "/home/zoë/.cargo/.package-cache"); err == nil {
		t.Error("a write to cargo's home reached the host")
	}
}

func TestTheDataFolderIsHiddenInAListedFolder(t *testing.T) {
	t.Parallel()
	listed := t.TempDir()
	writeFile(t, listed+"/data/rrscope.db", secret)
	writeFile(t, listed+"/file", "seen")
	l := newLibrary(t, func(c *config.Config) { c.Data, c.HostFolders = listed+"/data", []string{listed} })
	if recording, _ := record(t, l, shell("cat "+listed+"/file "+listed+"/data/rrscope.db 2>&-")); recording.Output != "seen" {
		t.Errorf("%+v", recording)
	}
}

func TestAFolderOfSecretsCannotBeListed(t *testing.T) {
	cfg := testkit.Config(t)
	cfg.Home = t.TempDir()
	for _, folder := range []string{"/", "/etc", cfg.Home, cfg.Data, "/no/such"} {
		cfg.HostFolders = []string{folder}
		_, err := Open(cfg, must(sandbox.New(cfg)), nil)
		wantFault(t, err, fault.Invalid, "RRSCOPE_HOST_FOLDERS", folder)
	}
}

func TestWhatOnlyTheApplianceHasKeepsWorking(t *testing.T) {
	t.Parallel()
	l := newLibrary(t, func(c *config.Config) { c.HostRoot = fakeHost(t, t.TempDir(), c.Userland) })
	writeProject(t, l, map[string]string{"query.sh": "#!/bin/sh\nsqlite3 :memory: 'select 42'\n", "answer.py": "#!/usr/bin/python3 -IS\nprint(42)\n"})
	writeFile(t, filepath.Join(l.cfg.Workspace, "answer.cc"), "#include <iostream>\nint main() { std::cout << 42 << std::endl; }")
	testkit.Run(t, l.cfg.Workspace, "g++", "answer.cc", "-o", "answer")
	for script, ranTwice := range map[string]bool{"sqlite3 :memory: 'select 42' | cat": false, "./answer": false, "./answer.py": false, "./query.sh": true, "./answer && :": true} {
		recording, _ := record(t, l, RecordRequest{Script: script})
		if recording.Output != "42\n" || recording.Environment != "appliance" || (len(recording.Warnings) > 0) != ranTwice {
			t.Errorf("%s: %+v", script, recording)
		}
	}
	_, err := l.Record(t.Context(), RecordRequest{Script: "./answer", Environment: "host"})
	wantFault(t, err, fault.NotFound, "libstdc++.so.6")
}

func tarOfFolder(t *testing.T, dir string) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	check(t, archive.AddFS(os.DirFS(dir)))
	check(t, archive.Close())
	return buffer.Bytes()
}

// imageOf has the folders as its layers.
func imageOf(t *testing.T, dirs ...string) v1.Image {
	image := must(mutate.Config(empty.Image, v1.Config{Env: []string{"FROM_IMAGE=yes", "PATH=/app:/usr/bin"}}))
	for _, dir := range dirs {
		data := tarOfFolder(t, dir)
		image = must(mutate.AppendLayers(image, must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }))))
	}
	return image
}

func TestAProgramRunsInTheProjectsOwnImage(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	in := func(name string) string { return filepath.Join(l.cfg.Workspace, name) }
	base, top := fakeHost(t, in("my root"), l.cfg.Userland), t.TempDir()
	writeFile(t, base+"/etc/gone", "deleted by the next layer")
	writeFile(t, base+"/etc/passwd", "65534:x:0:0::/:/bin/sh\n")
	writeFile(t, top+"/etc/.wh.gone", "")
	writeFile(t, top+"/app/show", "#!/bin/sh\necho $FROM_IMAGE /etc/gon*\n")
	image := imageOf(t, base, top)
	check(t, tarball.WriteToFile(in("saved.tar"), must(name.NewTag("project")), image))
	check(t, must(layout.Write(in("oci"), empty.Index)).AppendImage(image))
	writeFile(t, in("oci.tar"), string(tarOfFolder(t, in("oci"))))
	onHost(t, l.cfg.Workspace, "gzip", "-1", "oci.tar")
	for _, environment := range []string{"saved.tar", in("oci"), "~/oci.tar.gz", "saved.tar"} {
		recording, trace := record(t, l, RecordRequest{Script: "show", Environment: environment})
		if recording.Output != "yes /etc/gon*\n" {
			t.Errorf("%s: %+v", environment, recording)
		}
		check(t, l.Verify(t.Context(), trace))
	}
	writeFile(t, in("exported.tar"), string(tarOfFolder(t, base)))
	for _, environment := range []string{"my root", "exported.tar"} {
		recording, _ := record(t, l, RecordRequest{Script: "cat /etc/gone /proc/self/status", Environment: environment})
		if !strings.HasPrefix(recording.Output, "deleted") || strings.Contains(recording.Output, "Uid:\t0") {
			t.Errorf("%s: %+v", environment, recording)
		}
	}
}

func TestAProgramRunsOnMusl(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	root := filepath.Join(l.cfg.Workspace, "musl")
	writeFile(t, root+"/lib/ld-musl-x86_64.so.1", string(must(os.ReadFile("/lib/ld-musl-x86_64.so.1"))))
	writeFile(t, filepath.Join(l.cfg.Workspace, "aborts.c"), "#include <stdlib.h>\nvoid give_up(void) { abort(); }\nint main(void) { give_up(); }\n")
	onHost(t, l.cfg.Workspace, "musl-gcc", "-g", "aborts.c", "-o", "aborts")
	recording, trace := record(t, l, RecordRequest{Script: "./aborts", Environment: "musl"})
	check(t, os.RemoveAll(root))
	if stack := backtrace(t, l, trace); recording.Signal != "SIGABRT" || !strings.Contains(stack, "in raise () from "+SysrootMountPoint+"/lib/ld-musl") {
		t.Errorf("%+v\n%s", recording, stack)
	}
}

func TestABadImageIsRefused(t *testing.T) {
	t.Parallel()
	l := newLibrary(t, func(c *config.Config) { c.MaxTraceBytes = 1 << 20 })
	writeProject(t, l, map[string]string{"notes.txt": strings.Repeat("text ", 200), "code/main.c": "", "large/usr/file": strings.Repeat("x", 2<<20)})
	writeFile(t, filepath.Join(l.cfg.Workspace, "large.tar"), string(tarOfFolder(t, filepath.Join(l.cfg.Workspace, "large"))))
	check(t, os.Symlink("/", filepath.Join(l.cfg.Workspace, "out")))
	for environment, want := range map[string]string{
		"ubuntu:24.04": "not pulled by name", "/": "in the workspace", "out": "in the workspace", l.cfg.Data: "in the workspace",
		"notes.txt": "not a whole tar archive", "code": "no /usr, /bin or /lib", "large.tar": "larger than 1.0 MiB",
	} {
		if _, err := l.Record(t.Context(), RecordRequest{Script: "true", Environment: environment}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", environment, err, want)
		}
	}
	wantNothingLeft(t, l)
}
