package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/internal/handover"
	"github.com/rrscope/rrscope/web/gate"
)

const (
	// recheckEvery is how long a gdb can outlive its token. It is also how often a proxy sees that the connection is in use.
	recheckEvery = 3 * time.Second
	// farewellTime is how long a client has to take the reason for its end.
	farewellTime = 30 * time.Second
)

func (s *Server) mountDebuggers(session *echo.Group) {
	session.GET("/"+handover.RouteGDB, s.attachGDB)
	session.GET("/"+handover.RouteFiles, s.sendFiles)
	session.POST("/"+handover.RouteCopy, s.copySession)
	session.GET("/"+handover.RouteSource, s.sendSource)
}

// logged writes the row of a request about a session, before any of its answer leaves. It returns the error to answer with.
func logged[Reply any](s *Server, c echo.Context, action string, started time.Time, result Reply, failure error) error {
	arguments := map[string]string{"session_id": c.Param("id")}
	for _, name := range []string{"moment", "file"} {
		if value := c.QueryParam(name); value != "" {
			arguments[name] = value
		}
	}
	encoded, _ := view.Marshal(arguments) // strings and numbers always encode
	reply, _ := view.Marshal(result)
	_, err := s.calls.Record(context.WithoutCancel(c.Request().Context()), restCall(c, action, encoded), started, reply, failure)
	return err
}

// atSpot is find for the spot that a request names.
func atSpot[Place any](c echo.Context, find func(context.Context, handover.Spot) (Place, error)) (place Place, err error) {
	spot, err := handover.SpotIn(c.Param("id"), c.QueryParams())
	if err != nil {
		return place, err
	}
	return find(c.Request().Context(), spot)
}

func (s *Server) copySession(c echo.Context) error {
	started, start := time.Now(), handover.Start{}
	place, err := atSpot(c, s.app.Guests.Find)
	if err == nil {
		start, err = place.Copy(c.Request().Context())
	}
	if err := logged(s, c, "session_copy", started, start, err); err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, start)
}

func (s *Server) sendSource(c echo.Context) error {
	started, source := time.Now(), handover.Source{}
	place, err := atSpot(c, s.app.Guests.Find)
	if err == nil {
		source, err = place.Source(c.QueryParam("file"), c.QueryParam("alike") == "true")
	}
	if err := logged(s, c, "source_download", started, handover.Source{File: source.File, Missing: source.Missing}, err); err != nil {
		return err
	}
	return c.JSON(http.StatusOK, source)
}

func (s *Server) sendFiles(c echo.Context) error {
	started := time.Now()
	place, err := atSpot(c, s.app.Guests.Find)
	if err := logged(s, c, "gdb_files", started, struct{}{}, err); err != nil {
		return err
	}
	c.Response().Header().Set("Content-Type", "application/zstd")
	if err = place.WriteFiles(c.Request().Context(), transferOf(c)); err != nil && c.Response().Committed {
		panic(http.ErrAbortHandler) // breaks the connection, so that half an archive does not pass for a whole one
	} else if err != nil {
		c.Response().Header().Del("Content-Type")
	}
	return err
}

func (s *Server) attachGDB(c echo.Context) error {
	const attach, detach = "gdb_attach", "gdb_detach"
	r, started := c.Request(), time.Now()
	place, err := atSpot(c, s.app.Guests.Find)
	if err == nil && !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		err = fault.New(fault.Invalid, "gdb needs a WebSocket, and this request did not arrive as one.").
			Then("A proxy must pass on the Upgrade and Connection headers: see docs/security.md.")
	}
	if err != nil {
		return logged(s, c, attach, started, struct{}{}, err)
	}
	visit, err := place.Admit(r.Context())
	if err == nil {
		defer visit.Leave()
	}
	if err := logged(s, c, attach, started, place.Start, err); err != nil {
		return err
	}
	conn, err := websocket.Accept(c.Response(), r, nil)
	if err != nil {
		return logged(s, c, detach, started, visit.Done, err) // Accept has answered
	}
	defer func() { _ = conn.CloseNow() }() // it has mostly been closed with a reason
	ctx, end := s.watchOver(r, conn)
	defer end()
	// The stream outlives ctx, which would close it before the client has been told why.
	lasting := context.WithoutCancel(ctx)
	err = visit.Serve(ctx, websocket.NetConn(lasting, conn, websocket.MessageBinary), func() {
		_ = wsjson.Write(lasting, conn, handover.Notice{Ready: &place.Start}) // Serve notices a client that has gone
	})
	if errors.Is(err, context.Canceled) {
		err = fault.New(fault.Unavailable, "The service is stopping.")
	}
	if err != nil {
		err = fmt.Errorf("%w gdb was last at the moment %s", err, visit.Done.Moment)
	}
	end()
	if err := logged(s, c, detach, started, visit.Done, err); err != nil {
		_ = wsjson.Write(lasting, conn, handover.Notice{Ended: err.Error()}) // it may have gone
	}
	_ = conn.Close(websocket.StatusNormalClosure, "") // likewise
	return nil
}

// watchOver returns a context that also ends when the request's token is revoked. Soon after its end, so does the connection.
func (s *Server) watchOver(r *http.Request, conn *websocket.Conn) (context.Context, func()) {
	ctx, end := context.WithCancelCause(r.Context())
	go func() {
		defer fault.Recover(nil)
		defer end(nil)
		for {
			select {
			case <-ctx.Done():
				time.AfterFunc(farewellTime, func() {
					defer fault.Recover(nil)
					_ = conn.CloseNow() // it frees a write to a client that has stopped reading
				})
				return
			case <-time.After(recheckEvery):
			}
			stalled, cancel := context.WithTimeout(context.WithoutCancel(ctx), stallTime)
			if !s.gate.Valid(stalled, gate.Bearer(r)) {
				end(fault.New(fault.Conflict, "The token has been revoked."))
			} else if wsjson.Write(stalled, conn, handover.Notice{}) != nil {
				end(fault.New(fault.Unavailable, "The connection was lost."))
			}
			cancel()
		}
	}()
	return ctx, func() { end(nil) }
}

// awaitGuests waits until every gdb's end is in the audit log. The HTTP server does not wait for WebSockets.
func (s *Server) awaitGuests(ctx context.Context) {
	for s.app.Guests.Attached() > 0 && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}
