package dashboard

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const (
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

	Reference string // names it to a tool
	Threaded  bool
	Others    []traceRow // the newest that it could be compared with

	Pattern, OutputProblem string
	Output                 query.Output
	MomentsIn              string // the session whose pages show the output's moments, if there is one
	Pager                  pager
}

// Occurrence is which printing of its text a line of the output is, or 0 if the page does not have all the lines before it.
func (p tracePage) Occurrence(line int) (count int) {
	text := strings.TrimSpace(p.Output.Lines[line].Text)
	if p.Pattern != "" || p.Pager.Previous != "" {
		return 0
	}
	for _, earlier := range p.Output.Lines[:line+1] {
		count += strings.Count(earlier.Text, text)
	}
	return count
}

func (d *dashboard) showTrace(c echo.Context) error {
	ctx := c.Request().Context()
	trace, err := d.App.Traces.Find(traceName(c))
	if err != nil {
		return d.showUnusable(c, err)
	}
	page := tracePage{
		Trace: trace, URL: traceURL(referenceTo(trace.Name, trace.Path, trace.ReadOnly)),
		Problems: trace.Warnings(), Pattern: c.QueryParam("pattern"),
	}
	if page.Summary, err = trace.Index(); err != nil {
		return d.showUnusable(c, err)
	}
	if problem := trace.CheckReplayable(); problem != nil {
		page.Problems = append([]string{problem.Error()}, page.Problems...)
	}
	page.Reference = referenceTo(trace.Name, trace.Path, trace.ReadOnly)
	page.Threaded = slices.ContainsFunc(page.Summary.Processes, func(p *traces.Process) bool { return len(p.Threads) > 1 })
	for _, entry := range d.App.Traces.List() {
		if entry.State == traces.Complete && entry.Path != trace.Path && len(page.Others) < tracesPerPage {
			page.Others = append(page.Others, rowOf(entry))
		}
	}
	page.Roots, page.Omitted = processTree(page.Summary, trace.FailedProcess(page.Summary))
	if page.Sessions, err = d.App.Store.SearchSessions(ctx, store.SessionSearch{TraceID: trace.ID, Limit: sessionsOfTrace}); err != nil {
		return err
	} else if len(page.Sessions) > 0 {
		page.MomentsIn = page.Sessions[0].ID
	}
	cursor := view.Page{Cursor: c.QueryParam("cursor")}
	if page.Output, err = d.App.Queries.ReadOutput(ctx, query.OutputRequest{Trace: trace.Path, Pattern: page.Pattern, Page: cursor}); err != nil {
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

// showUnusable is the page of a trace that is listed but cannot be read, from where it can be deleted.
func (d *dashboard) showUnusable(c echo.Context, problem error) error {
	for _, entry := range d.App.Traces.List() {
		if row := rowOf(entry); row.Reference == traceName(c) {
			row.Problem = problem.Error()
			return render(c, frame{Template: "unusable", Title: entry.Name, Tab: "traces"}, row)
		}
	}
	return problem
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
	if made := c.FormValue("made"); made != "" {
		if trace, err := d.App.Traces.Find(traceName(c)); err == nil && madeAt(trace.CreatedAt) != made {
			return replaced(trace.Name)
		}
	}
	reply, err := d.act(c, "diagnose", map[string]string{"trace": traceName(c)})
	if err != nil {
		return err
	}
	if id := reply.text("session_id"); id != "" {
		return c.Redirect(http.StatusSeeOther, sessionURL(id))
	}
	return c.Redirect(http.StatusSeeOther, "/?after=diagnose")
}
