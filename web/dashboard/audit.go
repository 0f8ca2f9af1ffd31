package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const (
	exportBatch = 500
	fieldTime   = "2006-01-02T15:04:05" // as a datetime-local field has it
)

var outcomes = []store.Outcome{store.OK, store.Failed, store.Running, store.Refused}

type auditPage struct {
	Filter        store.AuditFilter
	Since, Until  string
	Filtered      bool
	Tools, Tokens []string
	Outcomes      []store.Outcome
	Calls         []call
	Pager         pager
}

func (d *dashboard) auditFilter(c echo.Context) (f store.AuditFilter, err error) {
	parameter := func(name string) string { return strings.TrimSpace(c.QueryParam(name)) }
	f = store.AuditFilter{Tool: parameter("tool"), Token: parameter("token"), Outcome: store.Outcome(strings.ToLower(parameter("outcome")))}
	if f.Outcome != "" && !slices.Contains(outcomes, f.Outcome) {
		return f, fault.New(fault.Invalid, "%.40q is not an outcome.", f.Outcome).Then("Use ok, error, running or refused.")
	}
	if f.Since, err = parseTime(parameter("since")); err != nil {
		return f, err
	}
	if f.Until, err = parseTime(parameter("until")); err != nil {
		return f, err
	}
	f.SessionID, err = d.completeID(c.Request().Context(), strings.ToLower(parameter("session")))
	return f, err
}

// completeID also accepts the short form of a session's id, which is what pages show.
func (d *dashboard) completeID(ctx context.Context, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	whole, err := d.App.Store.SessionStartingWith(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return id, nil // the log also has calls that named no real session
	}
	return whole, err
}

func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, fieldTime, "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fault.New(fault.Invalid, "%.40q is not a time.", text).Then("Write it as 2026-03-31 14:05, in UTC.")
}

func fieldValue(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(fieldTime)
}

func (d *dashboard) showAudit(c echo.Context) error {
	ctx := c.Request().Context()
	filter, err := d.auditFilter(c)
	if err != nil {
		return err
	}
	page := auditPage{
		Filter: filter, Since: fieldValue(filter.Since), Until: fieldValue(filter.Until), Filtered: filter != store.AuditFilter{},
		Outcomes: outcomes,
	}
	if page.Tools, page.Tokens, err = d.filterChoices(ctx, filter); err != nil {
		return err
	}
	if page.Calls, page.Pager, err = d.auditCalls(c, filter); err != nil {
		return err
	}
	return render(c, frame{Template: "audit", Title: "Audit log", Tab: "audit"}, page)
}

// auditCalls returns the page that ends before one row or starts from one, newest first.
func (d *dashboard) auditCalls(c echo.Context, filter store.AuditFilter) (calls []call, p pager, err error) {
	from := idParameter(c, "from")
	filter.BeforeID, filter.AfterID, filter.OldestFirst, filter.Limit = idParameter(c, "before"), from-1, from > 0, callsPerPage+1
	rows, err := d.Audit.Rows(c.Request().Context(), filter)
	calls, older := readCalls(rows)
	newer := filter.BeforeID > 0
	if filter.OldestFirst {
		slices.Reverse(calls)
		newer, older = older, true
	}
	if len(calls) == 0 {
		if newer || older {
			p.Previous = withParameter(c, "before", "")
		}
		return nil, p, err
	}
	if newer {
		p.Previous = withParameter(c, "from", strconv.FormatInt(calls[0].ID+1, 10))
	}
	if older {
		p.Next = withParameter(c, "before", strconv.FormatInt(calls[len(calls)-1].ID, 10))
	}
	return calls, p, err
}

func (d *dashboard) filterChoices(ctx context.Context, chosen store.AuditFilter) (tools, tokens []string, err error) {
	tools, tokens = []string{chosen.Tool}, []string{chosen.Token, access.FixedToken}
	for name := range phrases {
		tools = append(tools, name)
	}
	stored, err := d.App.Store.Tokens(ctx)
	for _, token := range stored {
		tokens = append(tokens, token.Name)
	}
	tidy := func(names []string) []string {
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	}
	return tidy(tools), tidy(tokens), err
}

func (d *dashboard) showCall(c echo.Context) error {
	id, _ := strconv.ParseInt(c.Param("id"), 10, 64) // no row has id 0
	row, err := d.Audit.Row(c.Request().Context(), id)
	if errors.Is(err, store.ErrNotFound) {
		return fault.New(fault.NotFound, "The audit log has no row %.40q.", c.Param("id"))
	} else if err != nil {
		return err
	}
	shown := readCall(row)
	return render(c, frame{Template: "call", Title: shown.Verb, Tab: "audit"}, shown)
}

type exportedRow struct {
	ID         int64           `json:"id"`
	At         time.Time       `json:"at"`
	Token      string          `json:"token"`
	Client     string          `json:"client"`
	Tool       string          `json:"tool"`
	SessionID  string          `json:"session_id,omitempty"`
	JobID      string          `json:"job_id,omitempty"`
	Outcome    store.Outcome   `json:"outcome"`
	DurationMS float64         `json:"duration_ms"`
	Arguments  json.RawMessage `json:"arguments"`
	Reply      json.RawMessage `json:"reply"`
}

// asJSON quotes what is not an object already, such as the text of an error.
func asJSON(text string) json.RawMessage {
	if strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	quoted, _ := view.Marshal(text) // a string always encodes
	return quoted
}

func jsonLines(rows []store.AuditRow) (lines []byte) {
	for _, r := range rows {
		line, _ := view.Marshal(exportedRow{ // asJSON gives only valid JSON
			r.ID, r.At, r.Token, r.Client, r.Tool, r.SessionID, r.JobID, r.Outcome,
			float64(r.Duration.Microseconds()) / 1000, asJSON(r.Arguments), asJSON(r.Reply),
		})
		lines = append(append(lines, line...), '\n')
	}
	return lines
}

// exportAudit streams the matching rows, oldest first, as the log was when it was asked.
func (d *dashboard) exportAudit(c echo.Context) error {
	ctx := c.Request().Context()
	filter, err := d.auditFilter(c)
	if err != nil {
		return err
	}
	latest, err := d.App.Store.LatestCall(ctx, "")
	if err != nil {
		return err
	}
	filter.BeforeID, filter.OldestFirst, filter.Limit = latest+1, true, exportBatch
	offerDownload(c, "rrscope-audit.jsonl")
	c.Response().Header().Set("Content-Type", "application/jsonl")
	for {
		rows, err := d.Audit.Rows(ctx, filter)
		if err != nil || send(c, jsonLines(rows)) != nil {
			panic(http.ErrAbortHandler) // breaks the connection, so that half a log does not pass for a whole one
		}
		if len(rows) < exportBatch {
			return nil
		}
		filter.AfterID = rows[len(rows)-1].ID
	}
}
