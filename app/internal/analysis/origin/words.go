package origin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/view"
)

// word adds the summary and the next calls. The verb says what the first hop did.
func (f finding) word(sessionID, opening, verb string) Origin {
	o := f.Origin
	sentences := append([]string{opening}, suspectSentences(o.Suspects)...)
	sentences = append(sentences, o.route(verb), o.End.Description, operandsSentence("Its operands: ", o.End.Operands),
		operandsSentence("The index of its element: ", o.End.Indexes))
	for _, d := range o.End.Decisions {
		sentences = append(sentences, d.sentence())
	}
	o.Summary = strings.Join(slices.DeleteFunc(append(sentences, o.Caveat), func(s string) bool { return s == "" }), " ")
	if calls := f.calls(sessionID); len(calls) > 0 {
		o.Next, o.Alternatives = &calls[0], calls[1:min(len(calls), 5)]
	}
	return o
}

func (o Origin) opening() string {
	text := fmt.Sprintf("%s is %s.", o.Expression, view.Shorten(o.Value, 100))
	if o.Followed != "" {
		text += fmt.Sprintf(" This follows %s; other parts may have other origins.", o.Followed)
	}
	return text
}

// route names the first hop, the last, and between them the nearest that made a new value.
func (o Origin) route(verb string) string {
	if len(o.Hops) == 0 {
		return ""
	}
	first, last := o.Hops[0], o.Hops[len(o.Hops)-1]
	if len(o.Hops) == 1 {
		return fmt.Sprintf("It was %s by %s.", strings.TrimPrefix(verb, "last "), analysis.Quote(first.Site))
	}
	text := fmt.Sprintf("It was %s by %s", verb, analysis.Quote(first.Site))
	made := slices.IndexFunc(o.Hops[:len(o.Hops)-1], func(h Hop) bool { return h.Computed })
	if made < 0 {
		return fmt.Sprintf("%s, and leads back in %d hops to %s.", text, len(o.Hops), analysis.Quote(last.Site))
	}
	if _, how, _ := strings.Cut(o.Hops[made].Action, "computed "); made == 0 {
		text += ", computed " + how
	} else {
		text += fmt.Sprintf(", and was computed by %s %s", analysis.Quote(o.Hops[made].Site), how)
	}
	return fmt.Sprintf("%s. That leads back to %s.", text, analysis.Quote(last.Site))
}

func (o Operand) label() string {
	switch {
	case o.Within != "":
		return "part of " + o.Within
	case strings.HasPrefix(o.Expression, "$") && o.Writer != nil:
		return "a value"
	}
	return o.Expression
}

func operandsSentence(start string, operands []Operand) string {
	var parts []string
	for _, o := range operands[:min(len(operands), 4)] {
		part := fmt.Sprintf("%s was %s", o.label(), view.Shorten(o.Value, 60))
		if o.Writer != nil {
			part += ", from " + o.Writer.Place.String()
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return ""
	}
	return start + strings.Join(parts, "; ") + "."
}

func (d Decision) sentence() string {
	if d.Skipped != nil {
		return fmt.Sprintf("%s would have set %s, but %s.", analysis.Quote(*d.Skipped), d.Decided, d.Sentence())
	}
	return fmt.Sprintf("The decision for %s: %s.", d.Decided, d.Sentence())
}

func (q Question) call(tool, sessionID, why string) view.Call {
	call := view.Call{Tool: tool, Arguments: view.Arguments{SessionID: sessionID, Expression: q.Expression, Moment: q.Moment}, Why: why}
	if q.FrameNum > 0 {
		call.Arguments.FrameNum = &q.FrameNum
	}
	return call
}

// calls returns those that may bring the cause nearer, the likeliest first.
func (f finding) calls(sessionID string) (calls []view.Call) {
	for _, s := range f.Suspects[:min(len(f.Suspects), 1)] {
		if s.Kind == differs {
			calls = append(calls, Question{Moment: s.Moment}.call("call_trace", sessionID, "To see what the suspect call did, line by line."))
		} else {
			calls = append(calls, Question{Moment: s.Moment}.call("goto", sessionID, "To see the stack and variables at the suspect line."))
		}
	}
	if f.comparison != nil {
		calls = append(calls, *f.comparison)
	}
	for _, d := range slices.Backward(f.End.Decisions) {
		if call := d.Origin(sessionID); call != nil {
			calls = append(calls, *call)
			break
		}
	}
	for _, o := range f.End.Indexes {
		calls = append(calls, o.call("value_origin", sessionID, fmt.Sprintf("To find why %s, which chose the element, was %s.", o.label(), view.Shorten(o.Value, 60))))
	}
	for _, o := range f.End.Operands {
		// In a sum that a loop builds up, the last term is no likelier to be wrong than any other.
		if o.Previous && o.Writer != nil && len(f.Hops) > 0 && o.Writer.Place == f.Hops[len(f.Hops)-1].Place {
			calls = append(calls, o.call("value_history", sessionID, fmt.Sprintf("To see at which turn %s went wrong.", cmp.Or(o.Within, o.Expression))))
		}
	}
	for _, o := range f.End.Operands {
		calls = append(calls, o.call("value_origin", sessionID, fmt.Sprintf("To find why %s was %s.", o.label(), view.Shorten(o.Value, 60))))
	}
	if f.Resume != nil && f.End.Reason == "depth" {
		calls = append(calls, f.Resume.call("value_origin", sessionID, "To follow the value further."))
	}
	if len(f.Hops) > 0 && len(calls) == 0 {
		at := slices.IndexFunc(f.Hops, func(h Hop) bool { return h.Computed })
		if at < 0 {
			at = len(f.Hops) - 1
		}
		calls = append(calls, Question{Moment: f.Hops[at].Moment}.call("goto", sessionID, "To look around where the value was made."))
	}
	return calls
}
