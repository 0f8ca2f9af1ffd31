package dashboard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const tracesPerPage = 50

// traceRow is one trace of the list.
type traceRow struct {
	traces.Entry
	traces.Condition
	Reference, URL string
	Made           string
}

// madeAt is what a form carries to tell its trace from a later one of the same name.
func madeAt(created time.Time) string { return strconv.FormatInt(created.UnixNano(), 10) }

func rowOf(entry traces.Entry) traceRow {
	reference := referenceTo(entry.Name, entry.Path, entry.ReadOnly)
	return traceRow{Entry: entry, Reference: reference, URL: traceURL(reference), Made: madeAt(entry.CreatedAt)}
}

// Deletable reports whether the trace is ours, and nothing is still writing it.
func (r traceRow) Deletable() bool {
	return !r.ReadOnly && (r.State == traces.Complete || r.State == traces.Abandoned)
}

// traceOrders are the values of the parameter "sort". The list comes newest first.
var traceOrders = map[string]func(a, b traces.Entry) int{
	"name":     func(a, b traces.Entry) int { return cmp.Compare(folded(a.Name), folded(b.Name)) },
	"-name":    func(a, b traces.Entry) int { return cmp.Compare(folded(b.Name), folded(a.Name)) },
	"largest":  func(a, b traces.Entry) int { return cmp.Compare(b.Size, a.Size) },
	"smallest": func(a, b traces.Entry) int { return cmp.Compare(a.Size, b.Size) },
	"oldest":   func(a, b traces.Entry) int { return a.CreatedAt.Compare(b.CreatedAt) },
}

func folded(text string) string { return cases.Fold().String(norm.NFC.String(text)) }

// column is a heading that sorts the list, or turns it round if it is sorted so already.
type column struct {
	Title, URL, Arrow string
}

func columnOf(c echo.Context, title, first, second string, arrows [2]string) column {
	switch c.QueryParam("sort") {
	case first:
		return column{title, withParameter(c, "sort", second), arrows[0]}
	case second:
		return column{title, withParameter(c, "sort", first), arrows[1]}
	}
	return column{title, withParameter(c, "sort", first), ""}
}

type tracesPage struct {
	Search, Sort     string
	Here             string // this page's address, to come back to
	Traces           []traceRow
	Count            int // of all pages, as is Size
	Size             int64
	Room             host.Room
	Name, Bytes, Age column
	Pager            pager
}

func (d *dashboard) showTraces(c echo.Context) (err error) {
	up, down := [2]string{"↑", "↓"}, [2]string{"↓", "↑"}
	page := tracesPage{
		Search: strings.TrimSpace(c.QueryParam("q")), Sort: c.QueryParam("sort"),
		Name: columnOf(c, "Name", "name", "-name", up), Bytes: columnOf(c, "Size", "largest", "smallest", down), Age: columnOf(c, "Recorded", "", "oldest", down),
	}
	if page.Room, err = host.MeasureRoom(d.App.Config); err != nil {
		return err
	}
	entries := matching(d.App.Traces.List(), page.Search)
	if order := traceOrders[page.Sort]; order != nil {
		slices.SortStableFunc(entries, order)
	}
	for _, entry := range entries {
		page.Count, page.Size = page.Count+1, page.Size+entry.Size
	}
	// A delete may have emptied the page that it came from.
	number := min(pageNumber(c), max(0, len(entries)-1)/tracesPerPage+1)
	rest := entries[(number-1)*tracesPerPage:]
	page.Here, page.Pager = withParameter(c, "page", strconv.Itoa(number)), pagerAround(c, number, len(rest) > tracesPerPage)
	page.Pager.Sorted = traceOrders[page.Sort] != nil
	for _, entry := range rest[:min(len(rest), tracesPerPage)] {
		row := rowOf(entry)
		row.Condition = d.App.Traces.Condition(entry)
		page.Traces = append(page.Traces, row)
	}
	return render(c, frame{Template: "traces", Title: "Traces", Tab: "traces"}, page)
}

func matching(entries []traces.Entry, search string) []traces.Entry {
	terms := searchTerms(folded(view.Shorten(search, maxSearchBytes)))
	return slices.DeleteFunc(entries, func(entry traces.Entry) bool {
		name := folded(entry.Name)
		return slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(name, term) })
	})
}
