package dashboard

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
)

// Choice is how a form names the trace.
func (r traceRow) Choice() string { return r.Made + "/" + r.Name }

func replaced(name string) error {
	return fault.New(fault.Conflict, "The trace %q on that page has gone, and a newer one has taken its name.", name).
		Then("Nothing was done. Reload the page to see the newer one.")
}

// chosenTraces returns those of a request's traces that are still there, and how many it named.
// It looks in the list, because a damaged trace cannot be opened and must be deletable too.
func (d *dashboard) chosenTraces(c echo.Context) (rows []traceRow, named int, err error) {
	form, err := c.FormParams()
	if err != nil {
		return nil, 0, fault.New(fault.Invalid, "The list of traces could not be read.")
	}
	choices := form["trace"]
	if len(choices) == 0 && c.Param("name") != "" {
		choices = []string{form.Get("made") + "/" + traceName(c)}
	}
	byName := map[string]traceRow{}
	for _, entry := range d.App.Traces.List() {
		if row := rowOf(entry); row.Deletable() {
			byName[row.Name] = row
		}
	}
	for _, choice := range choices {
		made, name, _ := strings.Cut(choice, "/")
		if row, found := byName[name]; found && cmp.Or(made, row.Made) != row.Made {
			return nil, 0, replaced(name)
		} else if found && !slices.Contains(rows, row) {
			rows = append(rows, row)
		}
	}
	return rows, len(choices), nil
}

// listPage returns the page of the list that a request came from.
func listPage(c echo.Context, notice string) string {
	back, err := url.Parse(c.FormValue("back"))
	if err != nil {
		back = &url.URL{}
	}
	query := back.Query()
	if notice != "" {
		query.Set("after", notice)
	}
	return (&url.URL{Path: "/traces", RawQuery: query.Encode()}).String()
}

type deletePage struct {
	Traces []traceRow
	Size   int64
	Back   string
}

func (d *dashboard) confirmDelete(c echo.Context) error {
	rows, named, err := d.chosenTraces(c)
	switch {
	case err != nil:
		return err
	case named == 0:
		return c.Redirect(http.StatusSeeOther, listPage(c, "nothing"))
	case len(rows) == 0 && c.Param("name") != "":
		return fault.New(fault.NotFound, "The library has no trace named %.200q.", traceName(c)).Then("It may have been deleted already.")
	case len(rows) == 0:
		return c.Redirect(http.StatusSeeOther, listPage(c, "deletes"))
	}
	page := deletePage{Traces: rows, Back: listPage(c, "")}
	for _, row := range rows {
		page.Size += row.Size
	}
	return render(c, frame{Template: "delete", Title: "Delete " + plural(len(rows), "trace"), Tab: "traces"}, page)
}

// deleteTraces takes a trace that has gone for one that it deleted, since a form may be sent twice.
func (d *dashboard) deleteTraces(c echo.Context) error {
	rows, named, err := d.chosenTraces(c)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if _, err := d.act(c, "trace_delete", map[string]string{"trace": row.Name}); err != nil && fault.CodeOf(err) != fault.NotFound {
			return err
		}
	}
	if named > 1 {
		return c.Redirect(http.StatusSeeOther, listPage(c, "deletes"))
	}
	return c.Redirect(http.StatusSeeOther, listPage(c, "delete"))
}
