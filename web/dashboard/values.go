package dashboard

import (
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
)

// valuePage is an expression that was typed, or some parts of a value. The script takes it into the moment's page.
type valuePage struct {
	Here    viewpoint
	Typed   bool
	Opened  query.OpenedValue
	Shown   int // the parts on this page and before it
	Problem string
}

// Left is how many parts are still to come, or 0 if that is not known.
func (p valuePage) Left() int {
	if p.Opened.Total == nil {
		return 0
	}
	return *p.Opened.Total - p.Shown
}

// showValue takes a form and never a link, because an expression can run code.
func (d *dashboard) showValue(c echo.Context) (err error) {
	page := valuePage{Typed: c.FormValue("cursor") == ""}
	if page.Here, err = viewpointIn(c.FormValue); err != nil {
		return err
	}
	first, err := view.Page{Cursor: c.FormValue("cursor")}.Offset()
	if err != nil {
		return err
	}
	asked := look{Viewpoint: page.Here.Viewpoint, Expression: c.FormValue("expression"), Cursor: first}
	err = d.audited(c, lookAtValue, asked, func() (glimpse, error) {
		page.Opened, err = d.App.Queries.OpenAt(c.Request().Context(), asked.Viewpoint, asked.Expression, first)
		return glimpse{Moment: asked.Moment, Value: view.Shorten(string(page.Opened.Value.Value), maxSentence)}, err
	})
	if fault.CodeOf(err) != fault.Internal {
		page.Problem, page.Opened = err.Error(), query.OpenedValue{}
		page.Opened.Name = view.Shorten(strings.TrimSpace(asked.Expression), maxSubject)
	} else if err != nil {
		return err
	}
	page.Shown = first + len(page.Opened.Parts)
	return render(c, frame{Template: "value", Title: page.Opened.Name, Tab: "sessions"}, page)
}

// pointsAtHeap reports whether a value may, so that allocation has something to say. Go's heap is its own.
func pointsAtHeap(v query.SeenValue) bool {
	kind := strings.TrimSuffix(strings.TrimSpace(string(v.Type)), " const")
	isPointer := strings.HasSuffix(kind, "*") || strings.HasPrefix(kind, "*mut ") || strings.HasPrefix(kind, "*const ")
	return isPointer && v.Value != "0x0"
}
