package dashboard

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const (
	tracesPerPage   = 50
	processesShown  = 300
	sessionsOfTrace = 10
)

// referenceTo names a trace exactly. One outside the library may share its name with one inside.
func referenceTo(name, path string, outside bool) string {
	if outside {
		return path
	}
	return name
}

// traceName reads the name in the path. Echo leaves it escaped if it holds a slash or was escaped in an unusual way.
func traceName(c echo.Context) string {
	if name, err := url.PathUnescape(c.Param("name")); err == nil && c.Request().URL.RawPath != "" {
		return name
	}
	return c.Param("name")
}

type traceRow struct {
	traces.Entry
	URL string
}

type tracesPage struct {
	Traces []traceRow
	Pager  pager
}

func (d *dashboard) showTraces(c echo.Context) error {
	entries := d.App.Traces.List()
	rest := entries[min(len(entries), (pageNumber(c)-1)*tracesPerPage):]
	page := tracesPage{Pager: numberedPager(c, len(rest) > tracesPerPage)}
	for _, entry := range rest[:min(len(rest), tracesPerPage)] {
		page.Traces = append(page.Traces, traceRow{entry, traceURL(referenceTo(entry.Name, entry.Path, entry.ReadOnly))})
	}
	return render(c, frame{Template: "traces", Title: "Traces", Tab: "traces"}, page)
}

type processNode struct {
	*traces.Process
	Command  string
	Earlier  []string // the programs that it ran before its last exec
	Failed   bool
	Children []*processNode
}

type tracePage struct {
	*traces.Trace
	URL      string
	Summary  *traces.Index
	Roots    []*processNode
	Omitted  int
	Problems []string
	Sessions []store.ListedSession

	Pattern, OutputProblem string
	Output                 query.Output
	MomentsIn              string // the session whose pages show the output's moments, if there is one
	Pager                  pager
}

func (d *dashboard) showTrace(c echo.Context) error {
	ctx := c.Request().Context()
	trace, err := d.App.Traces.Find(traceName(c))
	if err != nil {
		return err
	}
	page := tracePage{
		Trace: trace, URL: traceURL(referenceTo(trace.Name, trace.Path, trace.ReadOnly)),
		Problems: trace.Warnings(), Pattern: c.QueryParam("pattern"),
	}
	if page.Summary, err = trace.Index(); err != nil {
		return err
	}
	if problem := trace.CheckReplayable(); problem != nil {
		page.Problems = append([]string{problem.Error()}, page.Problems...)
	}
	page.Roots, page.Omitted = processTree(page.Summary, trace.FailedProcess(page.Summary))
	if page.Sessions, err = d.App.Store.SearchSessions(ctx, store.SessionSearch{TraceID: trace.ID, Limit: sessionsOfTrace}); err != nil {
		return err
	} else if len(page.Sessions) > 0 {
		page.MomentsIn = page.Sessions[0].ID
	}
	cursor := view.Page{Cursor: c.QueryParam("cursor")}
	if page.Output, err = d.App.Queries.Output(ctx, query.OutputRequest{Trace: trace.Path, Pattern: page.Pattern, Page: cursor}); err != nil {
		page.OutputProblem = err.Error()
	}
	if cursor.Cursor != "" {
		page.Pager.Previous = withParameter(c, "cursor", "")
	}
	if page.Output.Cursor != "" {
		page.Pager.Next = withParameter(c, "cursor", page.Output.Cursor)
	}
	return render(c, frame{Template: "trace", Title: trace.Name, Tab: "traces"}, page)
}

// processTree holds the first processes, and the one that failed wherever it comes.
func processTree(index *traces.Index, failed *traces.Process) (roots []*processNode, omitted int) {
	byPid := map[int]*processNode{}
	for n, process := range index.Processes {
		if n >= processesShown && process != failed {
			omitted++
			continue
		}
		node := &processNode{Process: process, Command: session.CommandOf(process), Failed: process.Exit != nil && *process.Exit != (traces.Exit{})}
		for _, image := range last(process.Images[:len(process.Images)-1], itemsInLine) {
			if !image.Forked {
				node.Earlier = append(node.Earlier, view.Shorten(view.Printable(strings.Join(image.Args, " ")), maxSubject))
			}
		}
		if parent := byPid[process.Ppid]; parent != nil {
			parent.Children = append(parent.Children, node)
		} else {
			roots = append(roots, node)
		}
		byPid[process.Pid] = node
	}
	return roots, omitted
}

func (d *dashboard) diagnose(c echo.Context) error {
	reply, err := d.act(c, "diagnose", map[string]string{"trace": traceName(c)})
	if err != nil {
		return err
	}
	if id := reply.text("session_id"); id != "" {
		return c.Redirect(http.StatusSeeOther, sessionURL(id))
	}
	return c.Redirect(http.StatusSeeOther, "/?after=diagnose")
}

// confirmDelete looks in the list, because a damaged trace cannot be opened and must be deletable too.
func (d *dashboard) confirmDelete(c echo.Context) error {
	for _, entry := range d.App.Traces.List() {
		if entry.Name == traceName(c) && !entry.ReadOnly {
			return render(c, frame{Template: "delete", Title: "Delete " + entry.Name, Tab: "traces"}, traceRow{entry, traceURL(entry.Name)})
		}
	}
	return fault.New(fault.NotFound, "The library has no trace named %.200q.", traceName(c)).Then("It may have been deleted already.")
}

func (d *dashboard) deleteTrace(c echo.Context) error {
	if _, err := d.act(c, "trace_delete", map[string]string{"trace": traceName(c)}); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, "/traces?after=delete")
}
