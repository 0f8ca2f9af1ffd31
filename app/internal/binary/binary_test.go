package binary

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// build runs a script beside main.c and inc/twice.h, and returns their folder.
func build(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	testkit.Run(t, dir, "sh", "-ec", `mkdir inc
		echo 'static int twice(int n) { return 2 * n; }' >inc/twice.h
		printf '#include <stdio.h>\n#include "twice.h"\nint main(void) { return puts("") + twice(1); }\n' >main.c; `+script)
	return dir
}

func open(t *testing.T, path ...string) *os.File {
	t.Helper()
	file := must(os.Open(filepath.Join(path...)))
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func pathsOf(contents Contents) (paths []string) {
	for _, source := range contents.Sources {
		paths = append(paths, source.Path)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

func TestSourcesAreFoundInEveryEncoding(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{
		"-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-gdwarf64", "-gz=zlib", "-gz=zlib-gnu", "-Wl,--compress-debug-sections=zstd",
		"-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4", "-g3 -O1 -fdebug-types-section",
	} {
		dir := build(t, "mkdir out; cd out; gcc -g -I../inc ../main.c -o main "+flags)
		contents, err := ReadContents(t.Context(), open(t, dir, "out/main"), nil)
		if paths := pathsOf(contents); err != nil || !slices.Contains(paths, dir+"/main.c") || !slices.Contains(paths, dir+"/inc/twice.h") {
			t.Errorf("%s: %v, %v", flags, paths, err)
		}
		if split := len(contents.Splits) == 1 && contents.Splits[0].Path == dir+"/out/main.dwo"; split != strings.Contains(flags, "split") {
			t.Errorf("%s: %v", flags, contents.Splits)
		}
	}
}

func TestGoAndRustSourcesAreThoseThatTheStandardLibraryFinds(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"go_panic/go_panic.go", "rust_panic/rust_panic.rs"} {
		file := open(t, testkit.Build(t, t.TempDir(), filepath.Join(testkit.Root(), "docker/examples", source)))
		got := pathsOf(must(ReadContents(t.Context(), file, nil)))
		data, compared := must(must(elf.NewFile(file)).DWARF()), 0
		for entries := data.Reader(); ; entries.SkipChildren() {
			unit := must(entries.Next())
			if unit == nil {
				break
			}
			lines := must(data.LineReader(unit))
			if lines == nil {
				continue
			}
			directory, _ := unit.Val(dwarf.AttrCompDir).(string)
			for _, named := range lines.Files() {
				if named == nil || !slices.Contains([]string{".go", ".rs", ".s"}, path.Ext(named.Name)) {
					continue
				}
				if compared++; !slices.Contains(got, resolve(directory, named.Name)) {
					t.Fatalf("%s is missing", named.Name)
				}
			}
		}
		if compared < 100 {
			t.Errorf("only %d files were compared", compared)
		}
	}
}

func TestIdentity(t *testing.T) {
	t.Parallel()
	dir := build(t, `gcc -g -Iinc -shared -fPIC main.c -o lib -Wl,-soname,libx.so.1 -Wl,--build-id=0xabcdef01
		objcopy --only-keep-debug lib lib.debug; objcopy -g --add-gnu-debuglink=lib.debug lib; gcc -g -Iinc -no-pie main.c -o main`)
	if id := must(Identify(open(t, dir, "lib"))); id.Soname != "libx.so.1" || id.BuildID != "abcdef01" || id.DebugLink != "lib.debug" || id.HasDWARF {
		t.Errorf("%+v", id)
	}
	if id := must(Identify(open(t, dir, "main"))); id.Interpreter != "/lib64/ld-linux-x86-64.so.2" || id.LoadAddress != 0x400000 || !id.HasDWARF {
		t.Errorf("%+v", id)
	}
	if _, err := Identify(open(t, dir, "main.c")); !errors.Is(err, ErrNotELF) {
		t.Error(err)
	}
}

func TestAPackageHoldsOnlyUnitsOfItsOwnBuild(t *testing.T) {
	t.Parallel()
	dir := build(t, "gcc -g -Iinc -gsplit-dwarf -c main.c; gcc main.o -o main; gcc -g -Iinc -O2 -gsplit-dwarf -c main.c -o other.o")
	splits := must(ReadContents(t.Context(), open(t, dir, "main"), nil)).Splits
	var joined Package
	if err := joined.Add(t.Context(), open(t, dir, "other.dwo"), splits[0].ID); !errors.Is(err, ErrOtherBuild) || !joined.IsEmpty() {
		t.Fatal(err)
	}
	if err := joined.Add(t.Context(), open(t, dir, "main.dwo"), splits[0].ID); err != nil {
		t.Fatal(err)
	}
	content, size := joined.Reader()
	written := must(io.ReadAll(content))
	if err := os.WriteFile(filepath.Join(dir, "main.dwp"), written, 0o600); err != nil || int64(len(written)) != size {
		t.Fatal(err, size)
	}
	if dwp := open(t, dir, "main.dwp"); !PackageHolds(dwp, splits) || PackageHolds(dwp, []Split{{ID: splits[0].ID + 1}}) {
		t.Error("the index is wrong")
	}
}

// The readers are called without withImage, whose recover is for faults and would hide a slip.
func TestDamagedFilesEndInAnAnswerOrAnError(t *testing.T) {
	t.Parallel()
	dir := build(t, "cc='gcc -g -Iinc main.c'; $cc -o five; $cc -gdwarf-4 -o four; $cc -gz -o packed; $cc -c -gsplit-dwarf")
	random, failures := rand.New(rand.NewPCG(1, 2)), 0
	for _, name := range []string{"five", "four", "packed", "main.dwo"} {
		whole := must(os.ReadFile(filepath.Join(dir, name)))
		for range 2000 {
			data := slices.Clone(whole)
			for range 1 + random.IntN(20) {
				// The debug info and the table of sections are at the end.
				data[len(data)-1-random.IntN(min(len(data), 6000))] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
			}
			m, err := parseImage(data)
			if err != nil {
				continue
			}
			m.inflated = maxInflated - 1<<20
			_, _ = m.soname(), m.buildID()
			r := reader{seen: map[Source]bool{}, tables: map[uint64]bool{}}
			if r.readUnits(t.Context(), m) != nil {
				failures++
			}
			if units, err := splitUnits(t.Context(), m); err == nil && len(units) > 0 {
				joined := Package{version: 5, sections: map[string][]byte{}}
				_ = joined.addUnits(m, units, units[0].offsetSize)
				joined.Reader()
			}
		}
	}
	if failures < 500 {
		t.Errorf("only %d of the files were found to be damaged", failures)
	}
}

func TestASectionThatClaimsToBeHugeIsRefused(t *testing.T) {
	t.Parallel()
	dir := build(t, "gcc -g -gz -Iinc main.c -o main")
	data := must(os.ReadFile(filepath.Join(dir, "main")))
	order.PutUint64(data[must(parseImage(data)).named(".debug_info")[0].Off+8:], 1<<40)
	if err := os.WriteFile(filepath.Join(dir, "main"), data, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadContents(t.Context(), open(t, dir, "main"), nil); !errors.Is(err, ErrTooLarge) {
		t.Error(err)
	}
}
