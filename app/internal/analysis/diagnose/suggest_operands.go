package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/view"
)

const (
	// helperDepth is how many functions such as die or fail may lie between a check and the exit.
	helperDepth = 3
	// conditionReach is how many lines above a statement its condition is looked for.
	conditionReach = 12
)

var (
	asserted   = regexp.MustCompile("Assertion (?:`|failed: )(.*)(?:' failed| \\(.*: .*: \\d+\\))") // glibc's and musl's
	givesUp    = regexp.MustCompile(`\b(throw|abort|terminate|panic|unreachable|assert ?\(((0|false) ?(\)|&&|,)|!"))`)
	branches   = regexp.MustCompile(`\b(if|while|switch|match)\b`)
	testsACall = regexp.MustCompile(`\b(if|while|switch|match)\b\W*[\w:.>-]*\w\([^)]`)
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
		if found, err := e.suggestCondition(); found || err != nil {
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

// suggestCondition asks about the condition that led to the failing line, or to the call of the helper that holds it.
func (e *examiner) suggestCondition() (found bool, err error) {
	stack, _, err := e.Probe.Stack(e.Ctx, e.FrameNum, helperDepth, false)
	for _, frame := range stack {
		condition := conditionOf(e.Probe, frame)
		if condition == "" || !frame.User {
			continue
		}
		mentions, err := e.MentionsIn(condition, frame.Level)
		calls := operandCalls(mentions)
		if len(calls) == 0 || testsACall.MatchString(condition) {
			calls = slices.Insert(calls, 0, traceTheCall)
		}
		for i := range calls {
			if frame.Level != e.FrameNum {
				calls[i].Arguments.FrameNum = &frame.Level
			}
		}
		e.Next, e.Alternatives = calls[0], calls[1:]
		return true, err
	}
	return false, err
}

// conditionOf returns the line of the test that guards a frame's line, going by indentation, or "".
func conditionOf(r *analysis.Probe, frame replay.Frame) string {
	file, err := r.Sources.Find(frame.Place())
	if err != nil {
		return ""
	}
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	own := file.Line(frame.Line)
	if branches.MatchString(own) {
		return own
	}
	for number := frame.Line - 1; number > max(0, frame.Line-conditionReach); number-- {
		line := file.Line(number)
		if text := strings.TrimSpace(line); indent(line) >= indent(own) || text == "" || text == "{" {
			continue
		} else if branches.MatchString(line) {
			return line
		}
		break
	}
	return ""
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
