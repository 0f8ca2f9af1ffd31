package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/web/webtest"
)

var (
	hangUpSeed  = flag.Uint64("hangup.seed", 1, "chooses the instants at which clients hang up")
	hangUpCount = flag.Int("hangup.count", 4, "how many times each kind of call is hung up on")
)

const (
	// endless stands for the length of a call that runs until it is stopped.
	endless = 400 * time.Millisecond
	// longestSpan keeps the tests short on a busy machine.
	longestSpan = 2 * time.Second
)

// request is what a client sends before it hangs up.
type request struct{ method, path, body string }

func overMCP(tool string, arguments args) request {
	body, _ := json.Marshal(args{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": args{
		"name": tool, "arguments": arguments, "_meta": args{"progressToken": 1},
	}})
	return request{"POST", "/mcp", string(body)}
}

func overREST(tool string, arguments args) request {
	body, _ := json.Marshal(arguments)
	return request{"POST", "/api/tools/" + tool, string(body)}
}

// hasty is a client that keeps hanging up.
type hasty struct {
	t *testing.T
	*webtest.Client
}

// send makes a request on a connection of its own, and drops that once ctx ends, with a reset if it is abrupt.
func (c hasty) send(ctx context.Context, r request, abrupt bool) (answer string, err error) {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil && abrupt {
			err = conn.(*net.TCPConn).SetLinger(0)
		}
		return conn, err
	}}
	defer transport.CloseIdleConnections()
	sent, _ := http.NewRequestWithContext(ctx, r.method, c.URL+r.path, strings.NewReader(r.body))
	sent.Header = http.Header{
		"Authorization": {"Bearer " + c.Token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	response, err := transport.RoundTrip(sent)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode >= http.StatusBadRequest || strings.Contains(string(body), `"isError":true`)) {
		c.t.Fatalf("%s %s %.200q: %s %.2000s", r.method, r.path, r.body, response.Status, body)
	}
	return string(body), err
}

// hangUpWithin drops requests at seeded instants, one in each equal part of a span. prepare gives each.
// A request that is answered in time must have succeeded.
func (c hasty) hangUpWithin(span time.Duration, kind string, prepare func() request) {
	name := fnv.New64()
	name.Write([]byte(kind))
	random, dropped := rand.New(rand.NewPCG(*hangUpSeed, name.Sum64())), 0
	for part := range *hangUpCount {
		r := prepare()
		// Squared, because most of a call's stages are passed early.
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Duration(float64(span)*math.Pow((float64(part)+random.Float64())/float64(*hangUpCount), 2)))
		if _, err := c.send(ctx, r, random.IntN(2) == 0); ctx.Err() != nil {
			dropped++
		} else if err != nil {
			c.t.Fatalf("%s: %v", kind, err)
		}
		cancel()
	}
	c.t.Logf("%s: %d of %d dropped within %v", kind, dropped, *hangUpCount, span.Round(time.Millisecond))
}

// hangUp times a whole request, so that the instants suit this machine, and returns its answer.
func (c hasty) hangUp(kind string, prepare func() request) string {
	r, began := prepare(), time.Now()
	answer, err := c.send(c.t.Context(), r, false)
	equal(c.t, err, nil)
	c.hangUpWithin(min(time.Since(began), longestSpan), kind, prepare)
	return answer
}

func always(r request) func() request { return func() request { return r } }

func (s session) request(tool string, extra ...args) request {
	return overMCP(tool, merged(args{"session_id": s.id}, extra))
}

func (c hasty) await(gauge string, want int) {
	eventually(c.t, fmt.Sprint(gauge, " to be ", want), func() bool {
		_, metrics := c.Request(c.t, "GET", "/metrics", nil)
		return strings.Contains(metrics.Text, fmt.Sprintf("\n%s %d\n", gauge, want))
	})
}
