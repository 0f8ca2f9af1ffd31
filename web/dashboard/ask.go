package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/tools"
)

// lookAgain is how often, in seconds, the page of a long call reloads.
const lookAgain = "2"

// usualFrame is a form's field that has the answer shown beside the user's own code, whichever frame was asked about.
const usualFrame = "usual_frame"

// ask runs one of the questions, and leads to its answer.
func (d *dashboard) ask(c echo.Context) error {
	ctx, catalogue := c.Request().Context(), d.Calls.Tools()
	n := slices.IndexFunc(catalogue, func(t tools.Tool) bool { return t.Name == c.Param("tool") })
	if _, offered := questions[c.Param("tool")]; !offered || n < 0 {
		return fault.New(fault.NotFound, "%.40q is not a question that a page can ask.", c.Param("tool"))
	}
	form := c.Request().Form
	if line := form.Get("line"); line != "" { // so that a page need not repeat the file on every line
		form.Set("location", form.Get("file")+":"+line)
	}
	asked := callAs(c, c.Param("tool"), nil)
	asked.Arguments = argumentsFor(catalogue[n], form)
	before, err := d.App.Store.LatestCall(ctx, "")
	if err != nil {
		return err
	}
	reply, refusal := d.Calls.Call(asked.Into(ctx), asked)
	said := string(reply)
	if refusal != nil {
		said = refusal.Error()
	}
	row, found, err := d.firstRow(ctx, store.AuditFilter{Tool: asked.Tool, Token: asked.Token, AfterID: before}, func(r store.AuditRow) bool { return r.Reply == said })
	if err != nil || !found {
		return cmp.Or(err, refusal, error(fault.New(fault.Unavailable, "The answer is not in the audit log.").Then("Ask again.")))
	}
	return c.Redirect(http.StatusSeeOther, answerURL(row, form.Has(usualFrame)))
}

// argumentsFor takes from a form what a tool has a use for. The dispatcher reads numbers and booleans from strings.
func argumentsFor(tool tools.Tool, form url.Values) json.RawMessage {
	arguments := object{}
	for name, schema := range tool.Input.Properties {
		if schema.Type == "array" && form.Has(name) {
			arguments[name], _ = json.Marshal(form[name]) // strings always encode
		} else if value := form.Get(name); value != "" {
			arguments[name], _ = json.Marshal(value)
		}
	}
	encoded, _ := json.Marshal(arguments)
	return encoded
}

func (d *dashboard) firstRow(ctx context.Context, filter store.AuditFilter, wanted func(store.AuditRow) bool) (row store.AuditRow, found bool, err error) {
	for filter.OldestFirst = true; ; {
		rows, err := d.Audit.Rows(ctx, filter)
		if err != nil || len(rows) == 0 {
			return row, false, err
		} else if n := slices.IndexFunc(rows, wanted); n >= 0 {
			return rows[n], true, nil
		}
		filter.AfterID = rows[len(rows)-1].ID
	}
}

// answerURL is where a call's answer is read: beside the moment that it is about, if it has one.
func answerURL(row store.AuditRow, inUsualFrame bool) string {
	arguments, reply := decode[object](row.Arguments), decode[object](row.Reply)
	asked, _ := viewpointIn(arguments.text) // if it is nonsense, the answer says so
	if inUsualFrame {
		asked.FrameNum = nil
	}
	switch opened := reply.text("session_id"); {
	case row.Outcome == store.Running:
		return fmt.Sprint("/waiting/", row.ID)
	case row.Tool == "record" && reply.text("trace") != "":
		return traceURL(reply.text("trace"))
	case row.Tool == "diagnose" && opened != "":
		return sessionURL(opened)
	case opened != "" && asked.SessionID == "":
		asked, _ = viewpointIn(reply.text)
	}
	switch asked.Call = row.ID; {
	case asked.SessionID != "" && asked.Moment != "":
		return asked.URL() + "#answer"
	case row.SessionID != "" && row.Outcome == store.OK && exhibitOf(row).Drawn():
		return fmt.Sprintf("%s#call-%d", sessionURL(row.SessionID), row.ID)
	}
	return fmt.Sprint("/audit/", row.ID)
}

type waitingPage struct {
	call
	Progress string
	Lost     bool // the service has restarted since
}

// showWaiting stands in for the answer of a call that goes on as a job, until that has its own row.
func (d *dashboard) showWaiting(c echo.Context) error {
	ctx := c.Request().Context()
	id, _ := strconv.ParseInt(c.Param("id"), 10, 64) // no row has id 0
	row, err := d.Audit.Row(ctx, id)
	if err != nil || row.Outcome != store.Running {
		return c.Redirect(http.StatusSeeOther, fmt.Sprint("/audit/", id))
	}
	job, gone := d.Jobs.Find(row.JobID)
	ended, found, err := d.firstRow(ctx, store.AuditFilter{Tool: row.Tool, Token: row.Token, AfterID: row.ID}, func(r store.AuditRow) bool {
		return r.JobID == row.JobID && r.Outcome != store.Running
	})
	if err != nil {
		return err
	} else if found {
		return c.Redirect(http.StatusSeeOther, answerURL(ended, false))
	}
	page := waitingPage{call: readCall(row), Lost: gone != nil}
	if page.Result = nil; gone == nil {
		page.Progress = job.Progress()
		c.Response().Header().Set("Refresh", lookAgain)
	}
	return render(c, frame{Template: "waiting", Title: "Still working", Tab: "sessions"}, page)
}

// stopWaiting interrupts the job, which then answers with what it has.
func (d *dashboard) stopWaiting(c echo.Context) error {
	if _, err := d.act(c, "interrupt", map[string]string{"job_id": c.FormValue("job_id")}); err != nil && fault.CodeOf(err) != fault.NotFound {
		return err
	}
	return c.Redirect(http.StatusSeeOther, "/waiting/"+url.PathEscape(c.Param("id")))
}
