package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rrscope/rrscope/web"
)

const (
	// silence is how long a call may seem to do nothing before a line says that it goes on.
	silence       = 15 * time.Second
	interruptTime = 10 * time.Second
)

// client calls a running service's tools, and reports their progress in whole lines, which also read well in a CI log.
type client struct {
	session   *mcp.ClientSession
	dashboard string // as people reach it, which may not be how this command does
	progress  io.Writer

	mutex         sync.Mutex
	latest        string
	began, toldAt time.Time
}

func (r *remote) connect(ctx context.Context, progress io.Writer) (_ *client, err error) {
	c := &client{progress: progress}
	options := &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, n *mcp.ProgressNotificationClientRequest) { c.report(n.Params.Message) },
	}
	// The SDK's own words for a refusal would bury the service's.
	transport := &lastRefusal{RoundTripper: r}
	c.session, err = mcp.NewClient(&mcp.Implementation{Name: "rrscope", Version: web.Version}, options).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: r.url + "/mcp", HTTPClient: &http.Client{Transport: transport}, MaxRetries: -1, DisableStandaloneSSE: true,
	}, nil)
	if err != nil {
		return nil, cmp.Or(transport.last(), err)
	}
	c.dashboard = r.url
	if info := c.session.InitializeResult().ServerInfo; info != nil {
		c.dashboard = cmp.Or(info.WebsiteURL, r.url)
	}
	return c, nil
}

// lastRefusal remembers why a request last failed.
type lastRefusal struct {
	http.RoundTripper
	mutex sync.Mutex
	err   error
}

func (l *lastRefusal) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.err = cmp.Or(err, l.err)
	return response, err
}

func (l *lastRefusal) last() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.err
}

// announce starts a step.
func (c *client) announce(step string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.began, c.toldAt = time.Now(), time.Now()
	fmt.Fprintln(c.progress, printable(step))
}

// report passes on news at most once a second, and the lack of any less often.
func (c *client) report(message string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if since := time.Since(c.toldAt); since >= silence || (since >= time.Second && message != c.latest) {
		c.latest, c.toldAt = message, time.Now()
		fmt.Fprintf(c.progress, "  %s (%s)\n", printable(message), time.Since(c.began).Round(time.Second))
	}
}

func (c *client) once(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments}
	params.SetProgressToken(tool)
	result, err := c.session.CallTool(ctx, params)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err
	} else if err != nil {
		return nil, err
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok && result.IsError {
			return nil, errors.New(text.Text)
		} else if ok {
			return json.RawMessage(text.Text), nil
		}
	}
	return nil, fmt.Errorf("%s gave no reply", tool)
}

// call runs a tool to its end, however long that takes. Cancelling ctx stops its work.
func call[Reply, Arguments any](ctx context.Context, c *client, tool string, arguments Arguments) (reply Reply, err error) {
	encoded, err := json.Marshal(arguments)
	if err != nil {
		return reply, err
	}
	text, err := c.once(ctx, tool, encoded)
	for err == nil {
		var state struct {
			Status string `json:"status"`
			JobID  string `json:"job_id"`
		}
		if json.Unmarshal(text, &state) != nil || state.Status != "running" {
			return reply, json.Unmarshal(text, &reply)
		}
		job, _ := json.Marshal(map[string]string{"job_id": state.JobID}) // strings always encode
		if text, err = c.once(ctx, "wait", job); ctx.Err() != nil {
			c.interrupt(ctx, job)
		}
	}
	return reply, err
}

// interrupt stops a job, which would outlive the request that waited for it.
func (c *client) interrupt(ctx context.Context, job json.RawMessage) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interruptTime)
	defer cancel()
	_, _ = c.once(ctx, "interrupt", job) // the command is ending either way
}
