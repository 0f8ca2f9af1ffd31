package dashboard

import (
	"cmp"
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
	notesShown       = 50
	checkpointsShown = 50
	signalsSought    = 200
	latestChains     = 2
	failureReach     = 3 // lines of source on each side
)

// investigation is what the history holds of one session, with one page of its calls.
type investigation struct {
	*session.Session
	Diagnosis   query.Diagnosis // zero unless diagnose opened it
	Failure     spot            // zero if no call has been there
	Notes       []store.Note
	Checkpoints []checkpoint
	Earlier     []call // chains that are on other pages of calls
	Calls       []call // oldest first
	moreCalls   bool   // after these
	replayable  bool   // its trace is still there
	outline     session.Outline
	sources     *source.Finder
	sites       map[string]view.Site // by moment
}

// callRange chooses a page of calls by their audit ids. Zero means the latest.
type callRange struct{ from, before int64 }

func idParameter(c echo.Context, name string) int64 {
	id, _ := strconv.ParseInt(c.QueryParam(name), 10, 64) // nonsense is the default page
	return max(id, 0)
}

func (d *dashboard) loadSession(c echo.Context) (*session.Session, error) {
	return d.sessionNamed(c.Request().Context(), c.Param("id"))
}

func (d *dashboard) sessionNamed(ctx context.Context, id string) (*session.Session, error) {
	s, err := d.App.Sessions.Load(ctx, session.Ref{SessionID: id})
	if fault.CodeOf(err) == fault.NotFound {
		return nil, fault.New(fault.NotFound, "There is no session %.100q.", id).
			Then("The link may be incomplete, or the session older than the history that is kept.")
	}
	return s, err
}

func (d *dashboard) investigate(ctx context.Context, s *session.Session, page callRange) (i investigation, err error) {
	i.Session, i.outline = s, decode[session.Outline](s.Row.Outline)
	if i.Notes, err = d.App.Store.Notes(ctx, s.Row.ID); err != nil {
		return i, err
	}
	if i.Checkpoints, err = d.checkpointsOf(ctx, s); err != nil {
		return i, err
	}
	if i.Calls, i.moreCalls, err = d.sessionCalls(ctx, s.Row.ID, page); err != nil {
		return i, err
	}
	if len(i.Calls) > 0 && (i.moreCalls || i.Calls[0].Number > 1) {
		if i.Earlier, err = d.chainsBeside(ctx, s.Row.ID, i.Calls); err != nil {
			return i, err
		}
	}
	diagnosis, err := d.App.Store.Diagnosis(ctx, s.Row.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return i, err
	}
	i.Diagnosis = decode[query.Diagnosis](diagnosis)
	if i.Failure, err = d.findFailure(ctx, i); err != nil {
		return i, err
	}
	i.sources = d.App.Sessions.Sources(s)
	source.Recheck(i.sources, &i)
	if _, gone := d.App.Sessions.Trace(s); gone == nil { // with no trace, nothing says that a file is the one that ran
		i.replayable = true
		i.requote()
	}
	i.sites = i.knownSites()
	for n, c := range i.Calls {
		if c.Spot.Source == "" && !c.Spot.Focused { // an older note has no place of its own, and an older checkpoint's may be in a library
			i.Calls[n].Spot.Site = i.sites[c.Spot.Moment]
		}
	}
	return i, nil
}

func (d *dashboard) sessionCalls(ctx context.Context, id string, page callRange) (calls []call, later bool, err error) {
	forwards := page.from > 0
	rows, err := d.Audit.Rows(ctx, store.AuditFilter{
		SessionID: id, AfterID: page.from - 1, BeforeID: page.before, OldestFirst: forwards, NoLooks: true, Limit: callsPerPage + 1,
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
func (d *dashboard) findFailure(ctx context.Context, i investigation) (spot, error) {
	if i.Diagnosis.Failed {
		return spotAt(i.Row.ID, i.Diagnosis.Moment, i.Diagnosis.Site), nil
	} else if !strings.Contains(i.Row.Failure, "SIG") {
		return spot{}, nil
	}
	rows, err := d.App.Store.RepliesWith(ctx, i.Row.ID, `"signal-received"`, signalsSought)
	return fatalStop(i.Row, rows), err
}

func fatalStop(s store.Session, rows []store.AuditRow) (found spot) {
	var latest int64
	for _, row := range rows {
		reply := decode[object](row.Reply)
		stop := decode[session.Stop](cmp.Or(string(reply["stop"]), row.Reply))
		if stop.Reason == "signal-received" && stop.Signal != nil && strings.Contains(s.Failure, stop.Signal.Name) && stop.Location.Event > latest {
			found, latest = spotAt(s.ID, stop.Moment, stop.Site()), stop.Location.Event
		}
	}
	return found
}

// chainsBeside returns the first and the latest chains that are not among the calls, so that the cause stays on every page.
func (d *dashboard) chainsBeside(ctx context.Context, sessionID string, shown []call) (chains []call, err error) {
	for _, tool := range []string{"value_origin", "output_origin", "allocation", "why", "compare", "races"} {
		for _, filter := range []store.AuditFilter{{OldestFirst: true, Limit: 1}, {Limit: latestChains}} {
			filter.SessionID, filter.Tool, filter.Outcome = sessionID, tool, store.OK
			rows, err := d.Audit.Rows(ctx, filter)
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				if same := func(c call) bool { return c.Reply == row.Reply }; !slices.ContainsFunc(shown, same) && !slices.ContainsFunc(chains, same) {
					chains = append(chains, readCall(row))
				}
			}
		}
	}
	slices.SortFunc(chains, func(a, b call) int { return cmp.Compare(a.ID, b.ID) })
	return chains, nil
}

// checkpoint is a bookmark and the place that it is about.
type checkpoint struct {
	ID           int
	Name, Moment string
	At           spot
}

func (d *dashboard) checkpointsOf(ctx context.Context, s *session.Session) (placed []checkpoint, err error) {
	all, err := d.App.Sessions.AllCheckpoints(ctx, s)
	for _, c := range all {
		placed = append(placed, checkpoint{c.CheckpointID, c.Name, c.Moment, focusedSpot(s.Row.ID, c.Moment, c.Focus)})
	}
	return placed, err
}

type sessionPage struct {
	investigation
	TraceURL           string // empty once the trace is gone
	Listing            []codeLine
	ShownNotes         []note
	EarlierNotes       int
	ShownCheckpoints   []checkpoint
	EarlierCheckpoints int
	Running            []runningCall
	TraceName          string // as it is now
	Timeline           timeline
	First              string // the addresses of other pages of calls
	Pager              pager
}

// knownSites returns the place of every moment that the loaded history describes.
func (i investigation) knownSites() map[string]view.Site {
	known := map[string]view.Site{}
	learn := func(at spot) {
		if at.Function != "" && !at.Focused && known[at.Moment].Source == "" {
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
	for _, c := range i.Earlier {
		for _, l := range c.Exhibit.Links {
			learn(l.spot)
		}
	}
	learn(spot{Site: i.Stop.Site(), Moment: i.Stop.Moment})
	for _, checkpoint := range i.Checkpoints {
		learn(checkpoint.At)
	}
	for _, n := range i.placeNotes(last(i.Notes, notesShown)) {
		learn(n.At)
	}
	return known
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
		ShownCheckpoints: last(i.Checkpoints, checkpointsShown), EarlierCheckpoints: max(0, len(i.Checkpoints)-checkpointsShown),
		Running: d.runningCalls(s.Row.ID, worthShowing), TraceName: s.Row.TraceName,
	}
	if i.Diagnosis.Failed {
		page.Listing = highlight(i.Failure.Place, i.Diagnosis.Listing, failureReach)
	} else if i.Failure.Source != "" {
		page.Listing = highlight(i.Failure.Place, listingOf(i.Failure.Site), 0)
	}
	if trace, err := d.App.Sessions.Trace(s); err == nil {
		page.TraceName, page.TraceURL = trace.Name, traceURL(referenceTo(trace.Name, trace.Path, trace.ReadOnly))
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

type closePage struct {
	Row     store.Session
	Running []runningCall
}

func (d *dashboard) confirmClose(c echo.Context) error {
	s, err := d.loadSession(c)
	if err != nil {
		return err
	} else if s.Row.Closed {
		return c.Redirect(http.StatusSeeOther, sessionURL(s.Row.ID))
	}
	return render(c, frame{Template: "close", Title: "Close the session", Tab: "sessions"}, closePage{s.Row, d.runningCalls(s.Row.ID, 0)})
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
