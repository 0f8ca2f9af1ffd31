package dashboard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
)

func blockLife(life query.Allocation) exhibit {
	e := exhibit{Chain: true, About: "The heap block of `" + life.Expression + "`"}
	for _, event := range life.Events {
		e.add(link{
			spot: spotOf(event.Site, event.Moment), Label: event.Event, Detail: calledFrom(event.Stack, event.Place), Value: event.Call,
			Task: taskName(event.ThreadID, 0), Tone: when(strings.HasPrefix(event.Event, "freed") && life.State != "live", "bad"),
		})
	}
	if block := life.Block; block != nil && block.Offset > 0 {
		e.Ending = fmt.Sprintf("`%s` points %d bytes into the %d-byte block at `%s`.", life.Expression, block.Offset, block.Size, block.Address)
	}
	return e
}

// calledFrom names the nearest callers that are the user's own.
func calledFrom(stack []query.StackFrame, place view.Place) string {
	var callers []string
	for _, frame := range stack {
		if frame.User && frame.Place != place && len(callers) < 3 {
			callers = append(callers, string(frame.Function))
		}
	}
	return when(len(callers) > 0, "called from "+strings.Join(callers, " ← "))
}

// decisionChain goes from a line up through the branches that led to it, or away from it.
func decisionChain(why query.Why) exhibit {
	e := exhibit{Chain: true, Reverse: true, About: fmt.Sprintf("Why `%s` ran", fileLine(why.Place)), Ending: why.Caveat}
	if !why.Ran {
		e.About = fmt.Sprintf("Why `%s` did not run", fileLine(why.Place))
	}
	for _, call := range why.Uncalled {
		e.add(link{spot: spotOf(call, ""), Label: "this call would have led there, and never ran", Tone: "missed"})
	}
	for n, d := range slices.Concat(why.Decisions, why.Others) {
		l := e.add(decisionLink(d))
		if n >= len(why.Decisions) {
			l.Label = "in another caller, " + l.Label
		}
	}
	return e
}

func decisionLink(d query.Decision) link {
	l := link{spot: spotOf(d.Site, d.Moment), Label: "it " + d.Turn.String(), Task: taskName(d.ThreadID, 0), frame: &d.FrameNum}
	if d.Times != "" && d.Times != "1" {
		l.Label = fmt.Sprintf("it ran %s times, and the last time %s", d.Times, d.Turn)
	}
	values := []string{assignments(d.Values)}
	for _, operand := range d.Operands {
		_, named := d.Values[operand.Expression]
		isRegister := strings.HasPrefix(operand.Expression, "$")
		if operand.ResultOf != "" {
			values = append(values, operand.ResultOf+" returned "+operand.Value)
		} else if operand.Expression != "" && !named && !isRegister {
			values = append(values, operand.Expression+" = "+operand.Value)
		}
		if operand.Expression != "" {
			l.proposals = append(l.proposals, originOf(operand.Expression, when(isRegister, operand.Value)))
		}
	}
	if l.Value = listOf(values...); l.Value == "" {
		l.Value = d.Compared
	}
	return l
}

// originOf proposes a question at a link's own moment. A register means nothing to a reader, who may be shown another name.
func originOf(expression, name string) proposal {
	p := proposal{Tool: "value_origin", Arguments: objectOf(map[string]string{"expression": expression}), subject: name}
	if strings.HasPrefix(expression, "$") {
		p.Arguments["frame_num"] = []byte("0")
	}
	return p
}
