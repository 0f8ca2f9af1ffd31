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

// exhibit is the moments that a query answered with. Unless it is a chain, boards or a tree, they are a table.
type exhibit struct {
	About string // says what a link is, to one who has opened it
	Links []*link

	Chain   bool // drawn under the call and on the timeline
	Reverse bool // it goes backwards in time, as part of the agent's path
	InOrder bool // its rows go forwards in time
	Sides   []side
	Boards  []board
	Tree    []*branch
	Listing []codeLine

	Warnings []string
	Ending   string
	Inputs   []view.Var
	Next     []suggestion
	More     string // where a form asks for the next page
}

// Drawn reports whether it is worth showing without being asked for.
func (e exhibit) Drawn() bool {
	return (e.Chain && (len(e.Links) > 0 || e.Ending != "")) || len(e.Sides) > 0 || len(e.Boards) > 0
}

// Listed reports whether there is a table or a tree to show.
func (e exhibit) Listed() bool {
	return !e.Drawn() && (len(e.Links) > 0 || len(e.Listing) > 0 || e.Ending != "" || len(e.Next) > 0)
}

// The links that stand apart from an exhibit's main run.
const (
	leading  = "leading"  // what to look at first
	trailing = "trailing" // what lies beyond a chain's end
)

// Part returns the links of one part.
func (e exhibit) Part(name string) []*link {
	return slices.DeleteFunc(slices.Clone(e.Links), func(l *link) bool { return l.Part != name })
}

// link is one moment of an exhibit.
type link struct {
	spot
	Part          string // leading or trailing, if it is not one of the exhibit's main run
	Label, Detail string
	Value         string
	Tone          string       // "origin" or "bad", for the ones that matter most
	Task          string       // its thread or goroutine; empty if all links share one
	Asks          []suggestion // the questions that start from it
	Done          bool         // its moment is just after its line did the work, and may be on the next
	Here          bool         // it is the moment on the page

	sessionID string // empty for the call's own
	frame     *int   // nil for the usual one
	pinned    bool   // it is on the timeline, although not of a chain
	proposals []proposal
}

// exhibits draw a reply, by its tool's name.
var exhibits = map[string]func(reply string) exhibit{
	"value_origin":  reading(originChain),
	"output_origin": reading(printedChain),
	"allocation":    reading(blockLife),
	"why":           reading(decisionChain),
	"compare":       reading(comparisonBoards),
	"races":         reading(raceBoards),
	"value_history": reading(writeTable),
	"calls":         reading(hitTable),
	"call_trace":    reading(stepTable),
	"call_tree":     reading(callTree),
	"source_list":   reading(countedLines),
	"output":        reading(outputTable),
}

func reading[Reply any](draw func(Reply) exhibit) func(string) exhibit {
	return func(reply string) exhibit { return draw(decode[Reply](reply)) }
}

func exhibitOf(row store.AuditRow) (e exhibit) {
	if draw, known := exhibits[row.Tool]; known {
		e = draw(row.Reply)
	}
	tasks := map[string]bool{"": true}
	for _, l := range e.Links {
		tasks[l.Task] = true
	}
	for _, l := range e.Links {
		l.sessionID = cmp.Or(l.sessionID, row.SessionID)
		from := viewpoint{Viewpoint: query.Viewpoint{SessionID: l.sessionID, Moment: l.Moment, FrameNum: l.frame}}
		for _, p := range l.proposals {
			if s := p.suggestion(from); s.Action != "" {
				l.Asks = append(l.Asks, s)
			}
		}
		if from.Call = row.ID; l.sessionID != "" && l.Moment != "" {
			l.URL = from.URL()
		}
		if len(tasks) <= 2 {
			l.Task = ""
		}
	}
	return e
}

// dropRepeatedAsks leaves a question that the answer suggests to stand once, with its reason.
func (e exhibit) dropRepeatedAsks() {
	for _, l := range e.Links {
		l.Asks = slices.DeleteFunc(l.Asks, func(ask suggestion) bool {
			return slices.ContainsFunc(e.Next, func(next suggestion) bool { return next.question == ask.question })
		})
	}
}

// add makes a link one of the exhibit's.
func (e *exhibit) add(l link) *link {
	e.Links = append(e.Links, &l)
	return &l
}

func spotOf(site view.Site, moment string) spot { return spot{Site: site, Moment: moment} }

func via(function string) string {
	if function == "" {
		return ""
	}
	return "through " + function
}

func taskName(threadID, goroutineID int) string {
	switch {
	case goroutineID != 0:
		return fmt.Sprint("goroutine ", goroutineID)
	case threadID != 0:
		return fmt.Sprint("thread ", threadID)
	}
	return ""
}

// listOf joins the parts that are not empty.
func listOf(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func numbered(lines []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(lines), "[]"), " ", ", ")
}

// when returns words that hold only sometimes.
func when(holds bool, words string) string {
	if holds {
		return words
	}
	return ""
}

func assignments(values map[string]string) string {
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		shown = append(shown, name+" = "+values[name])
	}
	return listOf(shown...)
}
