package tools_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/tools"
	"github.com/rrscope/rrscope/web/webtest"
)

// heldCall is a call of the tool hold, which lasts until it is cancelled or let go.
type heldCall struct {
	ctx   context.Context
	letGo chan struct{}
}

func serveHold(t *testing.T) (*webtest.Service, <-chan heldCall) {
	calls := make(chan heldCall)
	hold := tools.Declare("hold", func(ctx context.Context, _ struct{}) (struct{}, error) {
		call := heldCall{ctx, make(chan struct{})}
		calls <- call
		select {
		case <-call.letGo:
		case <-ctx.Done():
		}
		return struct{}{}, ctx.Err()
	})
	return serving(t, 0, hold), calls
}

func (call heldCall) awaitCancellation(t *testing.T) {
	t.Helper()
	select {
	case <-call.ctx.Done():
	case <-time.After(30 * time.Second):
		t.Fatal("the cancellation did not reach the call")
	}
}

// olderClient speaks revision 2025-11-25 by hand, so that it can choose its request ids.
type olderClient struct {
	t                   *testing.T
	url, token, session string
}

func initialize(t *testing.T, url, token string) olderClient {
	c := olderClient{t: t, url: url, token: token}
	header, _ := c.post(`"id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"older","version":"1"}}`)
	c.session = header.Get("Mcp-Session-Id")
	return c
}

func (c olderClient) post(fields string) (http.Header, string) {
	request, _ := http.NewRequestWithContext(c.t.Context(), "POST", c.url+"/mcp", strings.NewReader(`{"jsonrpc":"2.0",`+fields+`}`))
	request.Close = true
	request.Header = http.Header{
		"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {"2025-11-25"}, "Mcp-Session-Id": {c.session},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Error(err)
		return nil, ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode > http.StatusAccepted {
		c.t.Errorf("%s: %s %v %s", fields, response.Status, err, body)
	}
	return response.Header, string(body)
}

// hold starts a call, and delivers its whole response.
func (c olderClient) hold(id string) <-chan string {
	response := make(chan string, 1)
	go func() {
		_, body := c.post(fmt.Sprintf(`"id":%s,"method":"tools/call","params":{"name":"hold"}`, id))
		response <- body
	}()
	return response
}

func (c olderClient) cancel(id string) {
	c.post(fmt.Sprintf(`"method":"notifications/cancelled","params":{"requestId":%s,"reason":"enough"}`, id))
}

func TestACancellationEndsOnlyItsOwnClientsCall(t *testing.T) {
	s, calls := serveHold(t)
	otherToken, err := access.NewTokens(s.App.Store, "").Create(t.Context(), "other")
	if err != nil {
		t.Fatal(err)
	}
	first, second := initialize(t, s.URL, s.Token), initialize(t, s.URL, s.Token)
	nameless := olderClient{t, s.URL, s.Token, ""}
	s.Restart(t) // nobody initializes again

	for _, id := range []string{`7`, `"seven"`} {
		cancelled, call := first.hold(id), <-calls
		var spared []func()
		for client, id := range map[olderClient]string{first: `"7"`, second: id, nameless: id, {t, s.URL, otherToken, first.session}: id} {
			response, call := client.hold(id), <-calls
			spared = append(spared, func() {
				close(call.letGo)
				if body := <-response; !strings.Contains(body, `"structuredContent":{}`) {
					t.Errorf("request %s of %+v was answered with %q", id, client, body)
				}
			})
		}
		nameless.cancel(id) // there is no telling whose that is
		second.cancel(`8`)
		second.cancel(`null`)
		first.cancel(id)
		call.awaitCancellation(t)
		if body := <-cancelled; strings.Contains(body, "jsonrpc") {
			t.Errorf("a cancelled request was answered with %q", body)
		}
		first.cancel(id) // too late
		for _, finish := range spared {
			finish()
		}
	}
	rows, err := s.Audit.Rows(t.Context(), store.AuditFilter{Outcome: store.Failed})
	if err != nil || len(rows) != 2 || rows[0].Reply != "The call was cancelled by its client." {
		t.Errorf("logged %+v (%v)", rows, err)
	}
}

func TestTheGoClientCancelsInEveryRevision(t *testing.T) {
	s, calls := serveHold(t)
	for _, revision := range []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "impatient"}, nil).Connect(t.Context(),
			&mcp.StreamableClientTransport{Endpoint: s.URL + "/mcp", HTTPClient: s.HTTP}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		if err != nil || session.InitializeResult().ProtocolVersion != revision {
			t.Fatal(revision, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "hold"}) }()
		call := <-calls
		cancel()
		call.awaitCancellation(t)
		if _, err := session.ListTools(t.Context(), nil); err != nil || session.Close() != nil {
			t.Errorf("%s: the client cannot go on, or cannot close", revision)
		}
	}
}
