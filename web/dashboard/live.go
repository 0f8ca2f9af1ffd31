package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
)

const (
	keepAlive = 20 * time.Second       // proxies close a silent stream
	pace      = 300 * time.Millisecond // each event makes a browser fetch its page, and an agent can make hundreds of calls a second
	stallTime = time.Minute
)

// live tells a page's script where to hear of new calls, and the last one that the page shows.
type live struct {
	URL  string
	Seen int64
}

// liveFor must be called before the page's content is read, so that no call falls between the two.
func (d *dashboard) liveFor(ctx context.Context, sessionID string) (live, error) {
	seen, err := d.App.Store.LatestCall(ctx, sessionID)
	return live{"/events?session=" + url.QueryEscape(sessionID), seen}, err
}

// streamEvents sends the id of the latest call, of one session or of all, whenever it changes.
// It ends when the visitor signs out or their token is revoked.
func (d *dashboard) streamEvents(c echo.Context) error {
	r, out := c.Request(), c.Response()
	ctx := r.Context()
	out.Header().Set("Content-Type", "text/event-stream")
	out.Header().Set("X-Accel-Buffering", "no")
	for sent, sentAt := int64(-1), time.Now(); ; {
		changed := d.Audit.Changed()
		if secret, err := d.secretOf(r); err != nil || !d.Gate.Valid(ctx, secret) {
			return err
		}
		latest, err := d.App.Store.LatestCall(ctx, c.QueryParam("session"))
		if err == nil && (latest != sent || time.Since(sentAt) >= keepAlive) {
			sent, sentAt, err = latest, time.Now(), send(c, fmt.Appendf(nil, "retry: 1000\ndata: %d\n\n", latest))
		}
		if err != nil {
			return err
		}
		rested := time.After(pace)
		select {
		case <-changed:
			<-rested
		case <-time.After(keepAlive):
		case <-ctx.Done():
			return nil
		}
	}
}

// send writes part of a long response, and gives up on a client that has stopped reading.
func send(c echo.Context, data []byte) error {
	connection := http.NewResponseController(c.Response())
	if err := connection.SetWriteDeadline(time.Now().Add(stallTime)); err != nil {
		return err
	}
	if _, err := c.Response().Write(data); err != nil {
		return err
	}
	c.Response().Flush()
	return connection.SetWriteDeadline(time.Time{})
}
