// Package dashboard serves the pages where a person follows and checks an investigation.
package dashboard

import (
	"encoding/json"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/jobs"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/gate"
	"github.com/rrscope/rrscope/web/tools"
)

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Deps is what the dashboard is given.
type Deps struct {
	App       *app.App
	Calls     *tools.Dispatcher // runs a tool and audits it
	Audit     *store.AuditLog
	Gate      *gate.Gate // verifies a token, limits failed sign-ins and audits refusals
	Jobs      *jobs.Jobs // the calls under way
	PublicURL string     // with no slash at the end
	Version   string
}

type dashboard struct {
	Deps
	origins *http.CrossOriginProtection
	probe   latestProbe
}

// Mount adds the dashboard's routes.
//
// Host and Origin are checked before any of them, and `Origin: null` is refused, so pages must not
// set `Referrer-Policy: no-referrer`. A request's context is cancelled when the service stops.
func Mount(e *echo.Echo, deps Deps) {
	d := &dashboard{Deps: deps, origins: http.NewCrossOriginProtection()}
	headers := middleware.SecureWithConfig(middleware.SecureConfig{ContentSecurityPolicy: contentPolicy, ReferrerPolicy: "same-origin"})
	// A group with no prefix would also claim every unknown path, such as those that MCP clients probe.
	open := []echo.MiddlewareFunc{headers, showErrors, d.checkForm}
	private := []echo.MiddlewareFunc{headers, showErrors, d.checkForm, d.requireSignIn}

	e.GET("/static/*", serveStatic, headers)
	e.GET("/signin", d.signIn, open...)
	e.POST("/signin", d.signIn, open...)
	e.POST("/signout", d.signOut, private...)

	e.GET("/", d.showSessions, private...)
	e.GET("/connect", d.showConnect, private...)
	e.GET("/events", d.streamEvents, private...)
	e.GET("/sessions/:id", d.showSession, private...)
	e.GET("/sessions/:id/moments/:moment", d.showMoment, private...)
	e.GET("/sessions/:id/report.md", d.downloadReport, private...)
	e.POST("/sessions/:id/notes", d.addNote, private...)
	e.GET("/sessions/:id/notes/:note", d.showNote, private...)
	e.POST("/sessions/:id/notes/:note", d.editNote, private...)
	e.POST("/sessions/:id/notes/:note/delete", d.removeNote, private...)
	e.GET("/sessions/:id/close", d.confirmClose, private...)
	e.POST("/sessions/:id/close", d.closeSession, private...)

	e.POST("/inspect/steps/:step", d.takeStep, private...)
	e.POST("/inspect/value", d.showValue, private...)
	e.POST("/ask/:tool", d.ask, private...)
	e.GET("/waiting/:id", d.showWaiting, private...)
	e.POST("/waiting/:id/stop", d.stopWaiting, private...)

	e.GET("/traces", d.showTraces, private...)
	e.GET("/traces/:name", d.showTrace, private...)
	e.POST("/traces/:name/diagnose", d.diagnose, private...)
	e.GET("/traces/:name/delete", d.confirmDelete, private...)
	e.POST("/traces/:name/delete", d.deleteTraces, private...)
	e.GET("/delete", d.confirmDelete, private...) // any path under /traces could be a trace's
	e.POST("/delete", d.deleteTraces, private...)

	e.GET("/audit", d.showAudit, private...)
	e.GET("/audit.jsonl", d.exportAudit, private...)
	e.GET("/audit/:id", d.showCall, private...)
	e.GET("/host", d.showHost, private...)
	e.GET("/host/checks", d.showChecks, private...)
}

// callAs is a call by the visitor, for the audit log.
func callAs(c echo.Context, tool string, arguments map[string]string) tools.Call {
	encoded, _ := json.Marshal(arguments) // strings always encode
	return tools.Call{Tool: tool, Arguments: encoded, Token: visitorOf(c).Name, Client: caller.Dashboard}
}

// act runs a tool for the visitor.
func (d *dashboard) act(c echo.Context, tool string, arguments map[string]string) (object, error) {
	call := callAs(c, tool, arguments)
	reply, err := d.Calls.Call(call.Into(c.Request().Context()), call)
	return decode[object](string(reply)), err
}
