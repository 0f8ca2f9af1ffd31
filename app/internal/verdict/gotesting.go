package verdict

import (
	"regexp"
	"slices"
	"strings"
)

// goIndent is how much further Go indents a subtest, a test's log, and the later lines of an entry in it.
const goIndent = 4

var (
	goResult = regexp.MustCompile(`( *)--- (FAIL|PASS|SKIP): (\S+) \(-?[\d.]+s\)$`)
	goSwitch = regexp.MustCompile(`=== (RUN|PAUSE|CONT|NAME) +(\S*)$`)
	goRemark = regexp.MustCompile(`^((?:    )+)(\S.*?\.go):(\d+):(?: (.*))?$`)
	// goComplains matches a message that reads as a failure.
	goComplains = regexp.MustCompile(`(?i)\b(want(ed)?|(un)?expect(ed)?|got|error|fail(ed|ure)?|mismatch|should|wrong|invalid)\b|!=`)
)

// goTesting reads package testing. Without -v, that prints a test's log only when the test has ended.
type goTesting struct {
	roll
	logs     map[string][]*logged
	path     []string // the tests whose results enclose the next line
	current  string   // with -v, the test that is logging
	parallel bool
	open     *logged
	last     *Test // the latest to be reported as failed
	panicked *Test
}

// logged is one entry in a test's log.
type logged struct {
	Remark
	indent int
	detail []string
}

func (g *goTesting) hear(line Line) {
	text := line.Text
	if result := match(goResult, "--- ", text); result != nil {
		g.hearResult(len(result[1])/goIndent, result[2], result[3], line)
	} else if change := match(goSwitch, "=== ", text); change != nil {
		g.seen, g.open, g.path, g.current, g.parallel = true, nil, nil, change[2], g.parallel || change[1] == "PAUSE"
	} else if g.open != nil && indentOf(text) >= g.open.indent+goIndent {
		g.open.detail = addDetail(g.open.detail, text)
	} else if remark := match(goRemark, ".go:", text); remark != nil {
		g.hearRemark(&logged{Remark: remarkAt(remark[2], remark[3]), indent: len(remark[1]), detail: remark[4:]})
	} else if g.open = nil; text == "PASS" || text == "FAIL" {
		g.seen, g.current = g.seen || text == "PASS", ""
	} else if strings.HasPrefix(text, "testing.tRunner.func1") && g.panicked == nil {
		g.panicked = g.last // which it reported just before it let the panic go on
	}
}

func (g *goTesting) hearResult(depth int, result, name string, line Line) {
	g.seen, g.open, g.current, g.path = true, nil, "", append(g.path[:min(depth, len(g.path))], name)
	if result != "FAIL" {
		if g.byName[name] == nil {
			delete(g.logs, name)
		}
		return
	}
	g.last = &Test{Name: name, Framework: GoTesting, At: line.Done}
	g.add(g.last)
}

func (g *goTesting) hearRemark(entry *logged) {
	const maxEntries = 100
	name := g.current
	if depth := entry.indent / goIndent; depth <= len(g.path) {
		name = g.path[depth-1]
	}
	if g.logs == nil {
		g.logs = map[string][]*logged{}
	}
	log := g.logs[name]
	if g.open = entry; name == "" || (log == nil && len(g.logs) > 100*maxTests) {
		return
	}
	// Of a long log, the start and the end are kept, and what reads as a failure.
	if last := len(log) - 1; last >= maxEntries && (last >= 2*maxEntries || !goComplains.MatchString(oneLine(log[last].detail))) {
		log = log[:last]
	}
	g.logs[name] = append(log, entry)
}

func (g *goTesting) running() *Test {
	if g.panicked != nil || g.current == "" || g.parallel {
		return g.panicked
	}
	name, _, _ := strings.Cut(g.current, "/") // its last subtest may have ended: that is not said until it has
	return &Test{Name: name, Framework: GoTesting}
}

// failed leaves out a test that failed because a subtest did.
func (g *goTesting) failed() []*Test {
	parents := map[string]bool{}
	for _, test := range g.tests {
		for at, c := range test.Name {
			if c == '/' {
				parents[test.Name[:at]] = true
			}
		}
	}
	tests := slices.DeleteFunc(g.tests, func(test *Test) bool { return parents[test.Name] })
	for _, test := range tests {
		for _, entry := range g.logs[test.Name] {
			entry.Message, entry.Compared = goMessage(entry.detail)
			test.Remarks = append(test.Remarks, entry.Remark)
		}
		test.Remark = LikeliestFailure(test.Remarks)
	}
	return tests
}

// LikeliestFailure picks, from a Go test's log, the first entry that reads as a failure, or else the last.
func LikeliestFailure(log []Remark) Remark {
	for i, entry := range log {
		if i == len(log)-1 || entry.Compared != nil || goComplains.MatchString(entry.Message) {
			return entry
		}
	}
	return Remark{}
}

const (
	goGot    = `\b(?:got|actual(?:ly)?|have|was|found|received)\b ?[:=]? ?`
	goWanted = `\b(?:want(?:ed|s)?|expect(?:ed|ing|s)?)\b ?[:=]? ?`
	goJoint  = `[,;.]? (?:but |and )?\(?`
)

var (
	testifyNoise = regexp.MustCompile(`^Error Trace:.*? Error: | Diff: --- Expected.*| Test: \S+`)
	wantedFirst  = regexp.MustCompile(`(?i)` + goWanted + `(?:.*? to (?:be|equal) )?(.+?)` + goJoint + goGot + `(.+?)(?: instead| Messages: .*)?$`)
	actualFirst  = regexp.MustCompile(`(?i)^.*(?:` + goGot + `| = |\breturned:? )(.+?)` + goJoint + goWanted + `(.+)$`)
)

// goMessage reads the values in the usual ways of wording a failure.
func goMessage(detail []string) (string, *Comparison) {
	message := testifyNoise.ReplaceAllString(strings.Join(strings.Fields(strings.Join(detail, " ")), " "), "")
	var compared *Comparison
	if m := actualFirst.FindStringSubmatch(message); m != nil {
		compared = &Comparison{Left: Operand{Value: m[1]}, Right: Operand{Value: m[2]}}
	} else if m := wantedFirst.FindStringSubmatch(message); m != nil {
		compared = &Comparison{Left: Operand{Value: m[2]}, Right: Operand{Value: m[1]}}
	}
	return oneLine([]string{message}), compared
}
