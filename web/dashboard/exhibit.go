package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// exhibit is the moments that a query answered with.
type exhibit struct {
	Chain   bool   // drawn under the call and on the timeline; otherwise a table inside it
	Reverse bool   // it goes backwards in time, as part of the agent's path
	About   string // says what a link is, to one who has opened it
	Links   []link
	Ending  string
	Inputs  []view.Var
	Next    []suggestion
	More    string // where a form asks for the next page
}

// Listed reports whether there is a table to show.
func (e exhibit) Listed() bool {
	return !e.Chain && (len(e.Links) > 0 || e.Ending != "" || len(e.Next) > 0)
}

// link is one moment of an exhibit.
type link struct {
	spot
	Label, Detail string
	Value         string
	Tone          string // "origin" or "bad", for the ones that matter most
	ThreadID      int    // 0 if all links share a thread
	Done          bool   // its moment is just after its line did the work, and may be on the next
	Here          bool   // it is the moment on the page
	sessionID     string // empty for the call's own
}

func exhibitOf(row store.AuditRow) (e exhibit) {
	switch row.Tool {
	case "value_origin":
		e = originChain(decode[query.Origin](row.Reply))
	case "allocation":
		e = blockLife(decode[query.Allocation](row.Reply))
	case "value_history":
		e = writeTable(decode[query.History](row.Reply))
	case "calls":
		e = hitTable(decode[query.Calls](row.Reply))
	case "call_trace":
		e = stepTable(decode[query.CallTrace](row.Reply))
	case "output":
		e = outputTable(decode[query.Output](row.Reply))
	}
	oneThread := !slices.ContainsFunc(e.Links, func(l link) bool { return l.ThreadID != e.Links[0].ThreadID })
	for i := range e.Links {
		l := &e.Links[i]
		if l.sessionID = cmp.Or(l.sessionID, row.SessionID); l.sessionID != "" && l.Moment != "" {
			l.URL = viewpoint{query.Viewpoint{SessionID: l.sessionID, Moment: l.Moment}, row.ID}.URL()
		}
		if oneThread {
			l.ThreadID = 0
		}
	}
	return e
}

func via(function string) string {
	if function == "" {
		return ""
	}
	return "through " + function
}

func originChain(origin query.Origin) exhibit {
	e := exhibit{Chain: true, Reverse: true, Ending: strings.TrimSpace(origin.End.Description + " " + origin.Caveat), Inputs: origin.End.Inputs}
	e.About = "The origin of `" + origin.Expression + "`"
	for _, hop := range origin.Hops {
		e.Links = append(e.Links, link{
			spot: spot{Site: hop.Site, Moment: hop.Moment}, Label: hop.Action, Detail: via(hop.Via), Value: hop.Value, ThreadID: hop.ThreadID,
		})
	}
	// A chain that was cut off has no origin to point at.
	cutOff := origin.Cursor != "" || slices.Contains([]string{"depth", "interrupted", "lost", "optimized-out"}, origin.End.Reason)
	if len(e.Links) > 0 && !cutOff {
		e.Links[len(e.Links)-1].Tone = "origin"
	}
	return e
}

func blockLife(life query.Allocation) exhibit {
	e := exhibit{Chain: true, About: "The heap block of `" + life.Expression + "`"}
	for _, event := range life.Events {
		l := link{spot: spot{Site: event.Site, Moment: event.Moment}, Label: event.Event, Value: event.Call, ThreadID: event.ThreadID}
		if strings.HasPrefix(event.Event, "freed") && life.State != "live" {
			l.Tone = "bad"
		}
		var callers []string
		for _, frame := range event.Stack {
			if frame.User && frame.Place != event.Place && len(callers) < 3 {
				callers = append(callers, string(frame.Function))
			}
		}
		if len(callers) > 0 {
			l.Detail = "called from " + strings.Join(callers, " ← ")
		}
		e.Links = append(e.Links, l)
	}
	if block := life.Block; block != nil && block.Offset > 0 {
		e.Ending = fmt.Sprintf("`%s` points %d bytes into the %d-byte block at `%s`.", life.Expression, block.Offset, block.Size, block.Address)
	}
	return e
}

func writeTable(history query.History) (e exhibit) {
	e.About = "A write to `" + history.Expression + "`"
	for _, write := range history.Writes {
		e.Links = append(e.Links, link{
			spot: spot{Site: write.Site, Moment: write.Moment}, Value: write.Before + " → " + write.After, Detail: via(write.Via), ThreadID: write.ThreadID,
			Done: true,
		})
	}
	return e
}

func hitTable(calls query.Calls) (e exhibit) {
	e.About, e.Ending = "The hits of `"+calls.Location+"`", calls.Note
	for _, hit := range calls.Hits {
		values := slices.Concat(assignments(hit.Args), assignments(hit.Print))
		if hit.ReturnValue != "" {
			values = append(values, "returned "+hit.ReturnValue)
		}
		e.Links = append(e.Links, link{
			spot:  spot{Site: view.Site{Place: hit.Place}, Moment: hit.Moment},
			Label: fmt.Sprint("hit ", hit.Number), Value: strings.Join(values, ", "), ThreadID: hit.ThreadID,
		})
	}
	return e
}

func stepTable(trace query.CallTrace) (e exhibit) {
	e.About = "A line of the call of `" + string(trace.Function) + "`"
	for _, step := range trace.Steps {
		site := view.Site{Place: trace.Place, Source: step.Source}
		site.Line = cmp.Or(view.Number(step.Line), site.Line)
		e.Links = append(e.Links, link{
			spot: spot{Site: site, Moment: step.Moment}, Detail: step.Folded, Value: strings.Join(assignments(step.Changed), ", "),
		})
	}
	return e
}

func outputTable(output query.Output) (e exhibit) {
	e.About = "The program's output"
	for _, line := range output.Lines {
		e.Links = append(e.Links, link{spot: spot{Moment: line.Moment}, Label: fmt.Sprintf("%s of %d", line.Stream, line.Pid), Value: line.Text})
	}
	return e
}

func assignments(values map[string]string) (shown []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		shown = append(shown, name+" = "+values[name])
	}
	return shown
}
