package traces

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/internal/binary"
	"github.com/rrscope/rrscope/app/internal/kept"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/testkit"
)

// copyOf returns the trace's copy of the source that has a name, or "".
func copyOf(trace *Trace, name string) string {
	if source := trace.Sources().Lookup(name); source != nil && source.Copy != nil {
		return string(must(source.Copy.Read(trace.Path)))
	}
	return ""
}

func TestSourcesNeverMakeATraceTooLarge(t *testing.T) {
	t.Parallel()
	l := newLibrary(t, func(cfg *config.Config) { cfg.MaxTraceBytes = 16 << 20 })
	huge, small := filepath.Join(l.cfg.Workspace, "huge.h"), filepath.Join(l.cfg.Workspace, "main.c")
	writeFile(t, huge, "int zero(void) { return 0; }\n"+strings.Repeat(" ", 8<<20))
	writeFile(t, small, "#include \"huge.h\"\nint main(void) { return zero(); }\n")
	testkit.Run(t, l.cfg.Workspace, "gcc", "-g", "main.c", "-o", "main")
	recording, trace := record(t, l, RecordRequest{Command: []string{"./main"}})
	if !strings.Contains(strings.Join(recording.Warnings, ""), "no copy of huge.h") || copyOf(trace, huge) != "" || copyOf(trace, small) == "" {
		t.Error(recording.Warnings)
	}
}

func TestAProgramThatIsGoneKeepsItsSourcesButCannotPlantAny(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	source := filepath.Join(l.cfg.Workspace, "real/main.c")
	writeFile(t, source, "int main(void) { return 0; }\n")
	testkit.Run(t, l.cfg.Workspace, "sh", "-ec", "ln -s real link; gcc -g link/main.c -o main")
	_, trace := record(t, l, shell("cp main /tmp/gone && /tmp/gone && cd "+draftTrace+
		" && for name in debug_abcd debug_abcd.dwp "+kept.ListFile+" "+kept.TextFile+"; do echo planted >$name; done"))
	if text := copyOf(trace, source); !strings.HasPrefix(text, "int main") { // by the path that the link leads to
		t.Errorf("the copy is %q", text)
	}
	if planted := must(filepath.Glob(filepath.Join(trace.Path, "debug_abcd*"))); len(planted) > 0 {
		t.Error(planted)
	}
}

func TestMovedSourcesAreKeptButNamesakesAreNot(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	for _, dir := range []string{"app", "other/app"} {
		writeFile(t, filepath.Join(l.cfg.Workspace, dir, "src/util.c"), "int main(void) { return 0; } // "+dir+"\n")
	}
	writeFile(t, filepath.Join(l.cfg.Workspace, "vendor/util.c"), "int vendored(void) { return 1; }\n")
	testkit.Run(t, l.cfg.Workspace, "sh", "-ec", `gcc -g -ffile-prefix-map="$PWD"=/ci app/src/util.c vendor/util.c -o app/main; rm -r vendor`)
	_, trace := record(t, l, RecordRequest{Command: []string{"app/main"}})
	if own, vendored := copyOf(trace, "/ci/app/src/util.c"), copyOf(trace, "/ci/vendor/util.c"); !strings.HasSuffix(own, "// app\n") || vendored != "" {
		t.Errorf("%q and %q", own, vendored)
	}
}

func TestAnInstalledProgramDoesNotClaimTheWorkspacesFiles(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	const installed = "tool/site-packages/tool"
	testkit.Run(t, l.cfg.Workspace, "sh", "-ec", `mkdir -p tool/site-packages; echo 'int main(void) { return 0; }' >main.c
		for name in a b c d e; do echo "int $name(void) { return 0; }" >$name.c; done
		gcc -g -ffile-prefix-map="$PWD"=/build *.c -o `+installed+"; rm ?.c")
	_, trace := record(t, l, RecordRequest{Command: []string{installed}})
	if source := trace.Sources().Lookup("/build/main.c"); source.Copy != nil || !source.Unrelated {
		t.Errorf("%+v", source)
	}
}

func TestDebugFilesAreFoundByBuildID(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	writeFile(t, filepath.Join(root, "main.c"), "int main(void) { return 0; }\n")
	testkit.Run(t, root, "sh", "-ec", `ids=usr/lib/debug/.build-id; mkdir -p $ids/ab $ids/12
		gcc -g main.c -o main -Wl,--build-id=0xabcdef; gcc -g main.c -o $ids/12/3456.debug -Wl,--build-id=0x123456
		printf '../.dwz/moved\0\22\64\126' >link; objcopy --only-keep-debug main main.debug
		objcopy --add-section .gnu_debugaltlink=link main.debug $ids/ab/cdef.debug; strip main`)
	open := func(path string) (*os.File, error) { return os.Open(filepath.Join(root, path)) }
	file := must(open("main"))
	defer file.Close()
	p := program{rrtrace.Mapping{Path: "/opt/main"}, must(binary.Identify(file))}
	separate := p.separateFile(t.Context(), open)
	if separate == nil {
		t.Fatal("no debug file was found")
	}
	defer separate.close()
	alt := altFile(open, separate.path, separate.Identity)
	defer alt.close()
	if alt == nil || alt.BuildID != "123456" {
		t.Error(alt)
	}
	if p.Path = "/usr/lib/x86_64-linux-gnu/libc.so.6"; p.separateFile(t.Context(), open) != nil {
		t.Error("libc's debug file was taken")
	}
}

func TestADamagedListIsNoList(t *testing.T) {
	t.Parallel()
	l := newLibrary(t)
	_, trace := record(t, l, RecordRequest{Command: []string{build(t, l, "aborts.c")}})
	list := filepath.Join(trace.Path, kept.ListFile)
	check(t, os.Remove(list))
	writeFile(t, list, `{} {"name": 1}`)
	if !slices.ContainsFunc(trace.Sources().Sources, func(s *kept.Source) bool { return filepath.Base(s.Name) == "aborts.c" && s.Copy == nil }) {
		t.Error(trace.Sources().Sources)
	}
}

// BenchmarkKeepSources times what keeping its sources adds to packing a program.
func BenchmarkKeepSources(b *testing.B) {
	for _, source := range []string{"uncaught_exception/uncaught_exception.cc", "rust_panic/rust_panic.rs", "go_panic/go_panic.go"} {
		l := newLibrary(b)
		program := testkit.Build(b, l.cfg.Workspace, filepath.Join(testkit.Root(), "docker/examples", source))
		_, trace := record(b, l, RecordRequest{Command: []string{program}})
		host, _, err := l.roots.Find(b.Context(), "host")
		check(b, err)
		d := must(l.newDraft("", "draft", BeingRecorded))
		check(b, os.CopyFS(d.dir(), os.DirFS(trace.Path)))
		b.Run(filepath.Ext(source)[1:], func(b *testing.B) {
			for b.Loop() {
				check(b, d.tidy())
				check(b, (&run{draft: d, box: l.box.On(host), trace: trace}).keepSources(b.Context()))
			}
		})
	}
}
