package dashboard

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rrscope/rrscope/app/query"
)

// raceBoards gives each race a lane for each of its two threads.
func raceBoards(found query.Races) exhibit {
	e := exhibit{About: "A data race"}
	for n, race := range found.Races {
		b := board{Heading: prose(race.Summary), Lanes: []string{race.Second.Who(), race.First.Who()}}
		b.tagIf(race.FailureDepends, "The failure depends on it", "bad")
		b.tagIf(race.Lost, plural(max(race.LostUpdates, 1), "lost update"), "bad")
		access := func(a query.RaceAccess, fate, tone string) *link {
			return e.add(link{
				spot: spotOf(a.Site, a.Moment), Tone: tone, frame: &a.FrameNum, pinned: n == 0,
				Label:  listOf(deedOf(a, cmp.Or(race.Variable, race.Address)), fate),
				Detail: listOf(via(a.Via), holding(a.Locks), calledFrom(a.Stack, a.Place)),
			})
		}
		if race.StaleRead == nil {
			b.Lanes[0], b.Lanes[1] = b.Lanes[1], b.Lanes[0]
			b.Rows = [][2]*link{{access(race.First, "", ""), nil}, {nil, access(race.Second, "", "")}}
		} else {
			b.Rows = [][2]*link{
				{access(*race.StaleRead, "", ""), nil},
				{nil, access(race.First, "which is lost", "bad")},
				{access(race.Second, "going by its stale read", ""), nil},
			}
		}
		e.Boards = append(e.Boards, b)
	}
	for _, gap := range found.NotChecked {
		e.Warnings = append(e.Warnings, "Not checked: "+gap)
	}
	return e
}

func deedOf(a query.RaceAccess, variable string) string {
	switch {
	case a.Value == "":
		return fmt.Sprintf("%ss `%s`", a.Action, variable)
	case a.Action == "read":
		return fmt.Sprintf("reads `%s` from `%s`", a.Value, variable)
	}
	return fmt.Sprintf("writes `%s` to `%s`", a.Value, variable)
}

func holding(locks []string) string {
	return when(len(locks) > 0, "holding `"+strings.Join(locks, "` and `")+"`")
}
