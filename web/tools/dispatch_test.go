package tools_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/tools"
	"github.com/rrscope/rrscope/web/webtest"
)

type inSession struct {
	SessionID string `json:"session_id,omitempty"`
}

type sample struct {
	inSession
	Name  string            `json:"name"`
	Count int64             `json:"count,omitempty" default:"30" min:"1"`
	Depth int               `json:"depth,omitempty" max:"9"`
	Kind  string            `json:"kind,omitempty" default:"write" enum:"write,read"`
	Stop  *bool             `json:"stop,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	Self  json.RawMessage   `json:"self,omitempty"`
}

var echo = tools.Declare("echo", func(_ context.Context, in sample) (sample, error) { return in, nil })

func serving(t testing.TB, patience time.Duration, extra ...tools.Tool) *webtest.Service {
	return webtest.Start(t, func(s *webtest.Settings) { s.Patience, s.ExtraTools = patience, extra })
}

// auditRows waits until the log has count rows, and returns them oldest first.
func auditRows(t *testing.T, s *webtest.Service, count int) []store.AuditRow {
	t.Helper()
	for deadline := time.After(30 * time.Second); ; {
		changed := s.Audit.Changed()
		rows, err := s.Audit.Rows(t.Context(), store.AuditFilter{OldestFirst: true})
		if err != nil {
			t.Fatal(err)
		} else if len(rows) >= count {
			return rows
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("want %d audit rows, got %+v", count, rows)
		}
	}
}

func TestArguments(t *testing.T) {
	s := serving(t, 0, echo)
	for given, want := range map[string]string{
		`{"name":"a<b>"}`: `{"name":"a<b>","count":30,"kind":"write"}`,
		`{"name":"","count":null,"kind":" READ","stop":false}`: `{"name":"","count":30,"kind":"read","stop":false}`,
		`{"name":"é","count":9007199254740993,"depth":"5"}`:    `{"name":"é","count":9007199254740993,"depth":5,"kind":"write"}`,
		`{"name":"a","count":2.0,"self":[1],"Name":1,"x":2}`:   `{"name":"a","count":2,"kind":"write","self":[1],"ignored_arguments":["Name","x"]}`,
		"\ufeff{\r\n\"name\":\"a\"}\r\n":                       `{"name":"a","count":30,"kind":"write"}`,
	} {
		if _, got := s.Request(t, "POST", "/api/tools/echo", strings.NewReader(given)); got.Text != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
	for given, want := range map[string]string{
		``:                           "name is required. The arguments are: session_id, name, count",
		`{"name":null}`:              "name is required.",
		`[1]`:                        "the arguments must be one JSON object.",
		`{"name":`:                   "the arguments must be one JSON object.",
		`{"name":1}`:                 "name must be a string.",
		`{"name":"","count":0}`:      "count must be at least 1.",
		`{"name":"","count":1.5}`:    "count must be an integer.",
		`{"name":"","count":"NaN"}`:  "count must be an integer.",
		`{"name":"","count":1e30}`:   "count is too large.",
		`{"name":"","depth":10}`:     "depth must be at most 9.",
		`{"name":"","kind":"other"}`: "kind must be one of: write, read.",
		`{"name":"","stop":"maybe"}`: "stop must be true or false.",
		`{"name":"","env":["A=b"]}`:  "env must be an object whose values are strings.",
	} {
		status, got := s.Request(t, "POST", "/api/tools/echo", strings.NewReader(given))
		if status != http.StatusBadRequest || !strings.HasPrefix(got.Str("error"), "Input validation error: "+want) {
			t.Errorf("%s: got %d %s, want %s", given, status, got, want)
		}
	}
}

type tree struct {
	Children []tree `json:"children"`
}

func TestEmptyValuesFitTheOutputSchema(t *testing.T) {
	type empty struct {
		*inSession
		Text   view.Text       `json:"text"`
		Number view.Number     `json:"number"`
		Map    map[string]int  `json:"map"`
		Raw    json.RawMessage `json:"raw"`
		Next   *tree           `json:"next"`
		Tree   tree            `json:"tree"`
		When   time.Time       `json:"when"`
	}
	s := serving(t, 0, tools.Declare("empty", func(context.Context, struct{}) (empty, error) { return empty{inSession: nil}, nil }))
	reply := s.Call(t, "empty", nil)
	for _, path := range []string{"text", "number", "map", "raw", "next", "tree.children"} {
		if !reply.Null(path) {
			t.Errorf("%s is not null in %s", path, reply)
		}
	}
}

func TestEveryCallIsAuditedBeforeItsReply(t *testing.T) {
	s := serving(t, 0, echo,
		tools.Declare("open", func(ctx context.Context, _ struct{}) (inSession, error) { return inSession{caller.Name(ctx)}, nil }),
		tools.Declare("fail", func(context.Context, struct{}) (struct{}, error) { return struct{}{}, errors.New("plain \xff") }),
		tools.Declare("panic", func(context.Context, struct{}) (struct{}, error) { panic("oops") }))
	for _, step := range []struct {
		tool string
		args webtest.Args
		want store.AuditRow
	}{
		{"panic", nil, store.AuditRow{Outcome: store.Failed, Arguments: "{}", Reply: "This call hit a bug in rrscope: oops."}},
		{"fail", nil, store.AuditRow{Outcome: store.Failed, Arguments: "{}", Reply: `plain \xff`}},
		{"nope", nil, store.AuditRow{Outcome: store.Failed, Arguments: "{}", Reply: "Unknown tool: nope."}},
		{"open", nil, store.AuditRow{Outcome: store.OK, SessionID: "environment", Arguments: "{}", Reply: `{"session_id":"environment"}`}},
		{"echo", webtest.Args{"session_id": "abc", "env": webtest.Args{"KEY": "secret"}}, store.AuditRow{
			Outcome: store.Failed, SessionID: "abc", Arguments: `{"env":{"KEY":"[redacted]"},"session_id":"abc"}`, Reply: "Input validation error: ",
		}},
	} {
		reply, err := s.Try(t.Context(), step.tool, step.args)
		told := reply.Text
		if err != nil {
			told = err.Error()
		}
		rows, _ := s.Audit.Rows(t.Context(), store.AuditFilter{Limit: 1})
		got, want := rows[0], step.want
		if got.Tool != step.tool || got.Token != "environment" || !strings.HasPrefix(got.Client, "webtest/1") || got.Outcome != want.Outcome ||
			got.SessionID != want.SessionID || got.Arguments != want.Arguments || got.Reply != told || !strings.HasPrefix(told, want.Reply) {
			t.Errorf("%s was told %q and logged as %+v", step.tool, told, got)
		}
	}
}

func TestACallFailsIfItCannotBeAudited(t *testing.T) {
	s := serving(t, 0, echo)
	db, err := sql.Open("sqlite3", filepath.Join(s.Config.Data, "rrscope.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(`CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'disk is full'); END`); err != nil {
		t.Fatal(err)
	}
	if got := s.CallErr(t, "echo", webtest.Args{"name": "a"}); !strings.Contains(got, "audit log") || !strings.Contains(got, "disk is full") {
		t.Error(got)
	}
	if _, err := db.Exec(`DROP TRIGGER full`); err != nil {
		t.Fatal(err)
	}
	s.Call(t, "echo", webtest.Args{"name": "a"})
}

// slowTool reports progress, and ends when it is released or cancelled.
func slowTool(started, release chan struct{}) tools.Tool {
	return tools.Declare("slow", func(ctx context.Context, _ inSession) (map[string]int, error) {
		caller.Progress(ctx, "half way")
		close(started)
		select {
		case <-release:
			return map[string]int{"answer": 42}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

func TestLongWorkIsHandedOff(t *testing.T) {
	started, release, progress := make(chan struct{}), make(chan struct{}), make(chan string, 100)
	s := serving(t, 300*time.Millisecond, slowTool(started, release))
	running, err := s.Once(t.Context(), "slow", webtest.Args{"session_id": "abc"}, func(message string) { progress <- message })
	if err != nil || running.Str("status") != "running" || running.Str("progress") != "half way" || <-progress != "half way" {
		t.Fatal(running, err)
	}
	job := webtest.Args{"job_id": running.Str("job_id")}
	if again, err := s.Once(t.Context(), "wait", job, nil); again.Text != running.Text {
		t.Fatal(again, err)
	}
	close(release)
	var logged []string
	for _, row := range auditRows(t, s, 3) {
		logged = append(logged, fmt.Sprint(row.Tool, " ", row.Outcome, " ", row.SessionID, " ", row.JobID == job["job_id"]))
	}
	if want := []string{"slow running abc true", "wait running abc true", "slow ok abc true"}; !slices.Equal(logged, want) {
		t.Errorf("logged %q", logged)
	}
	for range 2 {
		if got := s.Call(t, "wait", job); got.Int("answer") != 42 {
			t.Error(got)
		}
	}
	s.Restart(t)
	if got := s.CallErr(t, "wait", job); !strings.HasPrefix(got, "Job not found: ") || !strings.Contains(got, "restart") {
		t.Error(got)
	}
}

func TestAClientThatLeavesCancelsItsCall(t *testing.T) {
	// A bare request is of the oldest revision, whose cancellation the SDK does not pass on.
	const legacy = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slow"}}`
	for path, body := range map[string]string{"/mcp": legacy, "/api/tools/slow": "{}"} {
		started := make(chan struct{})
		s := serving(t, 0, slowTool(started, nil))
		ctx, leave := context.WithCancel(t.Context())
		go func() { <-started; leave() }()
		request, _ := http.NewRequestWithContext(ctx, "POST", s.URL+path, strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if response, err := s.HTTP.Do(request); err == nil {
			response.Body.Close()
		}
		if row := auditRows(t, s, 1)[0]; !strings.Contains(row.Reply, "client went away") {
			t.Errorf("%s: %+v", path, row)
		}
	}
}

func TestStoppingAnswersCallsInFlight(t *testing.T) {
	started := make(chan struct{})
	s := serving(t, 0, slowTool(started, nil))
	closed := make(chan error)
	go func() { <-started; closed <- s.Close() }()
	if got := s.CallErr(t, "slow", nil); !strings.HasPrefix(got, "The service is stopping.") {
		t.Error(got)
	}
	if err := <-closed; err != nil {
		t.Error(err)
	}
}

func TestAnOversizedReplyIsCutAndSaysSo(t *testing.T) {
	type big struct {
		Name  string `json:"name"`
		Items []int  `json:"items"`
	}
	s := serving(t, 0, tools.Declare("big", func(context.Context, struct{}) (big, error) { return big{"kept", make([]int, 1e6)}, nil }))
	reply := s.Call(t, "big", nil)
	if len(reply.Text) > view.MaxReply || len(reply.List("items")) < 10_000 || reply.Str("name") != "kept" ||
		!strings.HasPrefix(reply.Str("was_cut"), `"items" was cut short`) {
		t.Errorf("%d bytes: %.100s ... %s", len(reply.Text), reply, reply.Str("was_cut"))
	}
}

func randomJSON(random *rand.Rand, depth int) any {
	size := 1 << random.IntN(9-2*depth)
	switch kind := random.IntN(4); {
	case kind == 0 && depth < 3:
		items := make([]any, size)
		for i := range items {
			items[i] = randomJSON(random, depth+1)
		}
		return items
	case kind == 1 && depth < 3:
		members := map[string]any{}
		for i := range size {
			members[fmt.Sprint("<é", i)] = randomJSON(random, depth+1)
		}
		return members
	case kind == 2:
		return random.Int()
	}
	return strings.Repeat("a\"\x01é<", size*random.IntN(9))
}

func TestAnyObjectCanBeCutToFit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 60 {
		whole, _ := view.Marshal(map[string]any{"a": randomJSON(random, 0), "b": randomJSON(random, 1), "small": 7})
		limit := 600 + random.IntN(3000)
		cut := tools.FitObject(whole, limit, "")
		var got map[string]any
		if err := json.Unmarshal(cut, &got); err != nil || len(cut) > limit || got["small"] != 7.0 || (len(whole) > limit) != (got["was_cut"] != nil) {
			t.Fatalf("case %d: %d bytes cut to %d for a limit of %d: %v", i, len(whole), len(cut), limit, err)
		}
	}
}

// BenchmarkCallOverhead is the cost of everything around a tool: HTTP, MCP, the token, validation and the audit commit.
func BenchmarkCallOverhead(b *testing.B) {
	s := serving(b, 0, echo)
	if err := s.App.Store.AddSession(b.Context(), store.Session{ID: "abc"}); err != nil {
		b.Fatal(err)
	}
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		s.Call(b, "echo", webtest.Args{"session_id": "abc", "name": "customer.account"})
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
}
