// Package web is the ways in: MCP, REST, health, metrics and the dashboard.
package web

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/jobs"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/dashboard"
	"github.com/rrscope/rrscope/web/gate"
	"github.com/rrscope/rrscope/web/tools"
)

// Version is the release of rrscope.
const Version = "0.1.0"

// Compose kills a container 10 s after SIGTERM, and the replays still have to be closed after this.
const stopTime = 6 * time.Second

// Options are the operator's settings for the ways in.
type Options struct {
	Token        string   // accepted beside the stored tokens; may be empty
	PublicURL    string   // where clients reach the service
	AllowedHosts []string // beside loopback and the host of PublicURL

	Patience   time.Duration // how long before a call answers "running"; tools.DefaultPatience if zero
	ExtraTools []tools.Tool  // served after the catalogue
}

// Server serves one App.
type Server struct {
	Audit *store.AuditLog

	app     *app.App
	options Options
	running *jobs.Jobs
	calls   *tools.Dispatcher
	gate    *gate.Gate
}

// New prepares a server.
func New(ctx context.Context, a *app.App, options Options) (*Server, error) {
	audit, err := store.NewAuditLog(ctx, a.Store)
	if err != nil {
		return nil, err
	}
	options.PublicURL = strings.TrimRight(options.PublicURL, "/")
	s := &Server{Audit: audit, app: a, options: options, running: jobs.New()}
	s.calls = tools.NewDispatcher(append(tools.Catalogue(a, s.running), options.ExtraTools...), s.running, audit)
	s.calls.Patience = cmp.Or(options.Patience, tools.DefaultPatience)
	s.gate = gate.New(access.NewTokens(a.Store, options.Token), audit, slices.Concat(options.AllowedHosts, []string{options.PublicURL}))
	return s, nil
}

func (s *Server) routes(stopping context.Context) http.Handler {
	e := echo.New()
	e.HTTPErrorHandler = sendError
	e.Pre(middleware.RecoverWithConfig(middleware.RecoverConfig{LogErrorFunc: logPanic, DisableStackAll: true}), noSniffing, s.gate.CheckHost)
	e.Use(cancelWith(stopping))
	e.GET("/healthz", s.health)
	e.GET("/metrics", echo.WrapHandler(s.metrics()), s.gate.RequireBearer)
	mcp, requests := s.mcpHandler(), &openRequests{}
	for _, path := range []string{"/mcp", "/mcp/"} {
		e.Any(path, mcp, s.gate.RequireBearer, s.gate.LimitJSON, requests.track)
	}
	s.mountREST(e.Group("/api", s.gate.RequireBearer))
	dashboard.Mount(e, dashboard.Deps{
		App: s.app, Calls: s.calls, Audit: s.Audit, Gate: s.gate, Jobs: s.running, PublicURL: s.options.PublicURL, Version: Version,
	})
	return e
}

// Serve answers requests until ctx is cancelled. It then cancels the work under way, and
// returns once that has been answered and audited, or is taking too long.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	// The SDK allocates about 400 KB for each call, so a small heap would be collected every few
	// calls. These pages are never touched: they only make the collector wait longer.
	defer runtime.KeepAlive(make([]byte, 16<<20))
	stopping, endStreams := context.WithCancel(context.WithoutCancel(ctx))
	defer endStreams()
	server := &http.Server{
		Handler: s.routes(stopping),
		BaseContext: func(net.Listener) context.Context {
			return caller.WithOrigin(context.Background(), s.options.PublicURL)
		},
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		var err error
		defer func() { failed <- err }()
		defer fault.Recover(&err)
		err = server.Serve(listener)
	}()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
	defer cancel()
	s.running.Stop()
	endStreams()
	s.calls.Drain(deadline)
	s.awaitGuests(deadline)
	// Every call now has its answer, so a connection that stays open has stalled.
	lastWords, cancel := context.WithTimeout(deadline, time.Second)
	defer cancel()
	if server.Shutdown(lastWords) != nil {
		return errors.Join(err, server.Close())
	}
	return err
}

func (s *Server) health(c echo.Context) error {
	if err := s.app.Store.Ping(c.Request().Context()); errors.Is(err, store.ErrDiskFull) {
		return echo.NewHTTPError(http.StatusServiceUnavailable, "The disk is full. Delete traces in the dashboard or with `rrscope trace delete`.")
	} else if err != nil {
		slog.Error("the database cannot be used", "error", err)
		return echo.NewHTTPError(http.StatusServiceUnavailable, "The database cannot be read or written.")
	}
	return c.JSON(http.StatusOK, map[string]string{"status": "ok"})
}

// cancelWith cancels requests when the service stops. MCP is left out: its calls are
// cancelled as jobs, and the SDK would drop the answer to a cancelled request.
func cancelWith(stopping context.Context) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if !strings.HasPrefix(c.Path(), "/mcp") {
				ctx, cancel := context.WithCancel(c.Request().Context())
				defer cancel()
				defer context.AfterFunc(stopping, cancel)()
				c.SetRequest(c.Request().WithContext(ctx))
			}
			return next(c)
		}
	}
}

func noSniffing(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		c.Response().Header().Set("X-Content-Type-Options", "nosniff")
		return next(c)
	}
}

func logPanic(c echo.Context, err error, stack []byte) error {
	slog.Error("a request panicked", "path", c.Request().URL.Path, "panic", err, "stack", string(stack))
	return err
}

var statusOf = map[fault.Code]int{
	fault.Invalid: http.StatusBadRequest, fault.NotFound: http.StatusNotFound, fault.Conflict: http.StatusConflict,
	fault.Limit: http.StatusRequestEntityTooLarge, fault.Unavailable: http.StatusServiceUnavailable,
	fault.Internal: http.StatusInternalServerError,
}

// errorBody is how every route but the dashboard's own reports a failure.
type errorBody struct {
	Error string     `json:"error"`
	Code  fault.Code `json:"code,omitempty"`
}

func sendError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	body := errorBody{err.Error(), fault.CodeOf(err)}
	status := statusOf[body.Code]
	if refusal, ok := errors.AsType[*echo.HTTPError](err); ok {
		message, _ := refusal.Message.(string)
		status, body = refusal.Code, errorBody{Error: message}
	}
	if status == http.StatusTooManyRequests {
		c.Response().Header().Set("Retry-After", "60")
	}
	_ = c.JSON(status, body) // the client has gone
}
