package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/view"
)

var (
	asserted = regexp.MustCompile("Assertion (?:`|failed: )(.*)(?:' failed| \\(.*: .*: \\d+\\))") // glibc's and musl's
	givesUp  = regexp.MustCompile(`\b(throw|abort|terminate|panic|unreachable|assert ?\(((0|false) ?(\)|&&|,)|!"))`)
)

// suggestOperands asks about the values that made the program give up.
func (e *examiner) suggestOperands(mentions []analysis.Mention) (err error) {
	if assertion := asserted.FindStringSubmatch(e.failure.Report.Message); assertion != nil {
		if mentions, err = e.falseClause(assertion[1]); err != nil {
			return err
		}
	}
	calls := operandCalls(mentions)
	index := verdict.BadIndex(e.message())
	if named := operandCalls(slices.DeleteFunc(slices.Clone(mentions), func(m analysis.Mention) bool { return m.Value.Value != index })); len(named) > 0 {
		calls = slices.Insert(slices.DeleteFunc(calls, func(call view.Call) bool { return call == named[0] }), 0, named[0])
	}
	if e.Kind == "exit" || givesUp.MatchString(e.Source) {
		if found, err := e.suggestCondition(map[bool][]view.Call{true: calls}[e.Kind == "exit"]); found || err != nil {
			return err
		}
	}
	if len(calls) > 0 && e.Kind != "exit" {
		e.Next, e.Alternatives = calls[0], calls[1:]
	}
	return nil
}

// falseClause returns what the first false clause of an assertion mentions, or else what all of it does.
func (e *examiner) falseClause(assertion string) ([]analysis.Mention, error) {
	clauses := strings.Split(assertion, "&&")
	values, err := e.EvaluateEach(e.Ctx, clauses)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(values, func(v view.Var) bool { return v.Value == "0" || v.Value == "false" || v.Value == "0x0" }); at >= 0 {
		if mentions, err := e.MentionsIn(clauses[at], e.FrameNum); len(mentions) > 0 || err != nil {
			return mentions, err
		}
	}
	return e.MentionsIn(assertion, e.FrameNum)
}

// operandCalls asks about the values that a line reads, the likeliest first.
func operandCalls(mentions []analysis.Mention) (calls []view.Call) {
	read := slices.DeleteFunc(slices.Clone(mentions), func(m analysis.Mention) bool { return rank(m) == irrelevant })
	slices.SortStableFunc(read, func(a, b analysis.Mention) int { return rank(a) - rank(b) })
	for _, m := range read[:min(len(read), 3)] {
		calls = append(calls, originOf(m.Expression, fmt.Sprintf("To find why %s is %s.", m.Expression, view.Shorten(m.Value.Value, 60))))
	}
	return calls
}

const irrelevant = 9

func rank(m analysis.Mention) int {
	switch {
	case m.OptimizedOut || m.Assigned() || m.AddressTaken() || slices.Contains([]string{"stderr", "stdout", "cerr", "cout"}, strings.TrimPrefix(m.Expression, "std::")):
		return irrelevant
	case strings.HasPrefix(m.Type, "testing."): // the t of a Go test
		return irrelevant
	case m.Pointer && m.Number == 0, m.Scalar && m.Subscripts(), strings.HasPrefix(m.After, ".unwrap("), strings.HasPrefix(m.After, ".expect("):
		return 0
	case m.Scalar && !m.Pointer:
		return 1
	case m.Scalar && !m.Dereferenced():
		return 2
	case m.Scalar || m.HasMember():
		return irrelevant
	case m.Dereferenced() || strings.HasPrefix(m.After, "."): // a container, which says less than the key
		return 4
	}
	return 3
}
