package runners

import (
	"bufio"
	"io"
	"regexp"
	"slices"
	"strings"
)

// CTestResult is ctest's own account of one test. It may fail a program that exits with 0, or pass one that does not.
type CTestResult struct {
	Name   string
	Failed bool

	command, dir string
}

// CTestResults are those of one run of ctest, in the order in which the tests ended.
type CTestResults []CTestResult

var (
	ctestHeading = regexp.MustCompile(`^\d+/\d+ Test: (.*)`)
	ctestOutcome = regexp.MustCompile(`^Test (Pass|Fail)(ed\.| Reason:)$`)
)

// ReadCTest reads a Request's CTestLog.
func ReadCTest(log io.Reader) (results CTestResults) {
	const maxLog, maxLine = 1 << 30, 256 << 10 // it holds the tests' output too
	var open CTestResult
	var before [2]string
	in := bufio.NewReaderSize(io.LimitReader(log, maxLog), maxLine)
	for raw, _, err := in.ReadLine(); err == nil; raw, _, err = in.ReadLine() {
		line := string(raw)
		command, isCommand := strings.CutPrefix(before[1], "Command: ")
		dir, isDir := strings.CutPrefix(line, "Directory: ")
		if isCommand && isDir && ctestHeading.MatchString(before[0]) {
			open = CTestResult{Name: ctestHeading.FindStringSubmatch(before[0])[1], command: command, dir: dir}
		} else if strings.HasPrefix(before[0], "Test time =") && open.Name != "" && ctestOutcome.MatchString(line) {
			open.Failed = strings.HasPrefix(line, "Test Fail")
			results, open = append(results, open), CTestResult{}
		}
		before = [2]string{before[1], line}
	}
	return results
}

// Take returns and removes the result of the test that ran a command. Two tests may run the same one.
func (r *CTestResults) Take(argv []string, dir string) (CTestResult, bool) {
	command := `"` + strings.Join(argv, `" "`) + `"`
	at := slices.IndexFunc(*r, func(result CTestResult) bool { return result.runs(command) && result.dir == dir })
	if at < 0 { // the folder may have another name, through a link
		at = slices.IndexFunc(*r, func(result CTestResult) bool { return result.runs(command) })
	}
	if at < 0 {
		return CTestResult{}, false
	}
	result := (*r)[at]
	*r = slices.Delete(*r, at, at+1)
	return result, true
}

// runs allows for ctest putting a backslash before each space in the program's path.
func (r CTestResult) runs(command string) bool {
	return strings.ReplaceAll(r.command, `\ `, " ") == strings.ReplaceAll(command, `\ `, " ")
}
