package dashboard

import (
	"cmp"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/store"
)

const momentReach = 100 // more than a scene holds

type momentPage struct {
	Row      store.Session
	At       moment.Moment
	Link     string // to share
	Scene    query.Scene
	Problem  string // why it could not be replayed
	Failure  bool
	Listing  []codeLine
	Notes    []note
	Timeline timeline
}

func (d *dashboard) showMoment(c echo.Context) error {
	ctx := c.Request().Context()
	s, err := d.loadSession(c)
	if err != nil {
		return err
	}
	at, err := moment.Parse(c.Param("moment"))
	if err != nil {
		return fault.New(fault.Invalid, "%.80q is not a moment.", c.Param("moment")).Then("The link may have been cut short.")
	} else if at.Trace != s.At.Trace {
		return fault.New(fault.NotFound, "That moment is from another recording than this session's.")
	}
	i, err := d.investigate(ctx, s, callRange{})
	if err != nil {
		return err
	}
	name := at.String()
	page := momentPage{
		Row: s.Row, At: at, Link: d.PublicURL + momentURL(s.Row.ID, name), Failure: name == i.Failure.Moment,
		Notes:    i.placeNotes(last(slices.DeleteFunc(slices.Clone(i.Notes), func(n store.Note) bool { return n.Moment != name }), notesShown)),
		Timeline: drawTimeline(i, name),
	}
	if page.Scene, err = d.App.Queries.Scene(ctx, s.Row.ID, name); fault.CodeOf(err) != fault.Internal {
		page.Scene, page.Problem = i.rememberedScene(name), err.Error()
	} else if err != nil {
		return err
	} else if page.Failure && i.Diagnosis.ThreadID > 0 && i.Diagnosis.ThreadID != page.Scene.ThreadID {
		page.Scene = i.Diagnosis.Scene // in a hang, the thread at fault is not the one that ran last
	}
	page.Listing = highlight(page.Scene.Place, page.Scene.Listing, momentReach)
	return render(c, frame{Template: "moment", Title: cmp.Or(string(page.Scene.Function), "A moment"), Tab: "sessions"}, page)
}

// rememberedScene is what the history alone knows of a moment.
func (i investigation) rememberedScene(name string) query.Scene {
	if name == i.Diagnosis.Moment {
		return i.Diagnosis.Scene
	}
	scene := query.Scene{Site: i.sites[name]}
	if scene.Source != "" {
		scene.Listing = listingOf(scene.Site)
	}
	return scene
}
