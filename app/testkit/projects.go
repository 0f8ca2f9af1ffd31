package testkit

import (
	"os"
	"path/filepath"
	"testing"
)

// Project is a small project whose suite has one failing test.
type Project struct {
	Name           string
	Prepare, Test  string // commands, run in its folder
	Failed, Cause  string // the test, and a function on the way to its wrong value
	File           string // of the failed assertion
	Line           int
	Actual, Wanted string
}

// Projects are those of docker/testdata/projects.
var Projects = []Project{
	{"gtest", "cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build -j2", "ctest --test-dir build", "Config.Budget", "budget_ms", "cfg_test.cc", 9, "900", "9000"},
	{"rust", "cargo test --no-run", "cargo test", "tests::c_jam", "parse_price", "lib.rs", 36, "Some(405)", "Some(450)"},
	{"go", "go vet", "go test ./...", "TestQty", "parseQty", "inv_test.go", 21, "8", "10"},
}

// CopyTo puts the project in a new folder of the workspace, and returns that.
func (p Project) CopyTo(t testing.TB, workspace string) string {
	t.Helper()
	dir := filepath.Join(workspace, p.Name)
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(Root(), "docker/testdata/projects", p.Name))); err != nil {
		t.Fatal(err)
	}
	return dir
}
