package diagnose

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
)

// This file settles from the source what the output of a test program leaves open.

// maxChecked is how many test programs of one trace are replayed for that.
const maxChecked = 4

var (
	onlyLogs      = regexp.MustCompile(`\.Logf?\(`)
	declaresATest = regexp.MustCompile(`\b(\w*TEST_CASE\w*|SCENARIO\w*)\s*\(`)
	mayFail       = regexp.MustCompile(`\[!(may|should)fail\]`)
)

// checkAgainstSource drops what a Go test only logged, and the Catch2 tests that are allowed to fail.
func checkAgainstSource(ctx context.Context, s *analysis.Desk, in failure, v verdict.Verdict) (verdict.Verdict, error) {
	v.Tests = slices.Clone(v.Tests)
	var checked []int
	for _, f := range slices.Clone(v.Tests) {
		if (len(f.Test.Remarks) < 2 && f.Test.DeclaredAt == 0) || slices.Contains(checked, f.Process) || len(checked) == maxChecked {
			continue
		}
		in.Failure, checked = f, append(checked, f.Process)
		if err := s.Drive(ctx, in.target(), func(r *analysis.Probe) error {
			v.Tests = checkTests(r, v.Tests, f.Process)
			return nil
		}); err != nil {
			return v, err
		}
	}
	if v.Kind == verdict.FailedTest && len(v.Tests) > 0 {
		v.Failure = v.Tests[0]
	}
	return v, nil
}

func checkTests(r *analysis.Probe, tests []verdict.Failure, process int) (kept []verdict.Failure) {
	files := map[string]*source.File{}
	fileOf := func(name string) *source.File {
		if files[name] == nil {
			files[name] = &source.File{}
			if file, err := r.Sources.Find(placeOf(r, verdict.Remark{File: name, Line: 1})); err == nil {
				files[name] = file
			}
		}
		return files[name]
	}
	for _, f := range tests {
		test := *f.Test
		if f.Process == process && test.DeclaredAt > 0 && allowedToFail(fileOf(test.File), test.DeclaredAt) {
			continue
		}
		if f.Process == process && len(test.Remarks) > 1 {
			test.Remark = verdict.LikeliestFailure(slices.DeleteFunc(slices.Clone(test.Remarks), func(entry verdict.Remark) bool {
				return onlyLogs.MatchString(fileOf(entry.File).Line(entry.Line))
			}))
		}
		f.Test = &test
		kept = append(kept, f)
	}
	return kept
}

func allowedToFail(file *source.File, line int) bool {
	for line = min(line, len(file.Lines)); line > 0; line-- {
		if declaresATest.MatchString(file.Line(line)) {
			declaration, _, _ := strings.Cut(codeAt(file, line), "{")
			return mayFail.MatchString(declaration)
		}
	}
	return false
}

// codeAt returns the text from a line on, as far as one statement may reach.
func codeAt(file *source.File, line int) string {
	const reach = 12
	var lines []string
	for _, l := range file.Around(line, 0, reach) {
		lines = append(lines, l.Content)
	}
	return strings.Join(lines, "\n")
}

// placeOf gives a reported line the full name of its file, or no file if the debug info has none like it.
func placeOf(r *analysis.Probe, remark verdict.Remark) view.Place {
	if remark.File == "" {
		return view.Place{}
	}
	found, _ := r.Resolve(r.Ctx, fmt.Sprintf("%s:%d", remark.File, remark.Line)) // an error says only that
	return view.Place{File: view.Text(found.File), Line: view.Number(found.Line)}
}
