package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/app/x86"
)

// This file finds where the actual value of a failed check is, so that value_origin can be asked about it.

// What each framework calls the left and the right operand, in its own frames or in the expansion of its macro.
var operandNames = map[verdict.Framework][][2]string{
	verdict.GoogleTest: {{"lhs", "rhs"}, {"val1", "val2"}, {"lhs_value", "rhs_value"}, {"x", ""}},
	verdict.Catch2:     {{"m_lhs", "m_rhs"}, {"m_arg", ""}},
	verdict.Libtest:    {{"*left_val", "*right_val"}},
}

// resultReach is how many lines above a guarded check the call whose result it reports may be.
const resultReach = 12

var calledName = regexp.MustCompile(`(\w+)\(`)

func (e *examiner) suggestForTest(mentions []analysis.Mention) error {
	test := e.failure.Test
	if test.Manner == verdict.Returned || (test.Compared == nil && isAboutAMock(test)) {
		return nil
	}
	if test.Compared != nil {
		actual, _ := test.Compared.Sides()
		for _, find := range []func(verdict.Operand) (view.Call, error){e.actualByOperand, e.actualByName, e.actualByResult, e.actualInHelper} {
			call, err := find(actual)
			if err != nil {
				return err
			} else if call.Tool != "" {
				return e.suggestActual(call, actual)
			}
		}
		if named, err := e.MentionsIn(actual.Text, e.FrameNum); err != nil {
			return err
		} else if len(named) > 0 {
			mentions = named
		}
	}
	if test.Framework == verdict.GoTesting { // the line that fails a test only reports what the one before it found
		if found, err := e.suggestCondition(nil); found || err != nil {
			return err
		}
	}
	return e.suggestOperands(mentions)
}

func (e *examiner) suggestActual(call view.Call, actual verdict.Operand) error {
	call.Why = fmt.Sprintf("To find why %s is %s.", cmp.Or(operandName(actual.Text), "the actual value"), view.Shorten(actual.Value, 60))
	if level := call.Arguments.FrameNum; level != nil && *level == e.FrameNum && call.Arguments.Moment == "" {
		call.Arguments.FrameNum = nil
	}
	inputs, err := e.MentionsIn(actual.Text, e.FrameNum)
	e.Next = call
	e.Alternatives = slices.DeleteFunc(operandCalls(inputs), func(other view.Call) bool { return other.Arguments == call.Arguments })
	return err
}

func originAt(expression string, level int) view.Call {
	call := originOf(expression, "")
	call.Arguments.FrameNum = &level
	return call
}

// actualByOperand uses the framework's own names for the two sides, and asks about the part in which they differ.
func (e *examiner) actualByOperand(actual verdict.Operand) (view.Call, error) {
	test := e.failure.Test
	for _, frame := range slices.Backward(e.frames) {
		// Only Rust's names are in the user's frame. In C++, any of the same name there are the user's own.
		if frame.File == "" || (frame.Level == e.FrameNum) != (test.Framework == verdict.Libtest) || (frame.User && frame.Level != e.FrameNum) {
			continue
		}
		if _, err := e.Select(e.Ctx, replay.Selection{Tid: e.tid, Level: frame.Level}); err != nil {
			return view.Call{}, err
		}
		for _, names := range operandNames[test.Framework] {
			if test.Compared.Swapped() {
				names[0], names[1] = names[1], names[0]
			}
			if test.Compared.Relation != "" {
				names[1] = ""
			}
			if part, err := e.DifferingPart(e.Ctx, names[0], names[1]); err != nil {
				return view.Call{}, err
			} else if part != "" && part != names[0] {
				return originAt(part, frame.Level), nil
			} else if part != "" { // the user's own name for it reads better
				named, err := e.actualByName(actual)
				return cmp.Or(named, originAt(part, frame.Level)), err
			}
		}
	}
	return view.Call{}, nil
}

// actualByName looks for it among what the check names.
func (e *examiner) actualByName(actual verdict.Operand) (view.Call, error) {
	return e.actualIn(e.frames.User(), actual)
}

// actualInHelper looks in the user's frames inside the check: a helper that compares, or a mock method.
func (e *examiner) actualInHelper(actual verdict.Operand) (view.Call, error) {
	if !strings.HasPrefix(actual.Text, verdict.MockArgument) {
		actual.Text = ""
	}
	for _, frame := range slices.Backward(e.frames[:len(e.frames)-1]) {
		if !frame.User {
			continue
		}
		if call, err := e.actualIn(frame, actual); err != nil || call.Tool != "" {
			return call, err
		}
	}
	return view.Call{}, nil
}

// actualIn goes by the operand's text or, if that is not known, by its value.
func (e *examiner) actualIn(frame replay.Frame, actual verdict.Operand) (view.Call, error) {
	text, _, err := e.checkIn(frame, actual)
	if err != nil {
		return view.Call{}, err
	}
	mentions, err := e.MentionsIn(text, frame.Level)
	mentions = slices.DeleteFunc(mentions, func(m analysis.Mention) bool {
		if actual.Text != "" {
			return m.OptimizedOut || m.Expression != actual.Text
		}
		return m.OptimizedOut || !shows(m.Value.Value, actual.Value)
	})
	if len(mentions) == 0 {
		return view.Call{}, err
	}
	likeliest := slices.MaxFunc(mentions, func(a, b analysis.Mention) int { return verdict.Weight(a.Expression) - verdict.Weight(b.Expression) })
	return originAt(likeliest.Expression, frame.Level), err
}

// checkIn returns an operand's text or, if that is not known, the source of a frame's statement after that of the condition that guards it.
// first is the earliest line that may have computed it.
func (e *examiner) checkIn(frame replay.Frame, actual verdict.Operand) (text string, first int, err error) {
	file, missing := e.Sources.Find(frame.Place())
	if missing != nil || (actual.Text != "" && !analysis.IsGo(frame.File)) {
		return actual.Text, frame.Line, nil //nolint:nilerr // there is just no more to go by
	}
	guard, err := e.guardOf(frame)
	if first = frame.Line; guard.Line != 0 {
		first = min(first, int(guard.Line)) - resultReach
	}
	return cmp.Or(actual.Text, guard.Source+"\n"+verdict.Statement(codeAt(file, frame.Line))), first, err
}

// shows reports whether gdb's text of a value is what a test printed.
func shows(value, printed string) bool {
	if value == printed || strings.HasSuffix(value, `"`+strings.Trim(printed, `"'`)+`"`) {
		return true
	}
	number, _, _ := strings.Cut(value, " ") // a character follows its code
	a, errA := strconv.ParseFloat(number, 64)
	b, errB := strconv.ParseFloat(strings.TrimSuffix(printed, "f"), 64)
	if !strings.ContainsAny(number+printed, ".e") {
		return number == printed
	}
	return errA == nil && errB == nil && math.Abs(a-b) <= 1e-5*math.Abs(b)
}

// actualByResult goes back to where a call in the check returned it, since nothing may have kept it.
func (e *examiner) actualByResult(actual verdict.Operand) (call view.Call, err error) {
	check := e.frames.User()
	text, first, err := e.checkIn(check, actual)
	if err != nil {
		return call, err
	}
	traps, err := e.returnsFrom(check, first, calledBy(check, actual, text))
	if err != nil || len(traps) == 0 {
		return call, err
	}
	err = e.visit(func() error {
		_, err := e.BackWithin(check.Level, traps, func() (bool, error) {
			register, err := resultRegister(e.Probe, actual.Value, analysis.IsGo(check.File))
			if err != nil || register == "" {
				return false, err
			}
			here, err := e.Here()
			call = originAt(register, 0)
			call.Arguments.Moment = here.String()
			return true, err
		})
		return err
	})
	return call, err
}

// calledBy names the functions whose result the operand may be.
func calledBy(check replay.Frame, actual verdict.Operand, text string) (names []string) {
	if actual.Text != "" && !analysis.IsGo(check.File) { // Go returns the members of a struct in registers too
		if name := verdict.OutermostCall(actual.Text); name != "" && name != "c_str" && name != "data" { // the string itself says more
			names = append(names, name)
		}
		return names
	}
	for _, called := range calledName.FindAllStringSubmatch(analysis.CommentsAndLiterals.ReplaceAllString(text, "0"), -1) {
		names = append(names, called[1])
	}
	return names
}

// returnsFrom returns traps just after the calls of some functions that a check makes, from a line on.
func (e *examiner) returnsFrom(check replay.Frame, first int, names []string) (rsp.Traps, error) {
	if len(names) == 0 {
		return nil, nil
	}
	code, err := e.FunctionCode(e.Ctx, check.Address)
	if err != nil {
		return nil, err
	}
	traps, lines := rsp.Traps{}, strings.Count(e.statement(), "\n")
	for _, in := range code {
		if in.Flow != x86.Call {
			continue
		}
		if called, err := e.CalledName(e.Ctx, in); err != nil {
			return nil, err
		} else if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(called, name) }) {
			continue
		}
		place, err := e.PlaceOf(e.Ctx, in.Address)
		if err != nil {
			return nil, err
		}
		if place.File == check.File && first <= place.Line && place.Line <= check.Line+lines {
			traps[rsp.At(in.Next())] = ""
		}
	}
	return traps, nil
}

// resultRegister returns the register in which a call has just returned a value that a test printed, or "".
// Go may return several.
func resultRegister(r *analysis.Probe, printed string, several bool) (string, error) {
	regs, err := r.Registers()
	if err != nil {
		return "", err
	}
	rax := regs[rsp.RAX]
	if text, err := strconv.Unquote(printed); err == nil && printed[0] == '"' && text != "" {
		if raw, err := r.Read(rax, len(text)); err != nil || string(raw) != text {
			return "", err
		}
		return "$rax", nil
	}
	if printed == strconv.FormatBool(byte(rax) != 0) {
		return "$al", nil
	}
	candidates := []string{"$rax", "$eax", "$xmm0.v2_double[0]", "$xmm0.v4_float[0]"}
	if several {
		candidates = append(candidates, "$rbx", "$rcx", "$rdi", "$rsi")
	}
	values, err := r.EvaluateEach(r.Ctx, candidates)
	if at := slices.IndexFunc(values, func(v view.Var) bool { return shows(string(v.Value), printed) }); at >= 0 {
		return candidates[at], err
	}
	return "", err
}
