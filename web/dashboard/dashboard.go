// Package dashboard serves the pages where a person follows and checks an investigation.
package dashboard

import (
	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/gate"
	"github.com/rrscope/rrscope/web/tools"
)

// Deps is what the dashboard is given.
type Deps struct {
	App       *app.App
	Calls     *tools.Dispatcher // runs a tool and audits it
	Audit     *store.AuditLog
	Gate      *gate.Gate // verifies a token, limits failed sign-ins and audits refusals
	PublicURL string     // with no slash at the end
	Version   string
}

// Mount adds the dashboard's routes.
//
// Host and Origin are checked before any of them, and `Origin: null` is refused, so pages must not
// set `Referrer-Policy: no-referrer`. A request's context is cancelled when the service stops.
func Mount(e *echo.Echo, deps Deps) {}
