package score

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

var (
	//go:embed workload/query.c
	queryProgram string
	//go:embed workload/setup.sql
	setup string
	//go:embed workload/queries.sql
	queryLines string

	queries = strings.Split(strings.TrimSpace(queryLines), "\n")
)

const (
	amalgamation = "sqlite3.c"
	repeats      = 10
)

// sqlite is SQLite's amalgamation, under a program that prints the result of one query.
type sqlite struct {
	dir, source string
	original    baseline
}

// baseline is what the unchanged program does.
type baseline struct {
	Results []string     // of each query
	Runs    map[int]bool // the lines that any query runs
}

// SQLite returns the amalgamation that the service itself is built with, as a subject that works under cache.
func SQLite(ctx context.Context, cache string) (Subject, error) {
	module, err := output(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/mattn/go-sqlite3")
	if err != nil {
		return nil, err
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(module), "sqlite3-binding.c"))
	if err != nil {
		return nil, err
	}
	s := &sqlite{source: string(source)}
	s.dir = filepath.Join(cache, "sqlite-"+digest("clang", s.source, queryProgram, setup, queryLines))
	s.original, err = cached(filepath.Join(s.dir, "original.json"), func() (baseline, error) { return s.measure(ctx) })
	return s, err
}

func (s *sqlite) Name() string { return "sqlite" }
func (s *sqlite) Dir() string  { return s.dir }

func writeSources(dir, source string) error {
	return errors.Join(writeFile(filepath.Join(dir, amalgamation), source), writeFile(filepath.Join(dir, "query.c"), queryProgram))
}

func buildCommand(compiler ...string) []string {
	return append(compiler, "-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", "-w", "query.c", amalgamation, "-o", "query", "-lm")
}

func queryCommand(i int) []string { return []string{"./query", setup, queries[i]} }

var lineThatRan = regexp.MustCompile(`(?m)^ *\d+\*?: *(\d+):`)

func (s *sqlite) measure(ctx context.Context) (b baseline, err error) {
	dir := filepath.Join(s.dir, "original")
	defer os.RemoveAll(dir)
	if err := writeSources(dir, s.source); err != nil {
		return b, err
	}
	if _, err := output(ctx, dir, buildCommand("gcc", "--coverage")...); err != nil {
		return b, err
	}
	for i := range queries {
		result, err := output(ctx, dir, queryCommand(i)...)
		if err != nil {
			return b, err
		}
		b.Results = append(b.Results, result)
	}
	counts, err := output(ctx, dir, "gcov", "--stdout", "query-sqlite3.gcda")
	b.Runs = map[int]bool{}
	for _, match := range lineThatRan.FindAllStringSubmatch(counts, -1) {
		line, _ := strconv.Atoi(match[1])
		b.Runs[line] = true
	}
	return b, err
}

func (s *sqlite) changes(_ context.Context, seed uint64) ([]Change, error) {
	return cLanguage.changes(amalgamation, s.source, seed, func(line int) bool { return s.original.Runs[line] }), nil
}

// plant tries tcc first. Few changes give a wrong result, and it compiles the amalgamation thirty times as fast as clang.
func (s *sqlite) plant(ctx context.Context, fault *Fault) (bool, error) {
	if err := writeSources(fault.Dir, fault.applyTo(s.source)); err != nil {
		return false, err
	}
	for _, compiler := range [][]string{{"tcc"}, {"clang", "-g", "-O0"}} {
		if ok, err := compiles(ctx, fault.Dir, buildCommand(compiler...)...); !ok {
			return false, err
		}
		if ok, err := s.findWrongResult(ctx, fault); !ok {
			return false, err
		}
	}
	for range repeats { // a value that is left uninitialised may differ from run to run
		if again, _, err := runFaulty(ctx, fault.Dir, fault.Failing...); !strings.Contains(again, fault.Text+"\n") {
			return false, err
		}
	}
	return true, nil
}

func (s *sqlite) findWrongResult(ctx context.Context, fault *Fault) (bool, error) {
	results := make([]string, len(queries))
	for i := range queries {
		printed, status, err := runFaulty(ctx, fault.Dir, queryCommand(i)...)
		if err != nil || status != 0 {
			return false, err
		}
		results[i] = printed
	}
	for i, result := range results {
		text := wrongLine(result, s.original.Results[i])
		passing := nearest(len(queries), i, func(j int) bool { return results[j] == s.original.Results[j] })
		if text != "" && passing >= 0 {
			fault.Text, fault.Failing, fault.Passing = text, queryCommand(i), queryCommand(passing)
			return true, nil
		}
	}
	return false, nil
}

// AllPassing leaves out a query that goes wrong only after the others.
func (s *sqlite) AllPassing(ctx context.Context, fault Fault) ([]string, error) {
	command, right := []string{"./query", setup}, ""
	for i, query := range queries {
		printed, status, err := runFaulty(ctx, fault.Dir, append(command, query)...)
		if err != nil {
			return nil, err
		} else if status == 0 && printed == right+s.original.Results[i] && query != fault.Failing[2] {
			command, right = append(command, query), printed
		}
	}
	return command, nil
}

// wrongLine returns the first line that differs from the right result's, can be typed, and occurs only once.
func wrongLine(result, right string) string {
	rightLines := strings.Split(right, "\n")
	for i, line := range strings.Split(result, "\n") {
		if (i >= len(rightLines) || line != rightLines[i]) && typable(line) && strings.Count(result, line) == 1 {
			return line
		}
	}
	return ""
}
