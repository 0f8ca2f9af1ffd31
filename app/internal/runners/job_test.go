package runners

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func setting() Setting {
	exists := []string{"bash", "cargo", "go", "ctest", "make", "ls", "/work/my prog", "/work/build/CTestTestfile.cmake"}
	return Setting{Dir: "/work", Home: "/home/a b", LookPath: func(name, dir string) string {
		if strings.Contains(name, "/") && !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		if slices.Contains(exists, name) {
			return name
		}
		return ""
	}}
}

// show abbreviates what the hook adds.
func show(job Job) string {
	text := strings.Join(job.Argv, "|")
	for _, verb := range []string{"test", "run"} {
		flags := goFlags(verb, nil)
		text = strings.ReplaceAll(text, strings.Join(flags, "|"), "GOFLAGS")
		text = strings.ReplaceAll(text, "'"+strings.Join(flags, "' '")+"'", "GOFLAGS")
	}
	text = strings.ReplaceAll(text, helper, "RECORD")
	for _, mark := range []struct {
		applies bool
		text    string
	}{{job.Native, " native"}, {job.CTest, " ctest"}, {job.Dir != "/work", " in " + job.Dir}, {job.Env["A"] != "", " A=" + job.Env["A"]}} {
		if mark.applies {
			text += mark.text
		}
	}
	return text
}

func TestAStringIsReadAsAShellWould(t *testing.T) {
	for typed, want := range map[string]string{
		`./prog -n 5 "a b" c\ d 'é'`:           "./prog|-n|5|a b|c d|é",
		"  ./prog x\r\n":                       "./prog|x",
		"./my prog":                            "./my prog",
		`A="1 2" ~/prog ""`:                    "/home/a b/prog| A=1 2",
		"cd 'sub dir' && ./prog":               "./prog in /work/sub dir",
		"./prog *.txt":                         "bash|-c|./prog *.txt",
		"./prog $X":                            "bash|-c|./prog $X",
		"./prog < ~/in | tail '~/x'":           "bash|-c|./prog < '/home/a b'/in | tail '~/x'",
		"exit 3":                               "bash|-c|exit 3",
		"cargo +nightly --offline test jam":    "cargo|+nightly|--offline|test|jam native",
		"cargo build":                          "cargo|build",
		"timeout 60 go test ./... -run 'A|B'":  "timeout|60|go|test|GOFLAGS|./...|-run|A|B native",
		"go test -C sub .":                     "go|test|-C|sub|GOFLAGS|. native",
		"go -C sub run .":                      "go|-C|sub|run|GOFLAGS|. native",
		"go test -gcflags=-l .":                "go|test|-exec=RECORD|-work|-o=/dev/null|-gcflags=-l|. native",
		"go vet && go test $PKG 2>&1 | tail":   "bash|-c|go vet && go test GOFLAGS $PKG 2>&1 | tail native",
		"ls go test":                           "ls|go|test",
		"cmake --build build && ctest -j4":     "bash|-c|cmake --build build && ctest -j4 native ctest",
		"make -C build test":                   "make|-C|build|test native ctest",
		"cd build; make test":                  "make|test native ctest in /work/build",
		"cmake -B new && make -C new test":     "bash|-c|cmake -B new && make -C new test native ctest",
		"make test":                            "make|test",
		"make -j$(nproc) my_test && ./my_test": "bash|-c|make -j$(nproc) my_test && RECORD ./my_test native",
		"gcc ~/a.c && ./a.out <~/in; echo $?":  `bash|-c|gcc '/home/a b'/a.c && RECORD "$0" -c './a.out <'\''/home/a b'\''/in; echo $?' native`,
		"make check && echo ok":                "bash|-c|make check && echo ok",
		"./gen && make && ./prog":              "bash|-c|./gen && make && ./prog",
		"mkdir b && cmake -B b && make":        "bash|-c|mkdir b && cmake -B b && make",
	} {
		job, err := FromScript(typed, setting())
		if got := show(job); err != nil || got != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", typed, got, err, want)
		}
	}
}

func TestAListIsTakenAsItIs(t *testing.T) {
	for want, words := range map[string][]string{
		"./prog|$X|*":                         {"./prog", "$X", "*"},
		"./no such":                           {"./no such"},
		"cargo|test native":                   {"cargo test"},
		"ctest native ctest in /work/b":       {"cd b && ctest"},
		"sh|-c|make && ./prog":                {"sh", "-c", "make && ./prog"},
		"bash|-ec|go test GOFLAGS .|x native": {"bash", "-ec", "go test .", "x"},
		"sh|-c|if (":                          {"sh", "-c", "if ("},
	} {
		if got := show(FromWords(words, setting())); got != want {
			t.Errorf("%q\n got %s\nwant %s", words, got, want)
		}
	}
}

func TestABadStringIsRefused(t *testing.T) {
	for typed, want := range map[string]string{`./prog "open`: "closing quote", "# nothing": "comment", strings.Repeat("$(", 50_000): "brackets"} {
		if _, err := FromScript(typed, setting()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: %v", typed, err)
		}
	}
}

func TestAComplaintStartsAtTheFirstError(t *testing.T) {
	output := strings.Repeat("   Compiling dep v1.0.0\n", 100) + "error[E0308]: mismatched types\n" + strings.Repeat("more\n", 100)
	if got := Complaint(output, 200); !strings.HasPrefix(got, "error[E0308]") || len(got) > 200 {
		t.Error(got)
	}
}
