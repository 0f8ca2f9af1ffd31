package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/rsp"
)

// This file moves a replay to the check that failed a test.

const (
	// testDepth is how far up the stack a test's line is looked for.
	testDepth = 200
	// macroLines is how far a compiler may put the code of a macro over several lines from the line that it reports.
	macroLines     = 10
	raiseException = "_Unwind_RaiseException"
)

func (e *examiner) goToTest() (err error) {
	test, found := new(*e.failure.Test), false
	switch e.failure.Test = test; test.Framework {
	case verdict.GoogleTest, verdict.Catch2:
		found, err = e.goToCxxFailure(test)
	case verdict.Libtest:
		found, err = e.goToRustFailure(test)
	case verdict.GoTesting:
		found, err = e.goToGoFailure(test)
	}
	if err != nil || found {
		return err
	}
	switch e.Blamed = 0; {
	case test.Framework == verdict.Pytest:
		e.astray = inPython
	case test.File != "" && placeOf(e.Probe, test.Remark).File == "" && !verdict.IsSystemFile(e.Target.Program().Exe):
		e.astray = "The program has no debug info for that line, so the session is where it reported the failure: " + cmp.Or(debugBuilds[test.Framework], "build with -g") + " and record again."
	default:
		e.astray = "No line of yours was found to be running when it failed, so the session is where it reported the failure."
	}
	return e.goToOutput(test.At)
}

var debugBuilds = map[verdict.Framework]string{
	verdict.Libtest:   "build with debug = true in the Cargo profile",
	verdict.GoTesting: "build with go test -c",
}

func (e *examiner) testStack() ([]replay.Frame, error) {
	stack, _, err := e.Probe.Stack(e.Ctx, 0, testDepth, false)
	return stack, err
}

// frameAt returns the level of the innermost frame within so many lines of a reported one, or -1.
func frameAt(stack []replay.Frame, at verdict.Remark, slack int) int {
	return slices.IndexFunc(stack, func(f replay.Frame) bool {
		return at.File != "" && path.Base(f.File) == path.Base(at.File) && max(f.Line-at.Line, at.Line-f.Line) <= slack
	})
}

// blame has the first of the user's frames from a level outwards selected, and reports whether there is one.
func (e *examiner) blame(stack []replay.Frame, from int) bool {
	at := slices.IndexFunc(stack[max(from, 0):], func(f replay.Frame) bool { return f.User })
	if from < 0 || at < 0 {
		return false
	}
	e.Blamed = from + at
	return true
}

// goToCxxFailure starts from the failure's report, which both frameworks print while the check is still on the stack.
func (e *examiner) goToCxxFailure(test *verdict.Test) (bool, error) {
	if found, err := e.goToCxxReport(test); err != nil || !found {
		return false, err
	}
	if test.Manner == verdict.Threw {
		if err := e.goToThrow(); err != nil {
			return false, err
		}
	}
	stack, err := e.testStack()
	if err != nil {
		return false, err
	}
	level := frameAt(stack, test.Remark, 0)
	switch {
	case test.Manner == verdict.Threw:
		return e.blame(stack, 0), nil
	case test.File == "" && test.Message != "": // a mock got a call that it did not expect
		caller := slices.IndexFunc(stack, func(f replay.Frame) bool {
			return f.User && !strings.Contains(e.Sources.Site(f.Place()).Source, "MOCK_")
		})
		return e.blame(stack, caller), nil
	case level < 0 && isAboutAMock(test): // it is checked only later
		return e.backToLine(test.Remark)
	case level < 0:
		level = frameAt(stack, test.Remark, macroLines)
	}
	if !e.blame(stack, level) {
		return false, nil
	}
	return true, e.backToOperands(test, stack[e.Blamed])
}

func isAboutAMock(test *verdict.Test) bool { return strings.Contains(test.Message, "EXPECT_CALL(") }

func (e *examiner) goToCxxReport(test *verdict.Test) (bool, error) {
	if !test.At.IsZero() {
		return true, e.Seek(test.At)
	}
	if err := e.goToMain(); err != nil {
		return false, err
	}
	earlier := test.Earlier
	counted := func(same bool, err error) (bool, error) {
		if same {
			earlier--
		}
		return earlier < 0, err
	}
	if test.Framework == verdict.GoogleTest {
		return e.ForwardTo("testing::UnitTest::AddTestPartResult", func() (bool, error) { return counted(isReporting(e.Probe, test.Remark)) })
	}
	found, err := e.ForwardTo("Catch::ConsoleReporter::lazyPrint", func() (bool, error) {
		stack, err := e.testStack()
		return counted(frameAt(stack, test.Remark, 0) >= 0, err)
	})
	if err != nil || !found || test.Compared == nil {
		return found, err
	}
	return e.ForwardTo("Catch::AssertionHandler::complete", analysis.AnyHit) // past the printing of the operands
}

// isReporting looks at the file and line that AddTestPartResult has just been given.
func isReporting(r *analysis.Probe, at verdict.Remark) (bool, error) {
	regs, err := r.Registers()
	if err != nil || at.File == "" {
		return regs[rsp.RDX] == 0, err
	}
	file, err := r.Read(regs[rsp.RDX], len(at.File))
	return int(int32(regs[rsp.RCX])) == at.Line && string(file) == at.File, err
}

func (e *examiner) backToLine(at verdict.Remark) (bool, error) {
	place := placeOf(e.Probe, at)
	if place.File == "" {
		return false, nil
	}
	traps, err := e.TrapsAt(fmt.Sprintf("'%s':%d", path.Base(string(place.File)), at.Line))
	if err != nil {
		return false, err
	}
	return e.RunUntil(replay.Backward, traps, func() (bool, error) { return e.blameLineOf(replay.Frame{File: at.File, Line: at.Line}) })
}

// Functions that each framework calls on a failed comparison, while both of its operands are in sight.
var comparisonHooks = map[verdict.Framework]string{
	verdict.GoogleTest: "testing::AssertionFailure",
	verdict.Catch2:     "streamReconstructedExpression",
}

// backToOperands goes back within the check, because a temporary operand is gone by the time of the report.
func (e *examiner) backToOperands(test *verdict.Test, check replay.Frame) error {
	if c := test.Compared; c == nil || (c.Right.Text == "" && (c.Left.Value == "true" || c.Left.Value == "false")) {
		return nil
	}
	traps, err := e.TrapsAt(comparisonHooks[test.Framework])
	if err != nil {
		return err
	}
	_, err = e.BackWithin(check.Level, traps, func() (bool, error) { return e.blameLineOf(check) })
	return err
}

// goToRustFailure goes back from the end of the test to its panic. Tests that share a helper differ in their thread.
func (e *examiner) goToRustFailure(test *verdict.Test) (bool, error) {
	p := e.failure.process()
	end := cmp.Or(test.At.Event, p.End)
	if thread := e.Target.ThreadNumber(test.Tid); thread != 0 {
		end = p.Threads[thread-1].End
	}
	if _, err := e.SeekEvent(end); err != nil {
		return false, err
	}
	if test.Manner == verdict.Returned {
		main, err := e.MainName(e.Ctx)
		if err != nil {
			return false, err
		}
		return backToReturn(e.Probe, strings.TrimSuffix(main, "main")+test.Name, analysis.AnyThread)
	}
	traps, err := e.Entries(nil, raiseException)
	if err != nil {
		return false, err
	}
	found, err := e.RunUntil(replay.Backward, traps, func() (bool, error) {
		if test.Tid != 0 && e.Stop().Tid != test.Tid {
			return false, nil
		}
		stack, err := e.testStack()
		if running := testOf(stack); err != nil || (test.Tid == 0 && running != "" && running != test.Name) {
			return false, err
		}
		level := frameAt(stack, test.Remark, 0)
		if level < 0 && test.Tid != 0 && !slices.ContainsFunc(stack, func(f replay.Frame) bool { return strings.Contains(f.Function, "resume_unwind") }) {
			level = 0 // the optimiser merged its line with another
		}
		return e.blame(stack, level), nil
	})
	if err != nil || !found {
		return false, err
	}
	return true, e.leaveFramework()
}

// leaveFramework goes back to where the user's code called it. Its formatting reads the values so often that it would slow a search for their origin.
func (e *examiner) leaveFramework() error {
	stack, err := e.testStack()
	if err != nil {
		return err
	}
	blamed, caller := stack[e.Blamed], stack[slices.IndexFunc(stack, func(f replay.Frame) bool { return f.User })]
	code, err := e.InstructionsBefore(e.Ctx, caller.Address)
	if err != nil || len(code) == 0 || code[len(code)-1].Mnemonic != "call" {
		return err
	}
	_, err = e.BackWithin(caller.Level, rsp.Traps{rsp.At(code[len(code)-1].Address): ""}, func() (bool, error) { return e.blameLineOf(blamed) })
	return err
}

// blameLineOf is blame for the frame that is now on the line where another was.
func (e *examiner) blameLineOf(frame replay.Frame) (bool, error) {
	stack, err := e.testStack()
	return e.blame(stack, frameAt(stack, verdict.Remark{File: frame.File, Line: frame.Line}, 0)), err
}

func testOf(stack []replay.Frame) string {
	calls := make([]verdict.Call, len(stack))
	for i, frame := range stack {
		calls[i] = verdict.Call{Function: frame.Function, User: frame.User}
	}
	return verdict.TestOfStack(calls)
}

// goToGoFailure goes to the first time that the test was marked as failed, and learns there which entry of its log that was.
func (e *examiner) goToGoFailure(test *verdict.Test) (bool, error) {
	if err := e.Rewind(); err != nil {
		return false, err
	}
	offset, err := e.MemberOffset(e.Ctx, "testing.common", "name")
	if err != nil || offset < 0 {
		return false, err
	}
	traps, err := e.Entries(nil, "testing.(*common).Fail")
	if err != nil {
		return false, err
	}
	if found, err := e.RunUntil(replay.Forward, traps, func() (bool, error) { return isGoTest(e.Probe, test.Name, uint64(offset)) }); err != nil || !found {
		return false, err
	}
	stack, err := e.testStack()
	level := 0
	for _, entry := range test.Remarks {
		if at := frameAt(stack, entry, 0); at >= 0 && (level == 0 || at < level) {
			level, test.Remark = at, entry
		}
	}
	if err != nil || !e.blame(stack, level) {
		return false, err
	}
	return true, e.leaveFramework()
}

// isGoTest looks at the receiver of a method of testing.T that has just been entered.
func isGoTest(r *analysis.Probe, name string, nameOffset uint64) (bool, error) {
	regs, err := r.Registers()
	if err != nil {
		return false, err
	}
	header, err := r.Read(regs[rsp.RAX]+nameOffset, 16)
	if err != nil || len(header) < 16 || analysis.LittleEndian(header[8:]) != uint64(len(name)) {
		return false, err
	}
	text, err := r.Read(analysis.LittleEndian(header), len(name))
	return string(text) == name, err
}
