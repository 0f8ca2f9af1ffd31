// Package compat checks that what worked with a released commit still works: programs, scripts and data.
// It builds each release from the repository's history, and asks it rather than a copy of its answers.
package compat

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// version is one commit's source, and what is built from it.
type version struct{ source, binary, softticks string }

func today(t *testing.T) version {
	return version{testkit.Root(), webtest.Binary(t), testkit.Config(t).Softticks}
}

// eachRelease runs a check for every commit in .ci/releases.
func eachRelease(t *testing.T, check func(t *testing.T, old version)) {
	var commits []string
	for line := range strings.Lines(readFile(t, testkit.Root(), ".ci/releases")) {
		line, _, _ = strings.Cut(line, "#")
		commits = append(commits, strings.Fields(line)...)
	}
	if len(commits) == 0 {
		t.Fatal(".ci/releases names no commit")
	}
	for _, commit := range commits {
		t.Run(commit[:7], func(t *testing.T) { check(t, build(t, commit)) })
	}
}

// Unpacks commit $2 as $1/source, and compiles its softticks in today's userland. The rest are flags for go build.
const buildScript = `set -o errexit -o pipefail
if [[ ! -e $1/softticks.so ]]; then
  rm -rf "$1/source" && mkdir "$1/source"
  git archive "$2" | tar -x -C "$1/source"
  userland=$PWD/docker/userland
  (cd "$1/source/docker/softticks" && "$userland" run make -s && mv softticks.so "$1")
fi
go -C "$1/source" build -o "$1/rrscope" "${@:3}" ./cmd/rrscope`

func build(t *testing.T, commit string) version {
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cmp.Or(os.Getenv("RRSCOPE_CACHE"), filepath.Join(cache, "rrscope")), "release-"+commit)
	must(t, os.MkdirAll(dir, 0o755))
	cmd := exec.Command("flock", slices.Concat([]string{dir, "bash", "-c", buildScript, "bash", dir, commit}, webtest.BuildFlags())...)
	cmd.Dir = testkit.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building release %s, which must be in this clone's history: %v\n%s", commit, err, out)
	}
	return version{filepath.Join(dir, "source"), filepath.Join(dir, "rrscope"), filepath.Join(dir, "softticks.so")}
}

func (v version) serve(t *testing.T, cfg config.Config) *webtest.Process {
	cfg.Softticks = v.softticks
	return webtest.StartBinary(t, v.binary, cfg)
}

// run runs one of the binary's commands, and returns its output.
func (v version) run(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command(v.binary, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("rrscope %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func readFile(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
