package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// way runs a shell script by one of the tools that can run code, and reports whether it succeeded.
type way func(script string) bool

func waysToRunCode(t *testing.T, s session) map[string]way {
	return map[string]way{
		"a recorded program": func(script string) bool {
			return s.client.Call(t, "record", args{"command": []string{"bash", "-c", script}}).Int("exit_code") == 0
		},
		"gdb's shell": func(script string) bool {
			return strings.HasSuffix(s.raw(fmt.Sprintf("shell bash -c '%s' && echo succeeded", script)).Str("output"), "succeeded\n")
		},
		"gdb's python": func(script string) bool {
			command := fmt.Sprintf("python import subprocess; print(subprocess.run(['bash', '-c', %q], capture_output=True).returncode)", script)
			return s.raw(command).Str("output") == "0\n"
		},
	}
}

func TestCodeOfTheCallersChoosingStaysInTheSandbox(t *testing.T) {
	t.Parallel()
	const secret = "only-the-service-knows"
	cfg := testkit.Config(t)
	outside := filepath.Join(filepath.Dir(cfg.Data), "outside")
	inside := filepath.Join(cfg.Workspace, "inside")
	for _, path := range []string{outside, inside} {
		equal(t, os.WriteFile(path, []byte(secret+"\n"), 0o644), nil)
	}
	equal(t, os.Symlink(outside, filepath.Join(cfg.Workspace, "link")), nil)
	service := webtest.StartProcess(t, cfg, "SERVICE_SECRET="+secret)
	spin := record(t, service.Client, cfg.Workspace, "testdata/spin.c", nil)
	other, s := spin.open(t), spin.open(t)
	other.raw("shell touch /tmp/other-replay")
	s.runTo("void turn")

	database := filepath.Join(cfg.Data, "rrscope.db")
	unreadable := []string{database, outside, filepath.Join(cfg.Workspace, "link"), "/etc/shadow", fmt.Sprintf("/proc/%d/environ", service.Pid())}
	unwritable := []string{outside, "/usr/bin/planted", "/run/rrscope/gdb/start.py", filepath.Join(cfg.Data, "planted")}
	forbidden := []string{
		"grep -qsa -e " + secret + " -e " + service.Token + " /proc/[0-9]*/environ",
		"exec 3<>/dev/tcp/" + strings.Replace(strings.TrimPrefix(service.URL, "http://"), ":", "/", 1),
		"test -e /tmp/other-replay",
		"test $(grep -lx rr /proc/[0-9]*/comm | wc -l) -gt 1",
		"test $(id -u) = 0",
		"cat " + strings.Join(unreadable, " || cat "),
	}
	for name, run := range waysToRunCode(t, s) {
		if !run("cat " + inside) {
			t.Errorf("%s cannot read the workspace, so its refusals prove nothing", name)
		}
		if run(strings.Join(forbidden, " || ")) {
			t.Errorf("%s can do one of %q", name, forbidden)
		}
	}

	open := func(path string, flags int) bool {
		return s.print(fmt.Sprintf("(int)open(%q, %d, 0644)", path, flags)) != "-1"
	}
	equal(t, open(inside, os.O_RDONLY), true)
	equal(t, open(inside, os.O_WRONLY), false) // a replay changes nothing
	equal(t, open("/run/rrscope/trace/planted", os.O_WRONLY|os.O_CREATE), false)
	equal(t, service.Call(t, "read_file", args{"file_path": inside, "start_line": 1, "end_line": 1}).Str("content"), secret+"\n")
	for _, path := range append(unreadable, cfg.Workspace+"/../outside", "/proc/self/root"+outside) {
		if open(path, os.O_RDONLY) || service.Call(t, "read_file", args{"file_path": path, "start_line": 1, "end_line": 1}).Bool("succ") {
			t.Errorf("a call in print, or read_file, can read %s", path)
		}
	}

	for _, run := range waysToRunCode(t, s) {
		run("echo planted | tee " + strings.Join(unwritable, " ")) // this may succeed, in the sandbox's own /tmp
	}
	for _, path := range []string{outside, filepath.Join(cfg.Userland, "usr/bin/planted"), filepath.Join(cfg.Data, "planted"), filepath.Join(cfg.Data, "gdb/start.py")} {
		if text, _ := os.ReadFile(path); string(text) == "planted\n" {
			t.Errorf("%s was written", path)
		}
	}
}
