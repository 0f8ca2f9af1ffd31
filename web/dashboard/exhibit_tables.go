package dashboard

import (
	"cmp"
	"fmt"

	"github.com/rrscope/rrscope/app/query"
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
		site := view.Site{Place: trace.Place, Source: step.Source}
		site.Line = cmp.Or(view.Number(step.Line), site.Line)
		e.add(link{spot: spotOf(site, step.Moment), Detail: step.Folded, Value: assignments(step.Changed)})
	}
	return e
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
