package dashboard

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/source"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const (
	notesShown   = 50
	failureReach = 3 // lines of source on each side
)

// investigation is what the history holds of one session, with one page of its calls.
type investigation struct {
	*session.Session
	Diagnosis   query.Diagnosis // zero unless diagnose opened it
	Failure     spot            // zero if no call has been there
	Notes       []store.Note
	Checkpoints []store.Checkpoint
	Calls       []call // oldest first
	moreCalls   bool   // after these
	outline     session.Outline
	sites       map[string]view.Site // by moment
}

// callRange chooses a page of calls by their audit ids. Zero means the latest.
type callRange struct{ from, before int64 }

func idParameter(c echo.Context, name string) int64 {
	id, _ := strconv.ParseInt(c.QueryParam(name), 10, 64) // nonsense is the default page
	return max(id, 0)
}

func (d *dashboard) loadSession(c echo.Context) (*session.Session, error) {
	s, err := d.App.Sessions.Load(c.Request().Context(), session.Ref{SessionID: c.Param("id")})
	if fault.CodeOf(err) == fault.NotFound {
		return nil, fault.New(fault.NotFound, "There is no session %.100q.", c.Param("id")).
			Then("The link may be incomplete, or the session older than the history that is kept.")
	}
	return s, err
}

func (d *dashboard) investigate(ctx context.Context, s *session.Session, page callRange) (i investigation, err error) {
	i.Session, i.outline = s, decode[session.Outline](s.Row.Outline)
	if i.Notes, err = d.App.Store.Notes(ctx, s.Row.ID); err != nil {
		return i, err
	}
	if i.Checkpoints, err = d.App.Store.Checkpoints(ctx, s.Row.ID); err != nil {
		return i, err
	}
	if i.Calls, i.moreCalls, err = d.sessionCalls(ctx, s.Row.ID, page); err != nil {
		return i, err
	}
	diagnosis, err := d.App.Store.Diagnosis(ctx, s.Row.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return i, err
	}
	i.Diagnosis = decode[query.Diagnosis](diagnosis)
	sources := d.App.Sessions.Sources(s)
	source.Recheck(sources, &i)
	i.Failure = i.findFailure()
	i.sites = i.knownSites(sources)
	for n, c := range i.Calls {
		if c.Spot.Source == "" { // a note has no place of its own, and a checkpoint's may be in a library
			i.Calls[n].Spot.Site = i.sites[c.Spot.Moment]
		}
	}
	return i, nil
}

func (d *dashboard) sessionCalls(ctx context.Context, id string, page callRange) (calls []call, later bool, err error) {
	forwards := page.from > 0
	rows, err := d.Audit.Rows(ctx, store.AuditFilter{
		SessionID: id, AfterID: page.from - 1, BeforeID: page.before, OldestFirst: forwards, Limit: callsPerPage + 1,
	})
	if err != nil || len(rows) == 0 {
		return nil, false, err
	}
	if calls, later = readCalls(rows); !forwards {
		slices.Reverse(calls)
		later = page.before > 0
	}
	earlier, err := d.App.Store.CallsBefore(ctx, id, calls[0].ID)
	for i := range calls {
		calls[i].Number = earlier + int64(i) + 1
	}
	return calls, later, err
}

// Failed reports whether the recording, or else the session's process, ended badly.
func (i investigation) Failed() bool {
	return i.Diagnosis.Failed || (i.Diagnosis.Kind == "" && i.Row.Failure != "")
}

// findFailure falls back on a stop at the signal that killed the process. Only its last arrival was fatal.
func (i investigation) findFailure() (found spot) {
	if i.Diagnosis.Failed {
		return spotAt(i.Row.ID, i.Diagnosis.Moment, i.Diagnosis.Site)
	}
	var latest int64
	for _, c := range i.Calls {
		if c.Signal == "" || !strings.Contains(i.Row.Failure, c.Signal) {
			continue
		}
		if stop := decode[session.Stop](c.Reply); stop.Reason == "signal-received" && stop.Location.Event > latest {
			found, latest = c.Spot, stop.Location.Event
		}
	}
	return found
}

type sessionPage struct {
	investigation
	TraceURL     string // empty once the trace is gone
	Listing      []codeLine
	ShownNotes   []note
	EarlierNotes int
	Timeline     timeline
	First        string // the addresses of other pages of calls
	Pager        pager
}

// note is a stored note and the place that it is about.
type note struct {
	store.Note
	At spot
}

func (i investigation) placeNotes(stored []store.Note) (notes []note) {
	for _, n := range stored {
		notes = append(notes, note{n, spotAt(i.Row.ID, n.Moment, i.sites[n.Moment])})
	}
	return notes
}

// knownSites returns the place of every moment that the loaded history describes.
func (i investigation) knownSites(sources *source.Finder) map[string]view.Site {
	known := map[string]view.Site{}
	learn := func(at spot) {
		if at.Function != "" && known[at.Moment].Source == "" {
			known[at.Moment] = at.Site
		}
	}
	learn(i.Failure)
	for _, c := range i.Calls {
		learn(c.Spot)
		for _, l := range c.Exhibit.Links {
			learn(l.spot)
		}
	}
	learn(stopSpot(i.Stop))
	for _, checkpoint := range last(i.Checkpoints, pinsShown) {
		at := stopSpot(decode[session.State](checkpoint.State).Stop)
		at.Recheck(sources.Warning)
		learn(at)
	}
	return known
}

func stopSpot(stop session.Stop) spot {
	if stop.UserFrame != nil {
		return spot{Site: stop.UserFrame.Site, Moment: stop.Moment}
	}
	return spot{Site: view.Site{Place: stop.Location.Place, Source: stop.Source, SourceWarning: stop.SourceWarning}, Moment: stop.Moment}
}

func last[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

func (d *dashboard) showSession(c echo.Context) error {
	ctx := c.Request().Context()
	updates, err := d.liveFor(ctx, strings.ToLower(c.Param("id")))
	if err != nil {
		return err
	}
	s, err := d.loadSession(c)
	if err != nil {
		return err
	}
	i, err := d.investigate(ctx, s, callRange{idParameter(c, "from"), idParameter(c, "before")})
	if err != nil {
		return err
	}
	current := i.Row.Moment
	if i.Row.Closed {
		current = ""
	}
	page := sessionPage{
		investigation: i, Timeline: drawTimeline(i, current),
		ShownNotes: i.placeNotes(last(i.Notes, notesShown)), EarlierNotes: max(0, len(i.Notes)-notesShown),
	}
	if i.Diagnosis.Failed {
		page.Listing = highlight(i.Failure.Place, i.Diagnosis.Listing, failureReach)
	} else if i.Failure.Source != "" {
		page.Listing = highlight(i.Failure.Place, listingOf(i.Failure.Site), 0)
	}
	if trace, err := d.App.Sessions.Trace(s); err == nil {
		page.TraceURL = traceURL(referenceTo(trace.Name, trace.Path, trace.ReadOnly))
	}
	if len(i.Calls) > 0 && i.Calls[0].Number > 1 {
		page.First = withParameter(c, "from", "1")
		page.Pager.Previous = withParameter(c, "before", strconv.FormatInt(i.Calls[0].ID, 10))
	}
	if i.moreCalls {
		page.Pager.Next = withParameter(c, "from", strconv.FormatInt(i.Calls[len(i.Calls)-1].ID+1, 10))
	}
	return render(c, frame{Template: "session", Title: s.Row.Program, Tab: "sessions", Live: updates}, page)
}

func listingOf(site view.Site) []view.SourceLine {
	return []view.SourceLine{{Number: int(site.Line), Content: site.Source}}
}

func (d *dashboard) addNote(c echo.Context) error {
	id, at := c.Param("id"), c.FormValue("moment")
	arguments := map[string]string{"session_id": id, "text": strings.ReplaceAll(c.FormValue("text"), "\r\n", "\n")}
	if at != "" {
		arguments["moment"] = at
	}
	if _, err := d.act(c, "note", arguments); err != nil {
		return err
	}
	if at != "" {
		return c.Redirect(http.StatusSeeOther, momentURL(id, at))
	}
	return c.Redirect(http.StatusSeeOther, sessionURL(id))
}

func (d *dashboard) closeSession(c echo.Context) error {
	if _, err := d.act(c, "session_close", map[string]string{"session_id": c.Param("id")}); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, sessionURL(c.Param("id")))
}

func (d *dashboard) downloadReport(c echo.Context) error {
	s, err := d.loadSession(c)
	if err != nil {
		return err
	}
	report, err := d.App.Queries.Markdown(c.Request().Context(), s.Row.ID)
	if err != nil {
		return err
	}
	offerDownload(c, "rrscope-"+shortID(s.Row.ID)+".md")
	return c.Blob(http.StatusOK, "text/markdown; charset=utf-8", []byte(report))
}
