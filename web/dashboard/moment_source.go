package dashboard

import (
	"fmt"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
)

const (
	linesBefore, linesAfter = 8, 12
	linesBeforeOnAPhone     = 3
	moreLines               = 40
	maxReach                = 1000
)

// sourcePane is the source around the marked line of a moment's page.
type sourcePane struct {
	view.Site
	Lines          []sourceLine
	Earlier, Later string // the addresses that show more
	AllEarlier     bool   // except on a phone
	Missing        string
	Course         courseKey
	Counts         countsKey
}

type sourceLine struct {
	codeLine
	Tag string // tells the marked line from the one that the program has gone on to
	Far bool   // too far above the marked line for a phone

	Run   string // in the frame's call: ran, later or never. It is empty for a line that has none of the function's code.
	First string // the address of its first run in that call
	Own   bool   // the frame is at it
}

// sourceOf reads the file afresh, so that one that has been put back shows. The moment of a write is just
// after it, often on the next line already: the line that the link named is then the marked one.
func sourceOf(c echo.Context, sources *source.Finder, v viewpoint, sight query.Sight, cited *link) (pane sourcePane) {
	pane.Place = sight.Place
	if cited != nil && cited.Done && cited.File != "" {
		pane.Place = cited.Place
	}
	file, err := sources.FindIn(pane.Place, sight.Program)
	if err != nil {
		pane.Missing = err.Error()
		return pane
	}
	marked := int(pane.Line)
	before, after := reach(c, "above", linesBefore), reach(c, "below", linesAfter)
	pane.SourceWarning = file.Warning
	for _, line := range highlight(pane.Place, file.Around(marked, before, after), maxReach) {
		shown := sourceLine{codeLine: line, Far: before == linesBefore && line.Number < marked-linesBeforeOnAPhone}
		shown.Own = pane.File == sight.File && line.Number == int(sight.Line)
		switch moved := pane.File != sight.File || pane.Line != sight.Line; {
		case moved && line.Current:
			shown.Tag = "has just run"
		case moved && shown.Own:
			shown.Tag = "runs next"
		}
		pane.Lines = append(pane.Lines, shown)
	}
	showing := func(before, after int) string {
		return v.URL("above", strconv.Itoa(before), "below", strconv.Itoa(after))
	}
	if pane.AllEarlier = marked-before <= 1; before < maxReach && len(pane.Lines) > 0 && (!pane.AllEarlier || pane.Lines[0].Far) {
		pane.Earlier = showing(before+moreLines, after) + "#source"
	}
	if after < maxReach && marked+after < len(file.Lines) {
		pane.Later = fmt.Sprint(showing(before, after+moreLines), "#line-", marked+after)
	}
	return pane
}

func reach(c echo.Context, name string, usual int) int {
	return int(min(max(idParameter(c, name), int64(usual)), maxReach))
}

// requote supplies the lines that had no source when their call was made, and have now.
func (i *investigation) requote() {
	if d := &i.Diagnosis; d.Missing != "" {
		if file, err := i.sources.Find(d.Place); err == nil {
			d.Missing, d.Listing, d.SourceWarning = "", file.Around(int(d.Line), failureReach, failureReach), file.Warning
		}
	}
	quote := quoterOf(i.sources)
	quote(&i.Failure.Site)
	for _, calls := range [][]call{i.Calls, i.Earlier} {
		for _, c := range calls {
			for _, l := range c.Exhibit.Links {
				quote(&l.Site)
			}
		}
	}
}

// quoterOf looks for a missing file only once, since that may search the workspace.
func quoterOf(sources *source.Finder) func(*view.Site) {
	missing := map[view.Text]bool{"": true}
	return func(site *view.Site) {
		if site.Source == "" && !missing[site.File] {
			*site = sources.Site(site.Place)
			missing[site.File] = site.Source == ""
		}
	}
}
