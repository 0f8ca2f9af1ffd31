package sandbox_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
)

const secret = "not-for-programs"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func try(ctx context.Context, cfg config.Config, spec sandbox.Spec) (string, error) {
	box, err := sandbox.New(cfg)
	if err != nil {
		return "", err
	}
	var out sandbox.Excerpt
	spec.Stdout, spec.Stderr = &out, &out
	err = box.Run(ctx, spec)
	return out.String(), err
}

// run returns what a shell script printed, however it ended.
func run(t *testing.T, cfg config.Config, spec sandbox.Spec, script string) string {
	t.Helper()
	spec.Argv = append(spec.Argv, "sh", "-c", script+"; echo; echo ran")
	out, err := try(t.Context(), cfg, spec)
	if !strings.HasSuffix(out, "\nran\n") {
		t.Fatalf("%v: %s", err, out)
	}
	return out
}

// recorded runs a script as Record does: under rr, with a writable workspace.
var recorded = sandbox.Spec{
	Argv:           []string{"env", "LD_PRELOAD=" + sandbox.Softticks, "rr", "-A", "skylake", "record", "-n"},
	WriteWorkspace: true,
}

func TestARecordedProgramReadsNothingOfTheService(t *testing.T) {
	cfg := testkit.Config(t)
	t.Setenv("RRSCOPE_TOKEN", secret)
	database, outside := put(t, filepath.Join(cfg.Data, "rrscope.db"), secret), put(t, filepath.Join(t.TempDir(), "file"), secret)
	put(t, filepath.Join(cfg.Workspace, "own"), "own file\n")
	check(t, os.Symlink(outside, filepath.Join(cfg.Workspace, "link")))
	out := run(t, cfg, recorded, fmt.Sprintf("cat own link %[1]s %[2]s ../data/rrscope.db /proc/1/root%[1]s /proc/*/environ; env", database, outside))
	if strings.Contains(out, secret) || !strings.Contains(out, "own file") {
		t.Error(out)
	}
	if out := run(t, cfg, sandbox.Spec{}, "echo /proc/[0-9]*; ls /etc/shadow"); !strings.HasPrefix(out, "/proc/1 /proc/2\n") || !strings.Contains(out, "No such file") {
		t.Error(out)
	}
}

func TestARecordedProgramWritesOnlyTheWorkspaceAndIsNotRoot(t *testing.T) {
	cfg := testkit.Config(t)
	outside := t.TempDir()
	out := run(t, cfg, recorded, fmt.Sprintf(
		`for dir in . / /usr /etc /run/rrscope %s %s; do (: >"$dir/made") 2>&- && echo "wrote $dir"; done; echo "uid $(id -u)"`, cfg.Data, outside))
	if strings.Count(out, "wrote") != 1 || !strings.Contains(out, "wrote .\n") || strings.Contains(out, "uid 0\n") {
		t.Error(out)
	}
	if _, err := os.Stat(filepath.Join(cfg.Workspace, "made")); err != nil {
		t.Error(err)
	}
	if out := run(t, cfg, sandbox.Spec{}, "touch other"); !strings.Contains(out, "Read-only file system") {
		t.Errorf("a replay's sandbox wrote to the workspace: %s", out)
	}
}

func TestTheServicesFilesAreSafeInsideTheWorkspace(t *testing.T) {
	cfg := testkit.Config(t)
	library, err := os.ReadFile(cfg.Softticks)
	check(t, err)
	cfg.Data = filepath.Dir(put(t, filepath.Join(cfg.Workspace, ".local/share/rrscope/rrscope.db"), secret))
	cfg.Softticks = put(t, filepath.Join(cfg.Workspace, ".cache/rrscope/softticks.so"), string(library))
	writer := sandbox.Spec{WriteWorkspace: true}
	out := run(t, cfg, writer, `mv .local/share .local/moved; mv .local moved; mv .cache cache
		echo >.cache/rrscope/softticks.so; echo kept >.local/share/other`)
	out += run(t, cfg, writer, "grep -r "+secret+" . ; cat .local/share/other")
	after, _ := os.ReadFile(cfg.Softticks)
	if _, err := os.Stat(cfg.Data); err != nil || strings.Contains(out, secret) || !strings.Contains(out, "kept") || len(after) != len(library) {
		t.Errorf("%v: %s", err, out)
	}
}

func TestAMountFromTheWorkspaceCannotBeSwappedForALinkOutside(t *testing.T) {
	cfg := testkit.Config(t)
	put(t, filepath.Join(cfg.Data, "rrscope.db"), secret)
	trace := filepath.Join(cfg.Workspace, "trace")
	check(t, os.Symlink(cfg.Data, trace))
	if out := run(t, cfg, sandbox.Spec{Mounts: []sandbox.Mount{{Host: trace, Inside: "/trace"}}}, "cat /trace/rrscope.db"); strings.Contains(out, secret) {
		t.Error(out)
	}
}

func TestOpenSeesOnlyWhatASandboxSees(t *testing.T) {
	cfg := testkit.Config(t)
	box, err := sandbox.New(cfg)
	check(t, err)
	database := put(t, filepath.Join(cfg.Data, "rrscope.db"), secret)
	link := filepath.Join(cfg.Workspace, "link")
	check(t, os.Symlink(database, link))
	for path, allowed := range map[string]bool{
		put(t, filepath.Join(cfg.Workspace, "main.c"), ""): true, "/usr/include/stdio.h": true,
		database: false, link: false, cfg.Workspace: false, cfg.Workspace + "/../data/rrscope.db": false,
	} {
		file, err := box.Open(path)
		if (err == nil) != allowed {
			t.Errorf("%s: %v", path, err)
		}
		_ = file.Close()
	}
}

func TestTheNetworkIsTheOperatorsChoice(t *testing.T) {
	cfg := testkit.Config(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	connect := fmt.Sprintf("bash -c ': </dev/tcp/127.0.0.1/%d' && echo connected", listener.Addr().(*net.TCPAddr).Port)
	for _, network := range []bool{false, true} {
		spec := recorded
		spec.Network = network
		if out := run(t, cfg, spec, connect); strings.Contains(out, "connected") != network {
			t.Errorf("with Network %v: %s", network, out)
		}
	}
}

func python(script string) sandbox.Spec {
	return sandbox.Spec{Argv: []string{"python3", "-IS", "-c", "import mmap, os, time\n" + script}}
}

func TestProcessesAreLimitedInEachSandbox(t *testing.T) {
	cfg := testkit.Config(t)
	cfg.MaxProcesses = 20
	out, err := try(t.Context(), cfg, python(`
for made in range(40):
    try:
        if os.fork() == 0: time.sleep(60)
    except BlockingIOError: break
print(made)`))
	if err != nil || (out != "19\n" && out != "18\n") { // the init counts if it is the same user
		t.Errorf("%v: %s", err, out)
	}
}

func TestMemoryIsLimited(t *testing.T) {
	cfg := testkit.Config(t)
	cfg.MaxMemory = 100 << 20
	for _, script := range []string{
		"os.fork(); os.fork(); own = b'x' * 40_000_000; time.sleep(60)",
		"shared = mmap.mmap(-1, 150_000_000); shared[::4096] = b'x' * len(shared[::4096]); time.sleep(60)",
	} {
		if out, err := try(t.Context(), cfg, python(script)); fault.CodeOf(err) != fault.Limit || !strings.Contains(err.Error(), "100 MiB") {
			t.Errorf("%s: %v: %s", script, err, out)
		}
	}
}

func TestSharedPagesAndReservedAddressesDoNotCountAgainstTheLimit(t *testing.T) {
	cfg := testkit.Config(t)
	cfg.MaxMemory = 100 << 20
	out, err := try(t.Context(), cfg, python(`
reserved = mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, 0)
once = b'x' * 40_000_000
os.fork(); os.fork(); os.fork()
time.sleep(1)  # several rounds of the watchdog`))
	if err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestExcerptKeepsBothEnds(t *testing.T) {
	var out sandbox.Excerpt
	for line := range 100_000 {
		_, _ = fmt.Fprintln(&out, line)
	}
	if text := out.String(); len(text) > 40_000 || !strings.HasPrefix(text, "0\n1\n") || !strings.HasSuffix(text, "\n99998\n99999\n") || out.Size() != 588_890 {
		t.Errorf("%d of %d bytes kept", len(text), out.Size())
	}
}
