package verdict

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

var (
	pytestBanner  = regexp.MustCompile(`^=+ (test session starts|FAILURES|ERRORS|short test summary info) =+$|^(=+ )?\d+ (passed|failed)\b.* in [\d.]+s`)
	pytestSection = regexp.MustCompile(`^_+ (?:ERROR (?:at \w+ of|collecting) )?([^_\s].*?|_+[^_\s].*?) _+$`)
	pytestPlace   = regexp.MustCompile(`^(\S.*?\.py):(\d+):( in \S+| [\w.]+| ?)$`)
	pytestSummary = regexp.MustCompile(`^(?:FAILED|ERROR) ([^\[]+?\.py(?:::[^\[\s]+(?:\[.*?\])?)?)(?: - (.*))?$`)
	pythonFrame   = regexp.MustCompile(`^  File "(.*)", line (\d+) in (.*)$`)
	pythonAssert  = regexp.MustCompile(`^(?:AssertionError: )?assert (.*)`)
)

// pytest reads pytest's report, and the stack that faulthandler prints on a crash.
type pytest struct {
	roll
	sections map[string]*pytestFailure
	open     *pytestFailure
	frame    []string // the latest of a crashed thread's, which come innermost first
	crashing bool
	crashed  *Test
}

// pytestFailure is the traceback of one test.
type pytestFailure struct {
	Remark
	detail []string
}

func (p *pytest) hear(line Line) {
	text := line.Text
	if text == "" {
		return
	}
	if strings.HasPrefix(text, "Current thread 0x") || p.crashing {
		p.hearCrash(text)
	} else if (text[0] == '=' || strings.Contains(text, "ed in ")) && pytestBanner.MatchString(text) {
		p.seen, p.open = true, nil
	} else if p.seen {
		p.hearReport(line)
	}
}

func (p *pytest) hearCrash(text string) {
	frame := pythonFrame.FindStringSubmatch(text)
	p.crashing = frame != nil || strings.HasPrefix(text, "Current thread 0x") || text == "  Garbage-collecting"
	if frame != nil && p.frame != nil && (frame[3] == "pytest_pyfunc_call" || frame[3] == "_callTestMethod") {
		p.seen, p.crashed = true, &Test{Name: path.Base(p.frame[1]) + "::" + p.frame[3], Framework: Pytest}
	}
	p.frame = frame
}

func (p *pytest) hearReport(line Line) {
	text := line.Text
	if section := match(pytestSection, "_ ", text); section != nil && len(p.sections) < maxTests {
		if p.open = (&pytestFailure{}); p.sections == nil {
			p.sections = map[string]*pytestFailure{}
		}
		p.sections[section[1]] = p.open
	} else if summary := match(pytestSummary, ".py", text); summary != nil && p.open == nil {
		p.add(p.describe(summary[1], summary[2], line))
	} else if p.open == nil {
		return
	} else if strings.HasPrefix(text, "---") { // what the test printed follows
		p.open = nil
	} else if rest, ok := strings.CutPrefix(text, "E "); ok {
		p.open.detail = addDetail(p.open.detail, strings.TrimSpace(rest))
	} else if at := match(pytestPlace, ".py:", text); at != nil && (p.open.File == "" || !isPythonLibrary(at[1])) {
		p.open.Remark = remarkAt(at[1], at[2])
	}
}

func isPythonLibrary(file string) bool {
	return strings.Contains(file, "-packages/") || strings.Contains(file, "/lib/python3")
}

// describe finds the traceback of a test, whose heading has only the end of its name.
func (p *pytest) describe(name, brief string, line Line) *Test {
	test := &Test{Name: name, Framework: Pytest, Remark: Remark{Message: oneLine([]string{brief})}, At: line.Done}
	_, heading, _ := strings.Cut(name, "::")
	function, parameters, _ := strings.Cut(cmp.Or(heading, name), "[")
	failure := p.sections[strings.TrimSuffix(strings.ReplaceAll(function, "::", ".")+"["+parameters, "[")]
	if failure == nil || len(failure.detail) == 0 {
		return test
	}
	test.Remark = failure.Remark
	test.Message = oneLine(failure.detail)
	if asserted := pythonAssert.FindStringSubmatch(failure.detail[0]); asserted != nil {
		if left, relation, right, ok := splitComparison(asserted[1]); ok {
			test.Compared = &Comparison{Left: Operand{Value: left}, Right: Operand{Value: right}, Relation: relation}
		}
	}
	return test
}

func (p *pytest) running() *Test  { return p.crashed }
func (p *pytest) failed() []*Test { return p.tests }
