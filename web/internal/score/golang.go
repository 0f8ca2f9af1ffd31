package score

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// goPackages are standard packages that need no internal one and no data files, so that a copy builds and passes as a module.
var goPackages = []string{
	"container/heap", "container/list", "container/ring", "encoding/ascii85", "encoding/base32", "encoding/csv", "encoding/hex",
	"encoding/pem", "go/constant", "net/mail", "text/scanner", "text/tabwriter", "unicode/utf8",
}

const maxText = 200

// goLibrary is some of Go's standard packages, under their own tests.
type goLibrary struct{ dir, source string }

// GoLibrary returns packages of the installed Go, as a subject that works under cache.
func GoLibrary(ctx context.Context, cache string) (Subject, error) {
	settings, err := output(ctx, "", "go", "env", "GOVERSION", "GOROOT")
	version, root, _ := strings.Cut(strings.TrimSpace(settings), "\n")
	return &goLibrary{dir: filepath.Join(cache, "go-"+digest(version)), source: filepath.Join(root, "src")}, err
}

func (g *goLibrary) Name() string { return "go" }
func (g *goLibrary) Dir() string  { return g.dir }

// files returns a package's Go files, by their paths under src.
func (g *goLibrary) files(name string) (map[string]string, error) {
	paths, err := filepath.Glob(filepath.Join(g.source, name, "*.go"))
	files := map[string]string{}
	for _, file := range paths {
		text, reading := os.ReadFile(file)
		files[path.Join(name, filepath.Base(file))], err = string(text), errors.Join(err, reading)
	}
	return files, err
}

func (g *goLibrary) changes(_ context.Context, seed uint64) (changes []Change, err error) {
	for _, name := range goPackages {
		files, err := g.files(name)
		if err != nil {
			return nil, err
		}
		for file, source := range files {
			if !strings.HasSuffix(file, "_test.go") {
				changes = append(changes, goLanguage.changes(file, source, seed, func(int) bool { return true })...)
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.File, b.File) })
	return changes, nil
}

func (g *goLibrary) plant(ctx context.Context, fault *Fault) (bool, error) {
	name := path.Dir(fault.File)
	files, err := g.files(name)
	files[fault.File] = fault.applyTo(files[fault.File])
	files["go.mod"] = "module copied\n\ngo 1.26\n"
	for file, source := range files {
		source = strings.ReplaceAll(source, `"`+name+`"`+"\n", `"copied/`+name+`"`+"\n") // tests import their own package
		err = errors.Join(err, writeFile(filepath.Join(fault.Dir, file), source))
	}
	if err != nil {
		return false, err
	}
	if ok, err := compiles(ctx, fault.Dir, "go", "test", "-c", "-vet=off", "-gcflags=./...=-N -l", "-o", "tests", "./"+name); !ok {
		return false, err
	}
	return findFailedTest(ctx, fault)
}

var (
	testResult  = regexp.MustCompile(`(?m)^--- (PASS|FAIL): (Test\w*)`)
	testMessage = regexp.MustCompile(`(?m)^( +)\w+\.go:\d+: (\S.*)\n( *)`)
)

func testCommand(pattern string, flags ...string) []string {
	return append([]string{"./tests", "-test.short", "-test.run", "^" + pattern + "$"}, flags...)
}

// runTests returns the matches of testResult.
func runTests(ctx context.Context, dir string) (results [][]string, status int, err error) {
	printed, status, err := runFaulty(ctx, dir, testCommand("Test.*", "-test.v", "-test.timeout=1m")...)
	return testResult.FindAllStringSubmatch(printed, -1), status, err
}

func (g *goLibrary) AllPassing(ctx context.Context, fault Fault) ([]string, error) {
	results, _, err := runTests(ctx, fault.Dir)
	var names []string
	for _, result := range results {
		if result[1] == "PASS" {
			names = append(names, result[2])
		}
	}
	return testCommand("(" + strings.Join(names, "|") + ")"), err
}

func findFailedTest(ctx context.Context, fault *Fault) (bool, error) {
	const failed = 1 // a panic exits with 2
	results, status, err := runTests(ctx, fault.Dir)
	failing := slices.IndexFunc(results, func(result []string) bool { return result[1] == "FAIL" })
	passing := nearest(len(results), failing, func(i int) bool { return results[i][1] == "PASS" })
	if err != nil || status != failed || failing < 0 || passing < 0 {
		return false, err
	}
	fault.Failing, fault.Passing = testCommand(results[failing][2]), testCommand(results[passing][2])
	var texts [2]string // twice, because some tests draw random input
	for i := range texts {
		printed, status, err := runFaulty(ctx, fault.Dir, fault.Failing...)
		if err != nil || status != failed {
			return false, err
		}
		// The first line of a longer message is only its heading.
		if message := testMessage.FindStringSubmatch(printed); message != nil && len(message[3]) <= len(message[1]) {
			texts[i] = message[2]
		}
	}
	fault.Text = texts[0]
	return fault.Text != "" && fault.Text == texts[1] && len(fault.Text) <= maxText && typable(fault.Text), nil
}
