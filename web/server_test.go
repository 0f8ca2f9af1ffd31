package web_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/gate"
	"github.com/rrscope/rrscope/web/webtest"
)

// send makes a request with only the given headers, as name and value in turn, and returns the status.
func send(t *testing.T, s *webtest.Service, method, path string, headers ...string) int {
	t.Helper()
	request, _ := http.NewRequest(method, s.URL+path, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	return response.StatusCode
}

func refusals(t *testing.T, s *webtest.Service) []store.AuditRow {
	rows, err := s.Audit.Rows(t.Context(), store.AuditFilter{Outcome: store.Refused, Limit: 1000})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

var guardedRoutes = [][2]string{
	{"POST", "/mcp"}, {"POST", "/mcp/"}, {"GET", "/mcp?tools=core"}, {"GET", "/metrics"}, {"POST", "/api/tools/wait"},
	{"GET", "/api/sessions"}, {"GET", "/api/traces"}, {"POST", "/api/traces"}, {"GET", "/api/traces/a"},
	{"DELETE", "/api/traces/a"}, {"GET", "/api/openapi.json"},
}

func TestOnlyHealthIsOpen(t *testing.T) {
	s := webtest.Start(t)
	if status := send(t, s, "GET", "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: %d", status)
	}
	for _, route := range guardedRoutes {
		if status := send(t, s, route[0], route[1], "Cookie", "token="+s.Token); status != http.StatusUnauthorized {
			t.Errorf("%v: %d", route, status)
		}
	}
	if status := send(t, s, "GET", "/metrics?token="+s.Token); status != http.StatusUnauthorized {
		t.Errorf("a token in the query: %d", status)
	}
	logged := refusals(t, s)
	if len(logged) != len(guardedRoutes)+1 || logged[0].Arguments != `{"method":"GET","path":"/metrics","address":"127.0.0.1","status":401}` {
		t.Errorf("logged %+v", logged)
	}
	if status := send(t, s, "GET", "/metrics", "Authorization", "bearer  "+s.Token); status != http.StatusOK {
		t.Errorf("a loosely typed header: %d", status)
	}
}

func TestHostAndOriginAreCheckedOnEveryRoute(t *testing.T) {
	s := webtest.Start(t, func(s *webtest.Settings) {
		s.PublicURL, s.AllowedHosts = "https://public.test", []string{"Debug.Test:8443"}
	})
	auth := "Bearer " + s.Token
	for _, route := range append(guardedRoutes, [][2]string{{"GET", "/"}, {"GET", "/healthz"}, {"GET", "/signin"}, {"GET", "/nowhere"}}...) {
		for _, foreign := range [][2]string{{"Host", "other.test"}, {"Origin", "http://other.test"}} {
			if status := send(t, s, route[0], route[1], "Authorization", auth, foreign[0], foreign[1]); status != http.StatusForbidden {
				t.Errorf("%v with %v: %d", route, foreign, status)
			}
		}
	}
	for header, want := range map[[2]string]int{
		{"Host", "LOCALHOST:1"}: 200, {"Host", "[::1]:8000"}: 200, {"Host", "public.test"}: 200, {"Host", "debug.test."}: 200,
		{"Origin", "https://public.test"}: 200, {"Origin", "null"}: 403, {"Host", "localhost.other.test"}: 403,
		{"Origin", "http://localhost@other.test"}: 403,
	} {
		if status := send(t, s, "GET", "/healthz", header[0], header[1]); status != want {
			t.Errorf("%v: got %d, want %d", header, status, want)
		}
	}
}

func TestWrongTokensAreLimitedWithoutLockingAnyoneOut(t *testing.T) {
	s := webtest.Start(t)
	statuses := map[int]int{}
	const attempts = 2 * gate.RefusalBurst
	for range attempts {
		statuses[send(t, s, "GET", "/metrics", "Authorization", "Bearer wrong")]++
	}
	const refilled = 5 // what the limits regain while a slow machine runs this
	if statuses[401] < gate.SignInBurst || statuses[401] > gate.SignInBurst+refilled || statuses[401]+statuses[429] != attempts {
		t.Errorf("statuses: %v", statuses)
	}
	if logged := len(refusals(t, s)); logged < gate.RefusalBurst || logged > gate.RefusalBurst+refilled {
		t.Errorf("%d refusals were logged", logged)
	}
	secret, _ := access.NewTokens(s.App.Store, "").Create(t.Context(), "new")
	if status := send(t, s, "GET", "/metrics", "Authorization", "Bearer "+secret); status != http.StatusOK {
		t.Errorf("a right token: %d", status)
	}
}

func TestRequestsPastALimitAreRefused(t *testing.T) {
	s := webtest.Start(t)
	large := `{"job_id":"` + strings.Repeat("a", gate.MaxBody) + `"}`
	for _, path := range []string{"/mcp", "/api/tools/wait"} {
		for _, refused := range []struct {
			body   io.Reader
			status int
			reason string
		}{
			{io.MultiReader(strings.NewReader(large)), 413, "larger than 4 MiB"}, // of unknown length
			{strings.NewReader(`{"a":` + strings.Repeat("[", 100_000)), 400, "nests more than 32"},
		} {
			if status, reply := s.Request(t, "POST", path, refused.body); status != refused.status || !strings.Contains(reply.Str("error"), refused.reason) {
				t.Errorf("%s: %d %s", path, status, reply)
			}
		}
	}
	if logged := refusals(t, s); len(logged) != 4 || logged[0].Token != access.FixedToken {
		t.Errorf("logged %+v", logged)
	}
	if got := s.CallErr(t, "wait", webtest.Args{"job_id": `\"` + strings.Repeat("[", 100)}); !strings.HasPrefix(got, "Job not found") {
		t.Errorf("brackets in a string: %s", got)
	}
}

func TestMetrics(t *testing.T) {
	s := webtest.Start(t)
	s.CallErr(t, "wait", nil)
	s.CallErr(t, "invented", nil)
	send(t, s, "GET", "/metrics")
	_, metrics := s.Request(t, "GET", "/metrics", nil)
	for _, want := range []string{
		`rrscope_calls_total{outcome="error",tool="wait"} 1`, `rrscope_calls_total{outcome="error",tool="other"} 1`,
		`rrscope_call_duration_seconds_count{tool="wait"} 1`, `rrscope_refusals_total{status="401"} 1`, "rrscope_running_calls 0",
		"process_resident_memory_bytes",
	} {
		if !strings.Contains(metrics.Text, want) {
			t.Errorf("no %s", want)
		}
	}
}
