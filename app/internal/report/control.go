package report

import (
	"maps"
	"slices"
	"strings"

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

func assignments(values map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, name+" = "+values[name])
	}
	return strings.Join(parts, ", ")
}
