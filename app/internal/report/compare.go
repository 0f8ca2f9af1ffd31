package report

import (
	"fmt"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis/compare"
	"github.com/rrscope/rrscope/app/view"
)

func (m *writeUp) comparison(c compare.Comparison) {
	m.paragraph("### Compared with %s", code(c.Passing.Trace))
	m.paragraph("%s", plain(strings.Join(append([]string{c.Summary}, c.Notes...), " ")))
	passing := writeUp{dashboard: m.dashboard, sessionID: c.Passing.SessionID}
	links := map[string]func(string, view.Focus) string{compare.Failing: m.link, compare.Passing: passing.link}
	var rows []string
	for _, s := range c.Suspects {
		rows = append(rows, m.link(s.Moment, view.Focus{Site: s.Site})+": "+s.Reasons("the failure"))
	}
	for _, d := range c.Differences {
		text := fmt.Sprintf("%s: only in the %s run", links[d.OnlyIn](d.Moment, view.Focus{Site: d.Site}), d.OnlyIn)
		if d.Consequence {
			text += ", which follows from the failure"
		} else if by := d.DecidedBy; by != nil {
			text += ", decided at " + code(by.Place.String())
		}
		rows = append(rows, text)
	}
	for _, call := range c.Calls {
		rows = append(rows, fmt.Sprintf("%s: call %d differs in %s",
			m.link(call.Failing.Moment, view.Focus{Site: view.Site{Place: call.Place}}), call.Number, code(strings.Join(call.Differs, ", "))))
	}
	m.list(len(rows), func(i int) string { return rows[i] })
}
