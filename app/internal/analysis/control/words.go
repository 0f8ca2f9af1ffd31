package control

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/view"
)

// Sentence says what a branch did, without a full stop.
func (d Decision) Sentence() string {
	text := fmt.Sprintf("%s %s", analysis.Quote(d.Site), d.Turn)
	if facts := d.facts(); len(facts) > 0 {
		text += ": " + strings.Join(facts, ", ")
	}
	return text
}

// facts prefers what the line itself names.
func (d Decision) facts() (facts []string) {
	unnamed := len(d.Operands) == 0
	for _, operand := range d.Operands {
		switch {
		case operand.ResultOf != "":
			facts = append(facts, fmt.Sprintf("%s returned %s", operand.ResultOf, operand.Value))
		case operand.Expression != "" && !strings.HasPrefix(operand.Expression, "$"):
			facts = append(facts, fmt.Sprintf("%s was %s", operand.Expression, operand.Value))
		default:
			unnamed = true
		}
	}
	if !unnamed {
		return facts
	}
	for _, name := range slices.Sorted(maps.Keys(d.Values)) {
		if fact := fmt.Sprintf("%s was %s", name, view.Shorten(d.Values[name], 40)); len(facts) < 4 && !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	if d.Compared != "" {
		facts = append(facts, "the test found "+d.Compared)
	}
	return facts
}

// Origin returns the call that asks where an operand of the branch came from, or nil.
func (d Decision) Origin(sessionID string) *view.Call {
	for _, operand := range d.Operands {
		if operand.Expression == "" {
			continue
		}
		call := &view.Call{Tool: "value_origin", Arguments: view.Arguments{SessionID: sessionID, Expression: operand.Expression, Moment: d.Moment}}
		if call.Why = fmt.Sprintf("To find why %s was %s.", operand.Expression, operand.Value); operand.ResultOf != "" {
			call.Why = fmt.Sprintf("To find why %s returned %s.", operand.ResultOf, operand.Value)
		}
		if d.FrameNum > 0 && !strings.HasPrefix(operand.Expression, "$") {
			call.Arguments.FrameNum = &d.FrameNum
		}
		return call
	}
	return nil
}

func (f finding) word(sessionID string) Why {
	why := f.Why
	if len(why.Decisions) > 0 {
		why.Next = why.Decisions[0].Origin(sessionID)
	} else {
		why.Decisions = []Decision{}
	}
	if f.Merged {
		why.Caveat = "The compiler has replaced a branch near this line by a conditional move, so a line may count as run although its condition failed."
	}
	if why.Summary = f.ranBecause(); f.When == never {
		if why.Summary = f.missedBecause(); f.Optimised {
			why.Caveat = "This code is optimised. The compiler may have merged a copy of the line into another line, and then its runs are not seen."
		}
	}
	if len(f.Decisions) == 0 && f.Obstacle.Kind == stoppedShort {
		why.Next = &view.Call{
			Tool: "call_tree", Arguments: view.Arguments{SessionID: sessionID, Moment: f.Obstacle.Moment}, Why: "To see the call that did not return.",
		}
	}
	return why
}

func (f finding) ranBecause() string {
	text := analysis.Quote(f.Site) + map[when]string{now: " is running", last: " last ran", later: " has not run yet. It first runs"}[f.When]
	own, others := "", f.Decisions
	if len(others) > 0 && others[0].Place == f.Place && f.When != now { // that decided only which of its pieces ran
		own, others = " Its own test"+strings.TrimPrefix(others[0].Sentence(), analysis.Quote(others[0].Site))+".", others[1:]
	}
	if len(others) == 0 {
		return text + " with no branch of your code deciding it: it lies on every way through its function, as do the calls that led there." + own
	}
	return text + " because " + others[0].Sentence() + "." + own
}

func (f finding) missedBecause() string {
	text := analysis.Quote(f.Site)
	switch {
	case f.Optimised && f.ThisCall: // its work may have been done under another line
		text += " was not seen to run in this call"
	case f.Optimised:
		text += " was never seen to run"
	case f.ThisCall:
		text += " did not run in this call"
	default:
		text += " never ran"
	}
	if len(f.Uncalled) > 0 {
		text += fmt.Sprintf(", because %s was not called: the call in %s did not run", f.Function, f.Uncalled[0].Place)
	}
	if len(f.Decisions) > 0 {
		d := f.Decisions[0]
		if d.Times == "1" {
			return fmt.Sprintf("%s. The branch in %s.", text, d.Sentence())
		}
		return fmt.Sprintf("%s. The nearest branch ran %s times and never led there. The last time, %s.", text, d.Times, d.Sentence())
	}
	switch site := f.Obstacle.Site; f.Obstacle.Kind {
	case tooMany:
		return fmt.Sprintf("%s. None of the %d nearest functions that lead to it was called.", text, callerFunctions)
	case addressTaken:
		return fmt.Sprintf("%s. %s took the address of the function that leads there, and nothing called it.", text, analysis.Quote(site))
	case noException:
		return text + ". Only an exception leads there, and none did."
	case stoppedShort:
		return fmt.Sprintf("%s. No branch turned away from it: the last line that ran on the way, %s, never finished.", text, analysis.Quote(site))
	default:
		if site.Function == "" {
			return text + ". Only functions that were not called lead to it."
		}
		return fmt.Sprintf("%s. No direct call of %s was found in your code, and no pointer or virtual call led to it.", text, site.Function)
	}
}
