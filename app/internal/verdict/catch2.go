package verdict

import (
	"regexp"
	"strconv"
	"strings"
)

// catchRule is the start of the lines that Catch2 draws across the console.
const catchRule = 40

var (
	catchBanner  = regexp.MustCompile(` is a Catch2? v[\d.]+\S* host application\.$|^All tests passed \(\d+ assertion|^test cases: +\d+ \|`)
	catchPlace   = regexp.MustCompile(`^.+:(\d+)$`)
	catchFailure = regexp.MustCompile(`^(.+?):(\d+): FAILED:$`)
	catchCheck   = regexp.MustCompile(`^([A-Z_]+)\( (.*) \)$`)
)

// catch2 reads the console reporter of Catch2, versions 2 and 3, which flushes as each failure happens.
type catch2 struct {
	roll
	// A test's heading is a rule, its name and sections, a rule, its place and a row of dots.
	previous, block []string // the lines before and after the last rule
	name            string
	declaredAt      int
	test            *Test // whose message is being read
	detail          []string
	crashed         *Test
	excuses         bool // some test failed as expected
}

func (c *catch2) hear(line Line) {
	text := line.Text
	if len(text) > 0 && (text[0] == 'A' || text[0] == 't' || strings.HasSuffix(text, "application.")) && catchBanner.MatchString(text) {
		c.seen, c.excuses = true, c.excuses || strings.Contains(text, "failed as expected")
	}
	switch {
	case !c.seen:
	case isRule(text, "-"):
		c.finish()
		c.previous, c.block = c.block, nil
	case isRule(text, ".") && len(c.previous) > 0 && len(c.block) == 1 && catchPlace.MatchString(c.block[0]):
		c.name = catchName(c.previous)
		c.declaredAt, _ = strconv.Atoi(catchPlace.FindStringSubmatch(c.block[0])[1])
	default:
		c.block = addDetail(c.block, text)
		c.hearFailure(line)
	}
}

func isRule(text, of string) bool { return len(text) >= catchRule && strings.Trim(text, of) == "" }

// catchName joins the lines of a test's name, and leaves out its sections. After a colon, the rest is indented to match.
func catchName(header []string) string {
	indent := 0
	if at := strings.Index(header[0], ": "); at >= 0 {
		indent = at + 2
	}
	name := header[:1]
	for len(name) < len(header) && indentOf(header[len(name)]) == indent {
		name = header[:len(name)+1]
	}
	return oneLine(name)
}

func (c *catch2) hearFailure(line Line) {
	if found := match(catchFailure, ": FAILED:", line.Text); found != nil {
		c.finish()
		remark := remarkAt(found[1], found[2])
		c.test = &Test{Name: c.name, Framework: Catch2, Remark: remark, At: line.Done, Earlier: c.count(remark), DeclaredAt: c.declaredAt}
	} else if line.Text == "" {
		c.finish()
	} else if c.test != nil {
		c.detail, c.test.At = addDetail(c.detail, line.Text), line.Done
	}
}

func (c *catch2) finish() {
	test, detail := c.test, c.detail
	if c.test, c.detail = nil, nil; test == nil {
		return
	}
	switch test.Message = oneLine(detail); {
	case strings.Contains(test.Message, "due to a fatal error condition"):
		c.crashed = test
		return
	case strings.Contains(test.Message, "due to unexpected exception"):
		test.Manner = Threw
	default:
		test.Compared = catchComparison(detail)
	}
	c.add(test)
}

func catchComparison(detail []string) *Comparison {
	written, rest, expanded := strings.Cut(strings.Join(detail, "\n"), "\nwith expansion:\n")
	values, _, _ := strings.Cut(rest, "\nwith message")
	check := catchCheck.FindStringSubmatch(oneLine([]string{written}))
	if values = oneLine([]string{values}); check == nil || !expanded || strings.Contains(check[1], "THROW") {
		return nil
	}
	if strings.HasSuffix(check[1], "_THAT") {
		at := outside(values, func(at int) bool { return values[at] != ' ' })
		return &Comparison{Left: Operand{arguments(check[2])[0], values[:at]}, Right: Operand{Value: strings.TrimSpace(values[at:])}}
	}
	left, relation, right, binary := splitComparison(values)
	switch negated := strings.HasSuffix(check[1], "_FALSE"); {
	case negated:
		return &Comparison{Left: Operand{check[2], "true"}, Right: Operand{Value: "false"}}
	case !binary:
		return &Comparison{Left: Operand{check[2], values}, Right: Operand{Value: "true"}}
	}
	leftText, _, rightText, _ := splitComparison(tightOperator.ReplaceAllString(check[2], "$1 $2 $3"))
	return &Comparison{Left: Operand{leftText, left}, Right: Operand{rightText, right}, Relation: relation}
}

var tightOperator = regexp.MustCompile(`(\S)([=!<>]=)(\S)`)

func (c *catch2) running() *Test {
	if c.test != nil && strings.Contains(oneLine(c.detail), "due to a fatal error condition") {
		return c.test
	}
	return c.crashed
}

func (c *catch2) failed() []*Test {
	c.finish()
	for _, test := range c.tests {
		if !c.excuses {
			test.DeclaredAt = 0
		}
	}
	return c.tests
}
