package verdict

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	gtestBanner  = regexp.MustCompile(`\[==========\] (?:Running \d+ tests? from|\d+ tests? from .* ran)`)
	gtestBegins  = regexp.MustCompile(`\[ RUN      \] (\S+)$`)
	gtestEnds    = regexp.MustCompile(`\[(       OK |  SKIPPED |  FAILED  )\] ([^\s,]+\.[^\s,]+)(?:, where .*?)?(?: \(\d+ ms\))?$`)
	gtestFailure = regexp.MustCompile(`^(?:(.+?):(\d+)|.*unknown file): Failure$`)
)

// googleTest reads GoogleTest's console output, which it flushes as each failure happens.
type googleTest struct {
	roll
	current *Test    // the test that is running
	first   *Test    // the first failure that no test has claimed yet
	detail  []string // the lines of its message
	open    bool     // more of them may follow
}

func (g *googleTest) hear(line Line) {
	if !strings.Contains(line.Text, "] ") {
		g.hearFailure(line)
	} else if name := match(gtestBegins, "[ RUN ", line.Text); name != nil {
		g.claimStray()
		g.seen, g.current = true, &Test{Name: name[1], Framework: GoogleTest, began: line.At.Event}
	} else if end := match(gtestEnds, " ] ", line.Text); end != nil {
		if end[1] == "  FAILED  " {
			g.claim(end[2], line)
		}
		g.current, g.first, g.open = nil, nil, false
	} else if strings.Contains(line.Text, "[==========]") || strings.Contains(line.Text, "[----------]") {
		g.seen = g.seen || gtestBanner.MatchString(line.Text)
		g.claimStray()
	} else {
		g.hearFailure(line)
	}
}

func (g *googleTest) hearFailure(line Line) {
	found := match(gtestFailure, ": Failure", line.Text)
	if found == nil {
		if g.open {
			g.detail = addDetail(g.detail, line.Text)
		}
		return
	}
	remark := remarkAt(found[1], found[2])
	earlier := g.count(remark)
	if g.open = g.first == nil; g.open {
		g.first, g.detail = &Test{Framework: GoogleTest, Remark: remark, At: line.Done, Earlier: earlier}, nil
	}
}

// claim gives the waiting failure to a test. With --gtest_brief, this is the first time that it is named.
func (g *googleTest) claim(name string, end Line) {
	test := cmp.Or(g.first, &Test{Framework: GoogleTest, At: end.Done})
	test.Name, test.ended = name, end.At.Event
	if g.current != nil {
		test.began = g.current.began
	}
	if g.first != nil {
		test.Message, test.Compared = oneLine(g.detail), gtestComparison(g.detail)
	}
	if test.File == "" && strings.Contains(test.Message, "C++ exception") {
		test.Manner = Threw
	}
	g.add(test)
	g.first, g.open = nil, false
}

// claimStray lists a failure in the set-up or tear-down of a suite or an environment.
func (g *googleTest) claimStray() {
	if g.first != nil && g.seen && g.current == nil {
		g.claim("(set-up or tear-down)", Line{})
	}
}

func (g *googleTest) running() *Test { return g.current }

func (g *googleTest) failed() []*Test {
	g.claimStray()
	return g.tests
}

var (
	gtestEqual    = regexp.MustCompile(`^Expected equality of these values:\n  (.*)(?:\n    Which is: (.*))?\n  (.*)(?:\n    Which is: (.*))?`)
	gtestRelation = regexp.MustCompile(`^Expected: \((.*)\) (!=|<=|>=|<|>) \((.*)\)(?: \(ignoring case\))?, actual: (.*) vs (.*)`)
	gtestNear     = regexp.MustCompile(`^The difference between .*\n(.*) evaluates to (.*),\n(.*) evaluates to (.*?)(?:, and|\.)\n`)
	gtestTruth    = regexp.MustCompile(`^Value of: (.*)\n  Actual: (.*)\nExpected: (.*)`)
	gtestMatcher  = regexp.MustCompile(`^Value of: (.*)\nExpected: (.*)\n  Actual: (.*?)(?: \(of type .*|, whose .*|, which .*)?(?:\n|$)`)
	gmockArgument = regexp.MustCompile(`Expected arg #(\d+): (.*)\n +Actual: (.*)`)
)

func gtestComparison(detail []string) *Comparison {
	text := strings.Join(detail, "\n")
	if m := gtestEqual.FindStringSubmatch(text); m != nil {
		return &Comparison{Left: Operand{m[1], cmp.Or(m[2], m[1])}, Right: Operand{m[3], cmp.Or(m[4], m[3])}}
	} else if m := gtestRelation.FindStringSubmatch(text); m != nil {
		return &Comparison{Left: Operand{m[1], m[4]}, Right: Operand{m[3], m[5]}, Relation: m[2]}
	} else if m := gtestNear.FindStringSubmatch(text); m != nil {
		return &Comparison{Left: Operand{m[1], m[2]}, Right: Operand{m[3], m[4]}}
	} else if m := gtestTruth.FindStringSubmatch(text); m != nil {
		return &Comparison{Left: Operand{m[1], m[2]}, Right: Operand{Value: m[3]}}
	} else if m := gtestMatcher.FindStringSubmatch(text); m != nil {
		return &Comparison{Left: Operand{m[1], m[3]}, Right: Operand{Value: matcherText(m[2])}}
	} else if m := gmockArgument.FindStringSubmatch(text); m != nil {
		return &Comparison{Left: Operand{MockArgument + m[1], m[3]}, Right: Operand{Value: matcherText(m[2])}}
	}
	return nil
}

// MockArgument begins the name that gMock gives each parameter of a mock method.
const MockArgument = "gmock_a"

func matcherText(description string) string {
	return strings.TrimPrefix(strings.TrimPrefix(description, "is equal to "), "is ")
}
