package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
)

func originChain(origin query.Origin) exhibit {
	e := exhibit{Chain: true, Reverse: true, Ending: strings.TrimSpace(origin.End.Description + " " + origin.Caveat), Inputs: origin.End.Inputs}
	e.About = "The origin of `" + origin.Expression + "`"
	for _, hop := range origin.Hops {
		e.add(link{
			spot: spotOf(hop.Site, hop.Moment), Label: hop.Action, Value: hop.Value, Task: taskName(hop.ThreadID, 0),
			Detail: listOf(via(hop.Via), when(hop.Times > 1, plural(hop.Times, "time")+" in a row"),
				when(hop.Through != "", "passed along by "+view.Shorten(hop.Through, maxQuote))),
		})
	}
	// A chain that was cut off has no origin to point at.
	cutOff := origin.Cursor != "" || slices.Contains([]string{"depth", "interrupted", "lost", "optimized-out"}, origin.End.Reason)
	if len(e.Links) > 0 && !cutOff {
		e.Links[len(e.Links)-1].Tone = "origin"
	}
	for _, hop := range origin.Hops {
		if lost := hop.Overwrote; lost != nil {
			e.add(eventLink(*lost, trailing, "another thread's write, which `"+fileLine(hop.Place)+"` replaced unseen"))
		}
	}
	for _, operand := range origin.End.Operands {
		e.add(operandLink(operand))
	}
	for _, decision := range origin.End.Decisions {
		l := e.add(decisionLink(decision.Decision))
		l.Part, l.Label = trailing, fmt.Sprintf("it decided `%s`: %s", decision.Decided, l.Label)
		if decision.Skipped != nil {
			l.Detail = "so `" + cmp.Or(decision.Skipped.Source, fileLine(decision.Skipped.Place)) + "` did not run"
		}
	}
	for _, suspect := range origin.Suspects {
		e.add(eventLink(suspect.Event, leading, suspect.Description)).Tone = "bad"
	}
	return e
}

func eventLink(event query.OriginEvent, part, label string) link {
	return link{spot: spotOf(event.Site, event.Moment), Part: part, Label: label, Detail: via(event.Via), Task: taskName(event.ThreadID, 0), pinned: true}
}

func operandLink(operand query.OriginOperand) link {
	name := cmp.Or(operand.Within, operand.Expression)
	l := link{spot: spot{Site: view.Site{Source: name}}, Part: trailing, Label: "an operand, with no write to it found"}
	if operand.Writer != nil {
		l = eventLink(*operand.Writer, trailing, "it last wrote an operand")
	}
	l.Value = name + " = " + operand.Value
	l.proposals = []proposal{{Tool: "value_origin", subject: name, Arguments: objectOf(map[string]string{
		"expression": operand.Expression, "moment": operand.Moment, "frame_num": strconv.Itoa(operand.FrameNum),
	})}}
	return l
}

func printedChain(printed query.OutputOrigin) exhibit {
	e := originChain(printed.Origin)
	e.About = fmt.Sprintf("The origin of `%s` in the output", printed.Part)
	if printed.Occurrences > 1 {
		e.Warnings = []string{fmt.Sprintf("The text was printed %d times. This is number %d.", printed.Occurrences, printed.Match.Occurrence)}
	}
	return e
}
