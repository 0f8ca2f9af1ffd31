package report

import (
	"fmt"

	"github.com/rrscope/rrscope/app/internal/analysis/origin"
)

func (m *writeUp) origin(o origin.Origin) {
	m.paragraph("### Where %s came from", code(o.Expression))
	m.paragraph("Its value is %s. Newest first:", code(o.Value))
	m.chain(o)
}

func (m *writeUp) outputOrigin(o origin.OutputOrigin) {
	m.paragraph("### Where the output %s came from", code(o.Match.Text))
	m.paragraph("This follows %s. Newest first:", code(o.Part))
	m.chain(o.Origin)
}

func (m *writeUp) chain(o origin.Origin) {
	m.list(len(o.Hops), func(i int) string {
		hop := o.Hops[i]
		return m.cite(hop.Site, hop.ThreadID, hop.Moment) + ": " + plain(hop.Action)
	})
	m.paragraph("%s", plain(o.End.Description+" "+o.Caveat))
	var findings []string
	for _, s := range o.Suspects {
		findings = append(findings, fmt.Sprintf("Suspect: %s. %s", m.cite(s.Site, s.ThreadID, s.Moment), plain(s.Description)))
	}
	for _, operand := range o.End.Operands {
		text := "Operand: " + code(operand.Expression+" = "+operand.Value)
		if w := operand.Writer; w != nil {
			text += ", from " + m.cite(w.Site, w.ThreadID, w.Moment)
		}
		findings = append(findings, text)
	}
	for _, d := range o.End.Decisions {
		text := fmt.Sprintf("Decision for %s: %s %s", code(d.Decided), m.cite(d.Site, d.ThreadID, d.Moment), d.Turn)
		if len(d.Values) > 0 {
			text += ", with " + code(assignments(d.Values))
		}
		findings = append(findings, text)
	}
	m.list(len(findings), func(i int) string { return findings[i] })
}
