package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis/calltrace"
	"github.com/rrscope/rrscope/app/internal/analysis/calltree"
	"github.com/rrscope/rrscope/app/internal/analysis/control"
)

func (m *writeUp) why(w control.Why) {
	m.paragraph("### Why %s %s", code(w.Place.String()), map[bool]string{true: "ran", false: "did not run"}[w.Ran])
	m.paragraph("%s", plain(strings.TrimSpace(w.Summary+" "+w.Caveat)))
	m.list(len(w.Decisions), func(i int) string {
		d := w.Decisions[i]
		text := m.cite(d.Site, d.ThreadID, d.Moment) + ": " + d.Turn.String()
		if len(d.Values) > 0 {
			text += ", with " + code(assignments(d.Values))
		}
		return text
	})
}

func (m *writeUp) callTrace(t calltrace.CallTrace) {
	m.paragraph("### The course of %s", code(fmt.Sprintf("%s(%s)", t.Function, assignments(t.Args))))
	var lines []string
	for _, step := range t.Steps {
		facts := []string{assignments(step.Changed), assignments(step.Wrote), assignments(step.Watched)}
		if step.Turn != (control.Turn{}) {
			facts = append(facts, step.Turn.String())
		}
		line := fmt.Sprintf("%4d  %s%s", step.Line, step.Source, step.Folded)
		if facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }); len(facts) > 0 {
			line += "  => " + strings.Join(facts, ", ")
		}
		lines = append(lines, line)
	}
	m.block("", cutShort(lines, t.Cursor))
	if t.ReturnValue != "" {
		m.paragraph("It returned %s.", code(t.ReturnValue))
	} else {
		m.paragraph("%s", plain(t.Ending))
	}
}

func (m *writeUp) callTree(t calltree.Tree) {
	m.paragraph("### The calls under %s", code(t.Place.String()))
	var lines []string
	for _, c := range t.Calls {
		line := c.Folded
		if line == "" {
			line = fmt.Sprintf("%s(%s)", c.Function, assignments(c.Args))
		}
		if c.Inlined {
			line += ", inlined"
		} else if outcome := c.ReturnValue + c.Ending; outcome != "" {
			line += " => " + outcome
		}
		lines = append(lines, strings.Repeat("  ", c.Depth)+line)
	}
	m.block("", cutShort(lines, t.Cursor))
	m.paragraph("%s", plain(strings.TrimSpace(t.Summary+" "+t.Caveat)))
}

func cutShort(lines []string, cursor string) []string {
	if cursor != "" {
		return append(lines, "...")
	}
	return lines
}

func assignments(values map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, name+" = "+values[name])
	}
	return strings.Join(parts, ", ")
}
