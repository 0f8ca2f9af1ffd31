package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// note is a stored note and the place that it is about.
type note struct {
	store.Note
	At  spot   // zero for a general note
	URL string // where it is edited
}

func noteURL(sessionID string, id int64) string {
	return fmt.Sprintf("%s/notes/%d", sessionURL(sessionID), id)
}

func (i investigation) placeNotes(stored []store.Note) (notes []note) {
	for _, n := range stored {
		placed := note{Note: n, URL: noteURL(i.Row.ID, n.ID)}
		if focus := query.FocusOf(n); focus != (view.Focus{}) {
			focus.Recheck(i.sources.Warning)
			placed.At = focusedSpot(i.Row.ID, n.Moment, focus)
		} else {
			placed.At = spotAt(i.Row.ID, n.Moment, i.sites[n.Moment])
		}
		notes = append(notes, placed)
	}
	return notes
}

// addNote ties a note to the moment of its form, and never to wherever the agent happens to stand.
func (d *dashboard) addNote(c echo.Context) error {
	v, err := viewpointIn(c.FormValue)
	if v.SessionID = c.Param("id"); err != nil {
		return err
	}
	arguments, next := map[string]string{"session_id": v.SessionID, "text": c.FormValue("text")}, sessionURL(v.SessionID)
	if v.Moment == "" {
		arguments["general"] = "true"
	} else {
		next, v.Call = v.URL(), 0
		for name, values := range v.Fields() {
			arguments[name] = values[0]
		}
	}
	if _, err := d.act(c, "note", arguments); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, next)
}

type notePage struct {
	note
	SessionURL string
}

func (d *dashboard) showNote(c echo.Context) error {
	s, err := d.loadSession(c)
	if err != nil {
		return err
	}
	id, _ := strconv.ParseInt(c.Param("note"), 10, 64) // no note has id 0
	stored, err := d.App.Store.Note(c.Request().Context(), s.Row.ID, id)
	if errors.Is(err, store.ErrNotFound) {
		return fault.New(fault.NotFound, "The session has no note %.40q.", c.Param("note")).Then("It may have been removed.")
	} else if err != nil {
		return err
	}
	page := notePage{note{Note: stored, URL: noteURL(s.Row.ID, id)}, sessionURL(s.Row.ID)}
	return render(c, frame{Template: "note", Title: "Edit the note", Tab: "sessions"}, page)
}

func (d *dashboard) editNote(c echo.Context) error {
	return d.changeNote(c, "note", map[string]string{"text": c.FormValue("text")})
}

func (d *dashboard) removeNote(c echo.Context) error {
	return d.changeNote(c, "note_delete", map[string]string{})
}

func (d *dashboard) changeNote(c echo.Context, tool string, arguments map[string]string) error {
	arguments["session_id"], arguments["note_id"] = c.Param("id"), c.Param("note")
	if _, err := d.act(c, tool, arguments); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, sessionURL(c.Param("id")))
}
