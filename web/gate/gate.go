// Package gate turns away requests that have no business here, and logs that it did.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// Failed sign-ins from one address, and refusals written to the audit log: a burst, then a steady rate.
const (
	SignInBurst   = 10
	signInEvery   = 6 * time.Second
	RefusalBurst  = 100
	refusalEvery  = 6 * time.Second
	mostAddresses = 10_000
)

// Gate checks hosts, origins and tokens. Its errors are *echo.HTTPError, with a sentence as the message.
type Gate struct {
	// Observe is told of every refusal, logged or not. It may be set before the first request.
	Observe func(status int)

	tokens   *access.Tokens
	audit    *store.AuditLog
	hosts    map[string]bool
	refusals *rate.Limiter

	mu       sync.Mutex
	failures map[string]*rate.Limiter
	unlogged int
}

// New returns a gate that admits the loopback names and hosts, which may be written as names or URLs.
func New(tokens *access.Tokens, audit *store.AuditLog, hosts []string) *Gate {
	g := &Gate{
		Observe: func(int) {}, tokens: tokens, audit: audit,
		hosts:    map[string]bool{"localhost": true, "127.0.0.1": true, "::1": true},
		refusals: rate.NewLimiter(rate.Every(refusalEvery), RefusalBurst), failures: map[string]*rate.Limiter{},
	}
	for _, host := range hosts {
		if name := hostName(host); name != "" {
			g.hosts[name] = true
		}
	}
	return g
}

// hostName returns the name in a Host header or an origin, or "" if there is none.
func hostName(text string) string {
	if text = strings.TrimSpace(text); net.ParseIP(text) != nil {
		return strings.ToLower(text)
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.User != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
}

// CheckHost is middleware that refuses a foreign Host or Origin, which is how a web page would reach a local service.
func (g *Gate) CheckHost(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if !g.hosts[hostName(r.Host)] {
			return g.Refuse(r, http.StatusForbidden, "The host "+view.Shorten(r.Host, 100)+" is not allowed. Add it to RRSCOPE_ALLOWED_HOSTS.")
		}
		if origin := r.Header.Get("Origin"); origin != "" && !g.hosts[hostName(origin)] {
			return g.Refuse(r, http.StatusForbidden, "The origin "+view.Shorten(origin, 100)+" is not allowed. Add its host to RRSCOPE_ALLOWED_HOSTS.")
		}
		return next(c)
	}
}

// Bearer returns the secret in a request's Authorization header, or "".
func Bearer(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// RequireBearer is middleware that needs a token in the Authorization header. caller.Name then gives its name.
func (g *Gate) RequireBearer(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		name, err := g.Verify(r, Bearer(r))
		if err != nil {
			c.Response().Header().Set("WWW-Authenticate", `Bearer realm="rrscope"`)
			return err
		}
		c.SetRequest(r.WithContext(caller.WithName(r.Context(), name)))
		return next(c)
	}
}

// Verify returns the name of the token that has the secret. Otherwise it logs a refusal: 401, or
// 429 after many from one address. A right secret always passes, so a stranger who shares
// an address, as everyone behind a proxy does, cannot lock its owner out.
func (g *Gate) Verify(r *http.Request, secret string) (string, error) {
	if secret == "" {
		return "", g.Refuse(r, http.StatusUnauthorized, "A token is needed. Send the header `Authorization: Bearer TOKEN`.")
	}
	name, err := g.tokens.Name(r.Context(), secret)
	if !errors.Is(err, access.ErrBadToken) {
		return name, err
	}
	r = r.WithContext(caller.WithName(r.Context(), g.tokens.RevokedName(r.Context(), secret)))
	if g.mayFail(address(r)) {
		return "", g.Refuse(r, http.StatusUnauthorized, "The token is wrong or has been revoked. `rrscope token create NAME` makes a new one.")
	}
	return "", g.Refuse(r, http.StatusTooManyRequests, "Too many wrong tokens have come from this address. Check the token and try again in a minute.")
}

// Valid reports whether a secret is still that of a token in use, with no refusal logged. It is for long streams.
func (g *Gate) Valid(ctx context.Context, secret string) bool {
	_, err := g.tokens.Name(ctx, secret)
	return err == nil
}

func address(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

func (g *Gate) mayFail(address string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.failures) >= mostAddresses {
		clear(g.failures)
	}
	if g.failures[address] == nil {
		g.failures[address] = rate.NewLimiter(rate.Every(signInEvery), SignInBurst)
	}
	return g.failures[address].Allow()
}

type refusal struct {
	Method   string `json:"method"`
	Path     string `json:"path"` // never the query, which may hold a token
	Address  string `json:"address"`
	Status   int    `json:"status"`
	Unlogged int    `json:"earlier_refusals_not_logged,omitempty"`
}

// Refuse logs that a request was turned away, and returns the error to answer it with.
// A flood cannot fill the disk: past a rate, refusals are only counted, in the next one that is logged.
func (g *Gate) Refuse(r *http.Request, status int, reason string) error {
	g.Observe(status)
	reason = view.Printable(reason)
	if unlogged, ok := g.mayLog(); ok {
		details := refusal{view.Shorten(r.Method, 20), view.Shorten(r.URL.Path, 200), address(r), status, unlogged}
		slog.Warn("refused", "status", status, "path", details.Path, "address", details.Address, "reason", reason)
		arguments, _ := json.Marshal(details) // strings and numbers always encode
		if err := g.audit.Add(r.Context(), store.AuditRow{
			Token: caller.Name(r.Context()), Client: view.Shorten(view.Printable(r.UserAgent()), 200),
			Outcome: store.Refused, Arguments: string(arguments), Reply: reason,
		}); err != nil {
			slog.Error("cannot write the audit log", "error", err)
		}
	}
	return echo.NewHTTPError(status, reason)
}

func (g *Gate) mayLog() (unlogged int, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.refusals.Allow() {
		g.unlogged++
		return 0, false
	}
	unlogged, g.unlogged = g.unlogged, 0
	return unlogged, true
}
