package runners

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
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

// CTestResults are those of one command, in the order in which the tests ended.
type CTestResults []CTestResult

var (
	ctestProject = regexp.MustCompile(`(?m)^Test project (.+?)\r?$`)
	ctestHeading = regexp.MustCompile(`^\d+/\d+ Test: (.*)`)
)

// ReadCTest reads the logs of the folders that ctest's output names. There are none after `ctest -Q`.
func ReadCTest(output string, open func(path string) (*os.File, error)) (results CTestResults) {
	for _, project := range ctestProject.FindAllStringSubmatch(output, -1) {
		lines := func(name string, each func(line string)) {
			if file, err := open(filepath.Join(project[1], "Testing/Temporary", name)); err == nil {
				defer file.Close()
				eachLine(file, each)
			}
		}
		var failed []string
		lines("LastTestsFailed.log", func(line string) {
			_, name, _ := strings.Cut(line, ":")
			failed = append(failed, name)
		})
		var before [2]string
		lines("LastTest.log", func(line string) {
			name := ctestHeading.FindStringSubmatch(before[0])
			command, isCommand := strings.CutPrefix(before[1], "Command: ")
			if dir, isDir := strings.CutPrefix(line, "Directory: "); name != nil && isCommand && isDir {
				results = append(results, CTestResult{name[1], slices.Contains(failed, name[1]), command, dir})
			}
			before = [2]string{before[1], line}
		})
	}
	return results
}

// eachLine cuts long lines short, since the log holds the tests' output too.
func eachLine(file io.Reader, each func(line string)) {
	const maxLog, maxLine = 1 << 30, 256 << 10
	in := bufio.NewReaderSize(io.LimitReader(file, maxLog), maxLine)
	for line, _, err := in.ReadLine(); err == nil; line, _, err = in.ReadLine() {
		each(string(line))
	}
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
