// Package testkit gives tests the real userland, softticks and compilers.
package testkit

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rrscope/rrscope/app/config"
)

// Root returns the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func userlandScript() string { return filepath.Join(Root(), "docker", "userland") }

func ask(what string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		cmd := exec.Command(userlandScript(), what)
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		return strings.TrimSpace(string(out)), err
	})
}

var userland, softticks = ask("root"), ask("softticks")

// Config returns settings with an empty data directory and workspace. It builds
// the userland and softticks if they are not cached yet.
func Config(t testing.TB) config.Config {
	t.Helper()
	cfg, err := ConfigIn(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// ConfigIn is Config for a directory that outlives one test.
func ConfigIn(dir string) (cfg config.Config, err error) {
	cfg = config.Default()
	cfg.Data, cfg.Workspace = filepath.Join(dir, "data"), filepath.Join(dir, "workspace")
	cfg.Home, cfg.HostPath, cfg.Toolchains = cfg.Workspace, os.Getenv("PATH"), config.ToolchainsOf(os.Getenv)
	cfg.Timeline = cmp.Or(os.Getenv("RRSCOPE_TIMELINE"), cfg.Timeline)
	for _, path := range []string{cfg.Data, cfg.Workspace} {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return cfg, err
		}
	}
	if cfg.Userland, err = userland(); err != nil {
		return cfg, err
	}
	cfg.Softticks, err = softticks()
	return cfg, err
}

// Run runs a command in the userland, in dir, and returns its output.
func Run(t testing.TB, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(userlandScript(), append([]string{"run"}, argv...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, out)
	}
	return string(out)
}

// Build copies a C, C++, Rust or Go source file into dir and compiles it there,
// unoptimised and with debug info unless flags say otherwise. It returns the program's path.
func Build(t testing.TB, dir, source string, flags ...string) string {
	t.Helper()
	text, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	name := filepath.Base(source)
	if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
		t.Fatal(err)
	}
	program := strings.TrimSuffix(name, filepath.Ext(name))
	switch filepath.Ext(name) {
	case ".rs":
		runOnHost(t, dir, "rustc", append([]string{"-g", name, "-o", program}, flags...))
	case ".go":
		runOnHost(t, dir, "go", append(append([]string{"build", "-gcflags=-N -l", "-o", program}, flags...), name))
	case ".c":
		Run(t, dir, append([]string{"gcc", "-g", "-pthread", name, "-o", program}, flags...)...)
	default:
		Run(t, dir, append([]string{"g++", "-std=c++20", "-g", "-pthread", name, "-o", program}, flags...)...)
	}
	return filepath.Join(dir, program)
}

func runOnHost(t testing.TB, dir, compiler string, args []string) {
	t.Helper()
	cmd := exec.Command(compiler, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", compiler, args, err, out)
	}
}

// HostRR runs the userland's rr outside any sandbox, so that the program that it
// records loads the host's own libraries, as on a machine of another distribution.
func HostRR(cfg config.Config, software bool, args ...string) *exec.Cmd {
	usr := filepath.Join(cfg.Userland, "usr")
	libraries := filepath.Join(usr, "lib/x86_64-linux-gnu")
	argv := []string{"--library-path", libraries}
	rr := []string{filepath.Join(usr, "bin/rr"), "--resource-path", usr, "--non-interactive"}
	if software {
		argv, rr = append(argv, "--preload", cfg.Softticks), append(rr, "-A", "skylake")
	}
	cmd := exec.Command(filepath.Join(libraries, "ld-linux-x86-64.so.2"), slices.Concat(argv, rr, args)...)
	cmd.Dir, cmd.Env = cfg.Workspace, []string{"PATH=/usr/bin:/bin", "_RR_TRACE_DIR=" + cfg.HostTraces}
	return cmd
}
