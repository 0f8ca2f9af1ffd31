package webtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/google/uuid"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Args are the arguments of a call.
type Args = map[string]any

// ToolError is a reply with isError set.
type ToolError string

func (e ToolError) Error() string { return string(e) }

// Client is the SDK's client, connected to a service. It is safe for concurrent use, and outlives a restart.
type Client struct {
	URL     string // with no path
	Token   string
	Session *mcp.ClientSession
	HTTP    *http.Client // sends the token

	transport *http.Transport
	listeners sync.Map // from progress token to func(string)
	schemas   func() (map[string]func() (*jsonschema.Resolved, error), error)
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}

// Dial connects to the service at url.
func Dial(url, token string) (*Client, error) {
	c := &Client{URL: url, Token: token, transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	c.HTTP = &http.Client{Transport: bearer{token, c.transport}}
	c.schemas = sync.OnceValues(c.listSchemas)
	return c, c.connect()
}

// Connect is Dial for the length of a test.
func Connect(t testing.TB, url, token string) *Client {
	t.Helper()
	c, err := Dial(url, token)
	must(t, err)
	t.Cleanup(c.Disconnect)
	return c
}

func (c *Client) connect() (err error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "webtest", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
			if listener, ok := c.listeners.Load(request.Params.ProgressToken); ok {
				listener.(func(string))(request.Params.Message)
			}
		},
	})
	c.Session, err = client.Connect(context.Background(),
		&mcp.StreamableClientTransport{Endpoint: c.URL + "/mcp", HTTPClient: c.HTTP, MaxRetries: -1}, nil)
	return err
}

// Disconnect closes the client's connections.
func (c *Client) Disconnect() {
	if c.Session != nil {
		_ = c.Session.Close() // the service may be gone
	}
	c.transport.CloseIdleConnections()
}

// Once makes one call, which may answer "running". progress may be nil.
func (c *Client) Once(ctx context.Context, tool string, args Args, progress func(message string)) (Reply, error) {
	params := &mcp.CallToolParams{Name: tool, Arguments: args}
	if progress != nil {
		token := uuid.NewString()
		c.listeners.Store(token, progress) // never removed: a notification can be handled after the reply
		params.SetProgressToken(token)
	}
	result, err := c.Session.CallTool(ctx, params)
	if err != nil {
		return Reply{}, err
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return Reply{}, ToolError(text)
	}
	return Reply{Text: text, structured: result.StructuredContent}, nil
}

// Try calls a tool and waits for its result. A failed tool gives a ToolError. Any goroutine may use it.
func (c *Client) Try(ctx context.Context, tool string, args Args) (Reply, error) {
	reply, err := c.Once(ctx, tool, args, nil)
	for err == nil && reply.Str("status") == "running" && reply.Has("job_id") {
		reply, err = c.Once(ctx, "wait", Args{"job_id": reply.Str("job_id")}, nil)
	}
	return reply, err
}

// Call calls a tool that must succeed, and waits for its result. Except in a
// benchmark, the reply must also fit the tool's output schema.
func (c *Client) Call(t testing.TB, tool string, args Args) Reply {
	t.Helper()
	reply, err := c.Try(context.Background(), tool, args)
	if _, timed := t.(*testing.B); err == nil && !timed {
		err = c.checkSchema(tool, reply)
	}
	if err != nil {
		t.Fatalf("%s %v: %v", tool, args, err)
	}
	return reply
}

// CallErr calls a tool that must fail, and returns its message.
func (c *Client) CallErr(t testing.TB, tool string, args Args) string {
	t.Helper()
	reply, err := c.Try(context.Background(), tool, args)
	failure, ok := errors.AsType[ToolError](err)
	if !ok {
		t.Fatalf("%s %v: want a tool error, got %v and %s", tool, args, err, reply)
	}
	return string(failure)
}

// Request sends an HTTP request with the token, and returns the status and body.
func (c *Client) Request(t testing.TB, method, path string, body io.Reader) (int, Reply) {
	t.Helper()
	request, err := http.NewRequest(method, c.URL+path, body)
	must(t, err)
	response, err := c.HTTP.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, Parse(string(text))
}

func (c *Client) checkSchema(tool string, reply Reply) error {
	schemas, err := c.schemas()
	if err != nil {
		return err
	}
	schema, err := schemas[tool]()
	if err != nil {
		return err
	}
	if err := schema.Validate(reply.structured); err != nil {
		return fmt.Errorf("the reply does not fit the output schema: %w\n%s", err, reply)
	}
	return nil
}

func (c *Client) listSchemas() (map[string]func() (*jsonschema.Resolved, error), error) {
	list, err := c.Session.ListTools(context.Background(), nil)
	if err != nil {
		return nil, err
	}
	schemas := map[string]func() (*jsonschema.Resolved, error){}
	for _, tool := range list.Tools {
		schemas[tool.Name] = sync.OnceValues(func() (*jsonschema.Resolved, error) {
			var schema jsonschema.Schema
			text, err := json.Marshal(tool.OutputSchema)
			if err := errors.Join(err, json.Unmarshal(text, &schema)); err != nil {
				return nil, err
			}
			return schema.Resolve(nil)
		})
	}
	return schemas, nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
