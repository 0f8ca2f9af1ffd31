package main

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
)

// finding writes a reply to a suggested call.
func (t terminal) finding(asked suggestion, reply json.RawMessage) error {
	switch asked.Tool {
	case "allocation":
		return t.blockLife(reply)
	case "value_origin", "output_origin":
		return t.origin(reply)
	}
	t.outline(asked, reply)
	return nil
}

func (t terminal) blockLife(reply json.RawMessage) error {
	var life query.Allocation
	err := json.Unmarshal(reply, &life)
	t.block(fmt.Sprintf("The block that %s points into:", life.Expression),
		linesOf(life.Events, func(e query.HeapEvent) string { return step(e.Site, e.Event+", "+e.Call) }))
	t.paragraph("%s", life.Summary)
	return err
}

func (t terminal) origin(reply json.RawMessage) error {
	var origin query.Origin
	if err := json.Unmarshal(reply, &origin); err != nil {
		return err
	}
	subject := fmt.Sprintf("%s, which is %s,", origin.Expression, view.Shorten(origin.Value, shownValue))
	if origin.Followed != "" {
		subject = origin.Followed + " of " + subject
	}
	t.block("Where "+subject+" came from, newest first:", linesOf(origin.Hops, hopLines))
	if origin.Cursor != "" || len(origin.Hops) == 0 {
		t.paragraph("%s", origin.Summary) // it has the chain's end, and says whose
	} else {
		t.paragraph("%s %s", origin.End.Description, origin.Caveat)
	}
	if t.block("Its operands:", linesOf(origin.End.Operands, operandLines)); len(origin.End.Operands) == 0 {
		t.block("Its inputs:", linesOf(origin.End.Inputs, assignment))
	}
	t.block("Decided by:", linesOf(origin.End.Decisions, decisionLines))
	t.block("Suspects:", linesOf(origin.Suspects, func(s query.Suspect) string { return step(s.Site, s.Description) }))
	return nil
}

func hopLines(hop query.Hop) string {
	what := hop.Action
	if hop.Computed {
		what += ", giving " + view.Shorten(hop.Value, shownValue)
	}
	lines := step(hop.Site, what)
	if hop.Through != "" {
		lines = "passed along by " + hop.Through + "\n" + lines
	}
	return lines
}

func operandLines(o query.OriginOperand) string {
	what := assignment(view.Var{Name: o.Expression, Value: view.Text(o.Value)})
	if o.Within != "" {
		what += ", part of " + o.Within
	}
	if o.Writer == nil {
		return what
	}
	return step(o.Writer.Site, "last wrote "+what)
}

func decisionLines(d query.OriginDecision) string {
	what := "it " + d.Turn.String()
	for _, o := range d.Operands {
		what += fmt.Sprintf("; %s was %s", cmp.Or(o.Expression, o.ResultOf, "a value"), view.Shorten(o.Value, shownValue))
	}
	if d.Skipped == nil {
		return step(d.Site, what)
	}
	return step(d.Site, what) + "\n" + step(*d.Skipped, "so this did not set "+d.Decided)
}
