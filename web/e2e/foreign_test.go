package e2e

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

func TestARebuiltProgramAndMovedSources(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t, func(s *webtest.Settings) { s.SourceMap = []string{"/ci/build=mapped"} })
	workspace := service.Config.Workspace
	tour := record(t, service.Client, workspace, "testdata/tour.cc", nil).withoutCopies(t)
	dir := filepath.Dir(tour.source)
	equal(t, os.Rename(testkit.Build(t, dir, "testdata/spin.c"), filepath.Join(dir, "tour")), nil)
	s := tour.open(t)
	s.runTo("// add-last")
	equal(t, s.print("sum"), "42")

	moved := filepath.Join(workspace, "Café, moved")
	equal(t, os.Rename(dir, moved), nil)
	expect(t, s.call("source_list"), "file", filepath.Join(moved, "tour.cc"), "lines.5.content", "  return sum;       // add-last")
	equal(t, os.RemoveAll(moved), nil)
	contains(t, s.call("source_list").Str("error"), moved[:len(workspace)])
	expect(t, s.call("next"), "location.file", tour.source)

	mapped := filepath.Join(workspace, "mapped")
	equal(t, os.Mkdir(mapped, 0o755), nil)
	program := testkit.Build(t, mapped, "testdata/ledger.cc", "-fdebug-prefix-map="+mapped+"=/ci/build")
	equal(t, os.WriteFile(filepath.Join(workspace, "ledger.cc"), []byte("a decoy\n"), 0o644), nil)
	trace := service.Call(t, "record", args{"command": []string{program}}).Str("trace")
	expect(t, service.Call(t, "diagnose", args{"trace": trace}), "file", "/ci/build/ledger.cc", "source", "customer.account->balance += amount;")
}

func TestPathsWithSpacesAccentsAndCRLF(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp(shared.Config.Workspace, "mon répertoire ")
	equal(t, err, nil)
	source := filepath.Join(t.TempDir(), "été 1.c")
	equal(t, os.WriteFile(source, []byte("\ufeffint main(void) {\r\n  int années = 3;\r\n  return années; // fin \xe9\r\n}\r\n"), 0o644), nil)
	program := testkit.Build(t, dir, source)
	r := recording{shared.Client, shared.Call(t, "record", args{"command": []string{program}}).Str("trace"), filepath.Join(dir, "été 1.c")}
	s := r.open(t)
	s.call("breakpoint_set", args{"location": "~/" + filepath.Base(dir) + "/été 1.c:3"})
	expect(t, s.call("continue"), "location.file", r.source, "source", `return années; // fin \xe9`)
	equal(t, s.print("années"), "3")
	expect(t, s.call("source_list", args{"location": "été 1.c:1"}), "lines.0.content", "int main(void) {")
	expect(t, s.allCalls(args{"location": "été 1.c:2"}), "total", 1)
}

// On a Debian 12 host, this is a Debian 12 program with that libc. The trace also has rr's system call buffer and lazy binding.
func TestAnUploadedTraceUsesItsOwnLibc(t *testing.T) {
	t.Parallel()
	build, software := t.TempDir(), shared.App.Host.Counter == host.Software
	source, program, trace := filepath.Join(build, "elsewhere.cc"), filepath.Join(build, "elsewhere"), filepath.Join(build, "trace")
	text, err := os.ReadFile("testdata/ledger.cc")
	equal(t, errors.Join(err, os.WriteFile(source, text, 0o644)), nil)
	run := func(cmd *exec.Cmd) []byte {
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v", cmd.Args, err)
		}
		return out
	}
	run(exec.Command("c++", "-std=c++17", "-g", source, "-o", program))
	_ = testkit.HostRR(shared.Config, software, "record", "-o", trace, program).Run() // it crashes
	run(testkit.HostRR(shared.Config, software, "pack", trace))
	status, _ := shared.Request(t, "POST", "/api/traces?name=elsewhere", bytes.NewReader(run(exec.Command("tar", "-czC", build, "trace"))))
	equal(t, status/100, 2)
	equal(t, os.RemoveAll(build), nil)

	s, diagnosis := recording{client: shared.Client, trace: "elsewhere"}.diagnose(t)
	expect(t, diagnosis, "function", "post", "file", source)
	contains(t, diagnosis.Str("missing"), "No source")
	version := strings.Fields(string(run(exec.Command("getconf", "GNU_LIBC_VERSION"))))[1]
	contains(t, s.print("(char*)gnu_get_libc_version()"), version)
	s.call("breakpoint_set", args{"location": "fflush"})
	expect(t, s.call("reverse_continue"), "location.function", "fflush")
	expect(t, s.call("reverse_finish"), "location.function", "main")

	s.call("goto", args{"moment": diagnosis.Str("moment")})
	expect(t, s.call("value_origin", args{"expression": "customer.account"}), "hops.0.function", "close_account")
}
