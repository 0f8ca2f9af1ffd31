package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

const (
	compileSplit = "gcc -g split.c job.c -o split"
	crashingLine = "*j->out = j->number;"
	// detach moves a file's debug info to another, which it then links to.
	detach = `detach() { objcopy --only-keep-debug "$1" "$2" && strip "$1" && objcopy --add-gnu-debuglink="$2" "$1"; }; `
)

// buildSplit runs a script on a copy of testdata/split, and returns its folder.
func buildSplit(t *testing.T, script string) string {
	t.Helper()
	dir, err := os.MkdirTemp(shared.Config.Workspace, "split é")
	equal(t, err, nil)
	equal(t, os.CopyFS(dir, os.DirFS("testdata/split")), nil)
	testkit.Run(t, dir, "sh", "-ec", detach+script)
	return dir
}

func recordSplit(t *testing.T, dir string, command ...string) (recording, webtest.Reply) {
	t.Helper()
	reply := shared.Call(t, "record", args{"command": command, "cwd": dir})
	return recording{shared.Client, reply.Str("trace"), filepath.Join(dir, "job.c")}, reply
}

// travelled downloads a trace, deletes it and uploads it again.
func (r recording) travelled(t *testing.T) recording {
	t.Helper()
	_, archive := r.client.Request(t, "GET", "/api/traces/"+r.trace, nil)
	r.client.Call(t, "trace_delete", args{"trace": r.trace})
	_, added := r.client.Request(t, "POST", "/api/traces", strings.NewReader(archive.Text))
	if r.trace = added.Str("trace"); r.trace == "" {
		t.Fatal(added)
	}
	return r
}

func TestDebugFilesTravelWithTheTrace(t *testing.T) {
	t.Parallel()
	const library = "gcc -g -shared -fPIC job.c -o libjob.so.1.2 -Wl,-soname,libjob.so.1 $flags; ln -sf libjob.so.1.2 libjob.so.1; " +
		`gcc -g split.c libjob.so.1 -o split -Wl,-rpath,'$ORIGIN'; `
	for name, script := range map[string]string{
		"debuglink":              compileSplit + "; detach split split.debug",
		"debuglink by CRC":       compileSplit + " -gz -gdwarf-4 -Wl,--build-id=none; mkdir -p .debug; detach split .debug/symbols",
		"a library's debuglink":  "flags=-Wl,--build-id=none; " + library + "detach libjob.so.1.2 job.debug",
		"dwo":                    compileSplit + " -gsplit-dwarf -O2 -fdebug-types-section",
		"dwo of DWARF 4":         compileSplit + " -gsplit-dwarf -gdwarf-4 -gz -O2 -fdebug-types-section",
		"a library's dwo":        "flags=-gsplit-dwarf; " + library,
		"dwo behind a debuglink": compileSplit + " -gsplit-dwarf; detach split split.debug",
		"a hidden build folder":  `top=$PWD; mkdir -p out; cd out; gcc -g -ffile-prefix-map="$top"=. ../split.c ../job.c -o ../split`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := buildSplit(t, script)
			r, recorded := recordSplit(t, dir, "./split")
			if recorded.Has("warnings") {
				t.Error(recorded)
			}
			testkit.Run(t, dir, "sh", "-ec", `sed -i '1i struct other { long x; } other;' job.c; sed -i 's/int number/long pad, number/' job.h; `+detach+script)
			s, diagnosis := r.travelled(t).diagnose(t)
			expect(t, diagnosis, "function", "finish", "line", 4, "source", crashingLine, "stack.1.function", "main")
			equal(t, diagnosis.Has("source_warning"), false)
			equal(t, s.print("j->number"), "42")
		})
	}
}

func TestADebugFileOfAnotherBuildIsNotTaken(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"sha1", "none"} {
		dir := buildSplit(t, compileSplit+" -Wl,--build-id="+flag+"; detach split split.debug; gcc -g -O1 split.c job.c -o split.debug")
		r, recorded := recordSplit(t, dir, "./split")
		contains(t, recorded.Get("warnings").Text, "from another build: split.debug")
		_, diagnosis := r.diagnose(t)
		expect(t, diagnosis, "file", nil)
	}
}

func TestAProgramRunByTheLoader(t *testing.T) {
	t.Parallel()
	for _, script := range []string{compileSplit, compileSplit + " -no-pie; detach split split.debug"} {
		r, _ := recordSplit(t, buildSplit(t, script), "/lib64/ld-linux-x86-64.so.2", "./split")
		s, diagnosis := r.diagnose(t)
		expect(t, diagnosis, "function", "finish", "line", 4, "source", crashingLine)
		expect(t, s.call("value_origin", args{"expression": "j->number"}), "hops.0.function", "main")
		s = r.open(t)
		s.call("breakpoint_set", args{"location": "finish"})
		expect(t, s.call("continue"), "reason", "breakpoint-hit", "location.function", "finish")
		equal(t, s.print("j->number"), "42")
		expect(t, s.call("reverse_continue"), "reason", "no-history")
		expect(t, s.call("continue"), "reason", "breakpoint-hit", "location.function", "finish")
	}
}

func TestOnlyTheUsersOwnCodeIsToBeBuiltWithDebugInfo(t *testing.T) {
	t.Parallel()
	r, _ := recordSplit(t, buildSplit(t, `gcc -shared -fPIC job.c -o libjob.so; gcc -g split.c -L. -ljob -o split -Wl,-rpath,'$ORIGIN'`), "./split")
	s := r.open(t)
	if inLoader := s.call("source_list").Str("error"); !strings.Contains(inLoader, "no debug info") || strings.Contains(inLoader, "-g") {
		t.Error(inLoader)
	}
	s.call("continue")
	contains(t, s.call("source_list").Str("error"), "libjob.so has none: build with -g")

	r, _ = recordSplit(t, buildSplit(t, "gcc split.c job.c -o split"), "./split")
	_, diagnosis := r.diagnose(t)
	contains(t, diagnosis.Str("missing"), "split has none: build with -g")
}
