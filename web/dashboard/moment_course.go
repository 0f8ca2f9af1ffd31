package dashboard

import (
	"cmp"
	"net/http"
	"path"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
)

// courseKey explains the marks on the lines that ran in a frame's call.
type courseKey struct {
	URL      string // of the page that has the marks, if this one does not
	Function string
	Problem  string
}

// markCourse marks the lines only when asked, because that may replay the whole call. The script asks.
func (d *dashboard) markCourse(c echo.Context, page *momentPage) error {
	pane := &page.Source
	if c.QueryParam("lines") == "" {
		asked := c.Request().URL.Query()
		asked.Del("after")
		asked.Set("lines", "ran")
		pane.Course.URL = momentURL(page.Here.SessionID, page.Here.Moment) + "?" + asked.Encode()
		if c.Request().Method != http.MethodGet { // a step was refused, and its form had the viewpoint
			pane.Course.URL = page.Here.URL("lines", "ran")
		}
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
