package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

func writeTable(history query.History) (e exhibit) {
	e.About, e.InOrder = "A write to `"+history.Expression+"`", !history.NewestFirst
	for _, write := range history.Writes {
		l := e.add(link{
			spot: spotOf(write.Site, write.Moment), Value: write.Before + " → " + write.After, Task: taskName(write.ThreadID, write.GoroutineID), Done: true,
			Detail: listOf(via(write.Via), when(write.EarlierOwner, "to an earlier object at this address")),
		})
		if write.Read {
			e.About, l.Label, l.Value = "A use of `"+history.Expression+"`", "read", write.After
		}
	}
	if history.Unreadable > 0 {
		e.Ending = leftOut(history.Unreadable, "write")
	}
	return e
}

func hitTable(calls query.Calls) (e exhibit) {
	e.About, e.Ending, e.InOrder = "The hits of `"+calls.Location+"`", calls.Note, len(calls.Hits) > 1 && calls.Hits[0].Number < calls.Hits[1].Number
	for _, hit := range calls.Hits {
		e.add(link{
			spot: spotOf(view.Site{Place: hit.Place}, hit.Moment), Label: fmt.Sprint("hit ", hit.Number), Task: taskName(hit.ThreadID, hit.GoroutineID),
			Detail: listOf(when(hit.Inlined, "inlined"), when(hit.Threw, "did not return"), callerOf(hit)),
			Value:  listOf(assignments(hit.Args), assignments(hit.Print), when(hit.ReturnValue != "", "returned "+hit.ReturnValue)),
		})
	}
	if calls.Unreadable > 0 {
		e.Warnings = []string{leftOut(calls.Unreadable, "hit")}
	}
	return e
}

func callerOf(hit query.Hit) string {
	if hit.Caller == nil {
		return ""
	}
	return "called from " + hit.Caller.String()
}

func leftOut(count int, noun string) string {
	return "Left out: " + plural(count, noun) + " for which the condition could not be evaluated."
}

func stepTable(trace query.CallTrace) (e exhibit) {
	e.About, e.InOrder = "A line of the call of `"+string(trace.Function)+"`", true
	for _, step := range trace.Steps {
		place := view.Place{Function: cmp.Or(view.Text(step.Function), trace.Function), File: cmp.Or(view.Text(step.File), trace.File), Line: view.Number(step.Line)}
		e.add(link{
			spot: spotOf(view.Site{Place: place, Source: step.Source}, step.Moment), Value: effectsOf(step.Changed, step.Effects),
			Detail: listOf(step.Folded, when(step.Turn != query.Turn{}, step.Turn.String()), othersRan(step.Effects)),
		})
		for _, turn := range step.Turns {
			label := "a turn through lines " + numbered(turn.Lines)
			if turn.Times != "" {
				label = turn.Times + " turns"
			}
			e.add(link{Label: "↻ " + label, Value: effectsOf(turn.Changed, turn.Effects), Detail: othersRan(turn.Effects)})
		}
	}
	e.Ending = listOf(when(len(trace.Args) > 0, "Called with `"+assignments(trace.Args)+"`"),
		when(len(trace.Watching) > 0, "starting from `"+assignments(trace.Watching)+"`"), when(trace.ReturnValue != "", "it returned `"+trace.ReturnValue+"`"))
	if e.Ending != "" {
		e.Ending = strings.ToUpper(e.Ending[:1]) + e.Ending[1:] + "."
	}
	return e
}

func effectsOf(changed map[string]string, effects query.Effects) string {
	all := map[string]string{}
	for _, values := range []map[string]string{changed, effects.Wrote, effects.Watched} {
		maps.Copy(all, values)
	}
	return assignments(all)
}

func othersRan(effects query.Effects) string {
	return when(effects.OthersRan, "while another thread ran")
}

// countedLines is a listing that says how often each line ran.
func countedLines(listing session.Listing) (e exhibit) {
	if !slices.ContainsFunc(listing.Lines, func(line view.SourceLine) bool { return line.Runs != nil }) {
		return e
	}
	place := view.Place{File: listing.File, Line: listing.CurrentLine}
	e.Listing, e.Ending = highlight(place, listing.Lines, math.MaxInt32), listing.Note
	for n, line := range listing.Lines {
		if line.Runs != nil {
			e.Listing[n].Runs = timesRun(*line.Runs, line.AtLeast)
		}
	}
	return e
}

func timesRun(runs int, atLeast bool) string {
	return when(atLeast, "≥") + humanize.Comma(int64(runs)) + "×"
}

func outputTable(output query.Output) (e exhibit) {
	e.About, e.Ending = "The program's output", output.Caveat
	for _, line := range output.Lines {
		l := e.add(link{spot: spot{Moment: line.Moment}, Label: fmt.Sprintf("%s of %d", line.Stream, line.Pid), Value: line.Text})
		if line.Printed != nil {
			l.spot = spotOf(line.Printed.Site, line.Printed.Moment)
		}
	}
	return e
}
