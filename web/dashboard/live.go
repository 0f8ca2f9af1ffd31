package dashboard

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/store"
)

const (
	keepAlive = 20 * time.Second       // proxies close a silent stream
	pace      = 300 * time.Millisecond // each event makes a browser fetch its page, and an agent can make hundreds of calls a second
	stallTime = time.Minute
	// worthShowing is how long a call runs before its page shows it, and how often that is looked for.
	worthShowing = time.Second
)

// live tells a page's script where to hear of new calls, and the version of them that the page shows.
type live struct {
	URL  string
	Seen string
}

// liveFor must be called before the page's content is read, so that no call falls between the two.
func (d *dashboard) liveFor(ctx context.Context, sessionID string) (live, error) {
	seen, err := d.version(ctx, sessionID)
	return live{"/events?session=" + url.QueryEscape(sessionID), seen}, err
}

// version changes when a call is logged, and when one of the session's running calls appears or reports progress.
func (d *dashboard) version(ctx context.Context, sessionID string) (string, error) {
	latest, err := d.App.Store.LatestCall(ctx, sessionID)
	version := strconv.FormatInt(latest, 10)
	for _, c := range d.runningCalls(sessionID, worthShowing) {
		version += fmt.Sprintf("-%x", crc32.ChecksumIEEE([]byte(c.JobID+c.Progress)))
	}
	return version, err
}

// runningCall is a call that has not ended, and so is not in the audit log yet.
type runningCall struct {
	call
	JobID, Progress string
}

// runningCalls returns those of a session's calls that have run for at least so long. At is when each began.
func (d *dashboard) runningCalls(sessionID string, age time.Duration) (calls []runningCall) {
	if sessionID == "" {
		return nil
	}
	for _, job := range d.Jobs.UnderWay(sessionID) {
		if time.Since(job.Started) >= age {
			c := readCall(store.AuditRow{At: job.Started, Token: job.Token, Tool: job.Request.Tool, Arguments: string(job.Request.Arguments), Outcome: store.Running})
			c.Result = sentence(job.Progress())
			calls = append(calls, runningCall{c, job.ID, job.Progress()})
		}
	}
	return calls
}

// streamEvents sends the version of the calls, of one session or of all, whenever it changes.
// It ends when the visitor signs out or their token is revoked.
func (d *dashboard) streamEvents(c echo.Context) error {
	r, out := c.Request(), c.Response()
	ctx := r.Context()
	out.Header().Set("Content-Type", "text/event-stream")
	out.Header().Set("X-Accel-Buffering", "no")
	for sent, sentAt := "", time.Now(); ; {
		changed := d.Audit.Changed()
		if secret, err := d.secretOf(r); err != nil || !d.Gate.Valid(ctx, secret) {
			return err
		}
		latest, err := d.version(ctx, c.QueryParam("session"))
		if err == nil && (latest != sent || time.Since(sentAt) >= keepAlive) {
			sent, sentAt, err = latest, time.Now(), send(c, fmt.Appendf(nil, "retry: 1000\ndata: %s\n\n", latest))
		}
		if err != nil {
			return err
		}
		rested := time.After(pace)
		select {
		case <-changed:
			<-rested
		case <-time.After(worthShowing):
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
