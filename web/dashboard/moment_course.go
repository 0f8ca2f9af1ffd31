package dashboard

import (
	"cmp"
	"net/http"
	"path"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/session"
)

// courseKey explains the marks on the lines that ran in a frame's call.
type courseKey struct {
	URL      string // of the page that has the marks, if this one does not
	Function string
	Problem  string
}

// countsKey explains the counts beside the lines.
type countsKey struct {
	URL  string // of the page that has them, if this one does not
	Note string
}

// with returns the page's own address with one more parameter.
func (p momentPage) with(c echo.Context, name, value string) string {
	if c.Request().Method != http.MethodGet { // a step was refused, and its form had the viewpoint
		return p.Here.URL(name, value)
	}
	asked := c.Request().URL.Query()
	asked.Del("after")
	asked.Set(name, value)
	return momentURL(p.Here.SessionID, p.Here.Moment) + "?" + asked.Encode()
}

// countRuns counts only when asked, because that replays the whole process.
func (d *dashboard) countRuns(c echo.Context, page *momentPage) error {
	pane, here := &page.Source, page.Here
	if c.QueryParam("runs") == "" {
		pane.Counts.URL = page.with(c, "runs", "counted")
		return nil
	}
	var counts query.LineCounts
	err := d.audited(c, lookAtCounts, look{Viewpoint: here.Viewpoint}, func() (_ glimpse, err error) {
		counts, err = d.App.Queries.LineCounts(c.Request().Context(), query.CountsRequest{
			Ref: session.Ref{SessionID: here.SessionID}, When: query.When{Moment: here.Moment},
			File: string(pane.File), First: pane.Lines[0].Number, Last: pane.Lines[len(pane.Lines)-1].Number,
		})
		return glimpse{Moment: here.Moment}, err
	})
	if fault.CodeOf(err) != fault.Internal {
		pane.Counts.Note = err.Error()
		return nil
	}
	pane.Counts.Note = "The counts are of the whole process. " + counts.Note
	for n, line := range pane.Lines {
		if count, hasCode := counts.Lines[line.Number]; hasCode {
			pane.Lines[n].Runs = timesRun(count.Runs, count.AtLeast)
		}
	}
	return err
}

// markCourse marks the lines only when asked, because that may replay the whole call. The script asks.
func (d *dashboard) markCourse(c echo.Context, page *momentPage) error {
	pane := &page.Source
	if c.QueryParam("lines") == "" {
		pane.Course.URL = page.with(c, "lines", "ran")
		return nil
	}
	var course query.Course
	err := d.audited(c, lookAtLines, look{Viewpoint: page.Here.Viewpoint}, func() (_ glimpse, err error) {
		course, err = d.App.Queries.CourseAt(c.Request().Context(), page.Here.Viewpoint)
		return glimpse{Moment: page.Here.Moment}, err
	})
	switch {
	case fault.CodeOf(err) != fault.Internal:
		pane.Course.Problem = err.Error()
	case err != nil:
		return err
	case course.Function == "":
		pane.Course.Problem = "The start of this call is not known, so its lines are not marked."
	}
	pane.Course.Function = course.Function
	pane.mark(course, page.Here)
	return nil
}

func (pane *sourcePane) mark(course query.Course, here viewpoint) {
	for _, ran := range course.Lines {
		n := ran.Line - pane.Lines[0].Number
		if ran.File != path.Clean(string(pane.File)) || n < 0 || n >= len(pane.Lines) {
			continue
		}
		line := &pane.Lines[n]
		if line.Run = "never"; ran.First == "" {
			continue
		}
		line.Run = cmp.Or(when(ran.Later, "later"), "ran")
		line.First = viewpoint{query.Viewpoint{SessionID: here.SessionID, Moment: ran.First}, here.Call}.URL()
	}
}
