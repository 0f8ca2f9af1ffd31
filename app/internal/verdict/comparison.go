package verdict

import (
	"regexp"
	"strings"
)

// Comparison is the two sides of a check that failed.
type Comparison struct {
	Left, Right Operand // Left is the actual one, unless their texts say otherwise
	Relation    string  // the operator that should have held between them; empty for equality
}

// Operand is one side of a comparison.
type Operand struct {
	Text  string // its expression, if known
	Value string // as the framework printed it
}

var mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}

// Swapped reports whether Right is the actual value. Frameworks take either order, and people use both.
func (c Comparison) Swapped() bool {
	return c.Left.Text != "" && c.Right.Text != "" && Weight(c.Right.Text) > Weight(c.Left.Text)
}

// Sides returns the operand under test, and the one that it was held against.
func (c Comparison) Sides() (actual, expected Operand) {
	if c.Swapped() {
		return c.Right, c.Left
	}
	return c.Left, c.Right
}

// Expectation says what the actual value should have been, such as "9000" or "< 10".
func (c Comparison) Expectation() string {
	_, expected := c.Sides()
	relation := c.Relation
	if c.Swapped() {
		relation = mirrored[relation]
	}
	return strings.TrimSpace(relation + " " + expected.Value)
}

var (
	quoted  = regexp.MustCompile(`\w*"(\\.|[^"\\])*"|'(\\.|[^'\\])'|` + "`[^`]*`")
	numbers = regexp.MustCompile(`\b\d[\w.']*`)
	// What may surround a literal and leave it one.
	wrappers = regexp.MustCompile(`\b(true|false|nil|nullptr|NULL|None|Some|Ok|Err|vec|std|string|string_view|String|from|to_string|to_owned|into|` +
		`Catch|Approx|static_cast|size_t|u?int\d*(_t)?|unsigned|long|float\d*|double|byte|as|[uif](8|16|32|64|size))\b`)
	word        = regexp.MustCompile(`[A-Za-z_]`)
	constant    = regexp.MustCompile(`^[&*]?([\w:]+::[A-Z]\w*|[A-Z][A-Z0-9_]+|k[A-Z]\w*)$|^[&(]?[\w:.<>\[\] ,]+\{[^()]*\}\)?$|^[\w:]+::[A-Z]\w*\([^A-Za-z_]+\)$`)
	namedWanted = regexp.MustCompile(`(?i)expect|want|golden|\bexp\b`)
	namedActual = regexp.MustCompile(`(?i)actual|\bgot|result`)
)

// Weight says how likely an expression is to be the one under test.
func Weight(text string) int {
	bare := numbers.ReplaceAllString(quoted.ReplaceAllString(strings.TrimSpace(text), "0"), "0")
	switch {
	case !word.MatchString(wrappers.ReplaceAllString(bare, "")):
		return -3
	case namedWanted.MatchString(bare):
		return -2
	case constant.MatchString(bare):
		return -1
	case namedActual.MatchString(bare):
		return 2
	case strings.Contains(bare, "("):
		return 1
	}
	return 0
}

var callee = regexp.MustCompile(`(\w+)(<[^()]*>)?$`)

// OutermostCall returns the name of the function whose result an expression is, or "".
func OutermostCall(text string) string {
	last := -1
	end := outside(text, func(at int) bool {
		last = at
		return !strings.ContainsRune(" !=+*/%&|^?~", rune(text[at]))
	})
	if end < len(text) || !strings.HasSuffix(text, ")") {
		return ""
	}
	if open := strings.IndexByte(text[last+1:], '('); open >= 0 {
		if name := callee.FindStringSubmatch(text[:last+1+open]); name != nil {
			return name[1]
		}
	}
	return ""
}

// Statement returns the code up to the end of the line on which its first line's brackets have closed.
func Statement(code string) string {
	return code[:outside(code, func(at int) bool { return code[at] != '\n' })]
}

// outside calls visit at each byte of code that is in no string or bracket, until it returns false or a bracket closes that never opened.
// It returns where it stopped.
func outside(code string, visit func(at int) bool) int {
	masked := quoted.ReplaceAllStringFunc(code, func(literal string) string { return strings.Repeat("0", len(literal)) })
	depth := 0
	for at, c := range []byte(masked) {
		switch {
		case strings.IndexByte("([{", c) >= 0:
			depth++
		case strings.IndexByte(")]}", c) >= 0:
			if depth--; depth < 0 {
				return at
			}
		case depth == 0 && c != '0' && !visit(at):
			return at
		}
	}
	return len(code)
}

var operator = regexp.MustCompile(`^\s(==|!=|<=|>=|<|>)\s`)

// splitComparison splits text such as `f(a == b) < 3` at its outermost comparison.
func splitComparison(text string) (left, relation, right string, ok bool) {
	at := outside(text, func(at int) bool { return !operator.MatchString(text[at:]) })
	found := operator.FindStringSubmatch(text[at:])
	if found == nil {
		return "", "", "", false
	}
	return strings.TrimSpace(text[:at]), strings.TrimPrefix(found[1], "=="), strings.TrimSpace(text[at+len(found[0]):]), true
}

// arguments splits the text after a call's opening bracket.
func arguments(code string) (args []string) {
	start := 0
	end := outside(code, func(at int) bool {
		if code[at] == ',' {
			args, start = append(args, strings.TrimSpace(code[start:at])), at+1
		}
		return true
	})
	return append(args, strings.TrimSpace(code[start:end]))
}

var (
	rustAssertion    = regexp.MustCompile(`assert_(?:eq|ne)!\s*\(`)
	testifyAssertion = regexp.MustCompile(`\b(?:(?:Not)?Equal(?:Values)?|Exactly)f?\((?:\s*(?:t|b|tb|\w+\.T\(\))\s*,)?`)
)

// WithSource adds the operands' expressions, where the framework does not print them. The code starts at the line of the check.
func (c Comparison) WithSource(framework Framework, code string) Comparison {
	firstLine, _, _ := strings.Cut(code, "\n")
	operandsOf := func(call *regexp.Regexp) (first, second string) {
		if span := call.FindStringIndex(code); span != nil && span[0] < len(firstLine) {
			if args := arguments(code[span[1]:]); len(args) >= 2 {
				return oneLine(args[:1]), oneLine(args[1:2])
			}
		}
		return "", ""
	}
	switch framework {
	case Libtest:
		c.Left.Text, c.Right.Text = operandsOf(rustAssertion)
	case GoTesting:
		c.Right.Text, c.Left.Text = operandsOf(testifyAssertion)
	case Pytest:
		if asserted := pythonAssert.FindStringSubmatch(strings.TrimSpace(firstLine)); asserted != nil {
			c.Left.Text, _, c.Right.Text, _ = splitComparison(arguments(asserted[1])[0])
		}
	}
	return c
}
