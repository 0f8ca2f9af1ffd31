package compare

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/view"
)

var address = regexp.MustCompile(`0x[0-9a-f]{5,}`)

func withoutAddresses(value string) string { return address.ReplaceAllString(value, "") }

func (f finding) word(offset int) Comparison {
	var lead string
	explained := len(f.Differences) > 0 && !f.Differences[0].Consequence
	switch {
	case offset > 0:
		f.Summary = fmt.Sprintf("These are the differences after the first %d.", offset)
		return f.Comparison
	case len(f.Suspects) > 0 && (!f.Alike || (!explained && len(f.Suspects[0].Signs) > 0)):
		lead, f.Next = f.wordSuspect()
	case explained:
		lead, f.Next = f.wordDifference()
	case len(f.Calls) > 0:
		lead, f.Next = f.wordCall()
	case len(f.Suspects) > 0:
		lead, f.Next = f.wordSuspect()
	case f.SameCall:
		lead = "No call was seen to differ in a number or a text. What pointers lead to, and the order of threads, were not compared."
	}
	f.Summary = strings.TrimSpace(lead + " " + f.wordCounts(explained))
	return f.Comparison
}

func (f finding) wordCounts(explained bool) string {
	switch {
	case len(f.Differences) == 0:
		return fmt.Sprintf("Both runs ran the same %d lines.", f.Failing.Lines)
	case !explained:
		return "The lines that differ only follow from the failure."
	}
	counts := fmt.Sprintf("Of your lines, %d ran only in the failing run and %d only in the passing one.", f.Failing.OnlyHere, f.Passing.OnlyHere)
	if !f.Alike && len(f.Suspects) == 0 {
		counts += " Most of that is the doing of their input, so a passing run that is more alike would tell more."
		if !f.Followed {
			counts += " So would the wrong output, given as text."
		}
	}
	return counts
}

func (f finding) callTrace(run Run, at, why string) *view.Call {
	return &view.Call{Tool: "call_trace", Arguments: view.Arguments{SessionID: run.SessionID, Moment: at}, Why: why}
}

func (f finding) wordSuspect() (string, *view.Call) {
	s := f.Suspects[0]
	return fmt.Sprintf("The most suspect line is %s: %s.", analysis.Quote(s.Site), s.Reasons("the failure")),
		f.callTrace(f.Failing, s.Moment, "To see what that call did, line by line.")
}

func (f finding) wordDifference() (string, *view.Call) {
	d := f.Differences[0]
	sentence := fmt.Sprintf("Only the %s run ran %s", d.OnlyIn, analysis.Quote(d.Site))
	next := f.callTrace(f.Failing, d.Moment, "To see what that call did, line by line.")
	if d.OnlyIn == Passing {
		next = f.callTrace(f.Passing, d.Moment, "To see what the passing run did there.")
	}
	by := d.DecidedBy
	if d.Changed {
		return sentence + ", which the other's source does not have.", next
	} else if by == nil {
		return sentence + ".", next
	}
	sentence += fmt.Sprintf(", because of the %s in %s", by.Kind, analysis.Quote(by.Site))
	if name := f.Operand.Expression; name != "" {
		f.Operand.SessionID = f.Failing.SessionID
		return fmt.Sprintf("%s, where %s was %s in the failing run and %s in the passing one.", sentence, name, by.Failing.Values[name], by.Passing.Values[name]),
			&view.Call{Tool: "value_origin", Arguments: f.Operand, Why: "To see where the value that decided it came from."}
	} else if by.Failing != nil {
		next = f.callTrace(f.Failing, by.Failing.Moment, "To see what the failing run did around that decision.")
	}
	return sentence + ".", next
}

func (f finding) wordCall() (string, *view.Call) {
	c := f.Calls[0]
	sentence := fmt.Sprintf("The first call to differ is number %d of %s: it ", c.Number, c.Place)
	if name := c.Differs[0]; name != result {
		sentence += fmt.Sprintf("got %s = %s in the failing run and %s in the passing one.", name, c.Failing.Args[name], c.Passing.Args[name])
		next := f.callTrace(f.Failing, c.Failing.Moment, "To see how its caller came to that argument.")
		if c.Function != "main" {
			next.Arguments.FrameNum = new(1)
		}
		return sentence, next
	}
	sentence += fmt.Sprintf("returned %s in the failing run and %s in the passing one", c.Failing.Result, c.Passing.Result)
	if len(c.Failing.Args) > 0 && maps.Equal(c.Failing.Args, c.Passing.Args) {
		sentence += ", for the same " + strings.Join(slices.Sorted(maps.Keys(c.Failing.Args)), ", ")
	}
	return sentence + ".", f.callTrace(f.Failing, c.Failing.Moment, "To see how that call came to its result.")
}
