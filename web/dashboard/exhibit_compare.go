package dashboard

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
)

// runNames are the lanes of a comparison.
var runNames = []string{"Failing run", "Passing run"}

// comparer draws two runs side by side.
type comparer struct {
	exhibit
	runs [2]query.ComparedRun
}

func comparisonBoards(found query.Comparison) exhibit {
	c := comparer{exhibit{About: "The comparison of two runs", Warnings: found.Notes}, [2]query.ComparedRun{found.Failing, found.Passing}}
	for lane, run := range c.runs {
		s := side{Name: runNames[lane], Command: run.Command}
		s.Detail = listOf("trace "+run.Trace, run.Part, fmt.Sprintf("%s, %d only here", plural(run.Lines, "line"), run.OnlyHere))
		s.URL = when(run.SessionID != "", sessionURL(run.SessionID))
		c.Sides = append(c.Sides, s)
	}
	for _, suspect := range found.Suspects {
		l := c.in(0, link{spot: spotOf(suspect.Site, suspect.Moment), Part: trailing, Label: suspect.Relation("the failure"), Value: assignments(suspect.Values)})
		if l.pinned = len(suspect.Signs) > 0; l.pinned {
			l.Part, l.Tone, l.Detail = leading, "bad", "and "+strings.Join(suspect.Signs, ", and ")
		}
	}
	var consequences []board
	for _, d := range found.Differences {
		if b := c.difference(d); d.Consequence {
			consequences = append(consequences, b)
		} else {
			c.Boards = append(c.Boards, b)
		}
	}
	for _, call := range found.Calls {
		c.Boards = append(c.Boards, c.call(call))
	}
	c.Boards = append(c.Boards, consequences...)
	return c.exhibit
}

// in adds a link to one of the runs. Its moment opens in that run's own session.
func (c *comparer) in(lane int, l link) *link {
	l.sessionID, l.pinned = c.runs[lane].SessionID, lane == 0 && len(c.Boards) == 0
	return c.add(l)
}

func (c *comparer) difference(d query.Difference) board {
	lane := 0
	if d.OnlyIn == "passing" {
		lane = 1
	}
	b := board{Lanes: runNames, Heading: prose(fmt.Sprintf("Only the %s run reached `%s`.", d.OnlyIn, d.Place))}
	b.tagIf(d.Feeds, "The failure depends on it", "bad")
	b.tagIf(d.Changed, "Changed source", "stale")
	b.tagIf(d.Consequence, "Follows from the failure", "")
	if decision := d.DecidedBy; decision != nil {
		var row [2]*link
		for side, visit := range []*query.ComparedVisit{decision.Failing, decision.Passing} {
			if row[side] = (&link{Label: "Never came to this " + decision.Kind + "."}); visit != nil {
				row[side] = c.in(side, link{spot: spotOf(decision.Site, visit.Moment), Label: "the " + decision.Kind + " that decided it", Value: assignments(visit.Values)})
			}
		}
		b.Rows = append(b.Rows, row)
	}
	var row [2]*link
	row[lane] = c.in(lane, link{
		spot: spotOf(d.Site, d.Moment), Tone: when(lane == 0 && !d.Consequence, "bad"),
		Label: "ran only in the " + d.OnlyIn + " run", Detail: when(len(d.Lines) > 1, view.Shorten("lines "+numbered(d.Lines), maxQuote)),
	})
	row[1-lane] = &link{Label: cmp.Or(when(d.Changed, "Has no such line."), "Did not run it.")}
	b.Rows = append(b.Rows, row)
	return b
}

func (c *comparer) call(call query.CallDifference) board {
	var row [2]*link
	for lane, made := range []query.CallSide{call.Failing, call.Passing} {
		row[lane] = c.in(lane, link{
			spot: spotOf(view.Site{Place: call.Place}, made.Moment), Label: fmt.Sprint("call ", call.Number),
			Value: listOf(assignments(made.Args), when(made.Result != "", "returned "+made.Result)),
		})
	}
	heading := fmt.Sprintf("Call %d of `%s` differs in `%s`.", call.Number, call.Function, strings.Join(call.Differs, "`, `"))
	return board{Lanes: runNames, Heading: prose(heading), Rows: [][2]*link{row}}
}
