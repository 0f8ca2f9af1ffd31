package report

import (
	"fmt"
	"strings"

	"github.com/rrscope/rrscope/app/internal/analysis/races"
	"github.com/rrscope/rrscope/app/view"
)

func (m *writeUp) races(r races.Races) {
	m.paragraph("### Data races in process %d", r.Pid)
	if len(r.Races) == 0 {
		m.paragraph("%s", plain(r.Summary))
	} else if len(r.Races) < r.Total {
		m.paragraph("The first %d of %d:", len(r.Races), r.Total)
	}
	for _, race := range r.Races {
		m.paragraph("%s", plain(race.Summary))
		accesses := race.Accesses()
		m.list(len(accesses), func(i int) string {
			a := accesses[i]
			return fmt.Sprintf("%s, by %s: %s", a.Action, a.Who(), m.link(a.Moment, view.Focus{Site: a.Site}))
		})
	}
	if len(r.NotChecked) > 0 {
		m.paragraph("Not checked: %s", plain(strings.Join(r.NotChecked, " ")))
	}
}
