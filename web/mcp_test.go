package web_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rrscope/rrscope/web/webtest"
)

func listTools(t *testing.T, session *mcp.ClientSession) (names []string) {
	t.Helper()
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	return names
}

func readResource(t *testing.T, s *webtest.Service, uri, mimeType string) string {
	t.Helper()
	result, err := s.Session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
	if err != nil || result.Contents[0].URI != uri || result.Contents[0].MIMEType != mimeType {
		t.Fatalf("%s: %v %+v", uri, err, result)
	}
	return result.Contents[0].Text
}

func TestCoreSetAndOpenAPI(t *testing.T) {
	s := webtest.Start(t)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "capped"}, nil).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: s.URL + "/mcp?tools=core", HTTPClient: s.HTTP}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	core, all := listTools(t, session), listTools(t, s.Session)
	if len(core) > 30 || len(core) >= len(all) || !slices.Contains(core, "record") || core[len(core)-1] != "wait" {
		t.Errorf("the core set is %v", core)
	}
	if status, reply := s.Request(t, "POST", "/mcp?tools=few", nil); status != 400 || !strings.Contains(reply.Str("error"), "core or all") {
		t.Error(status, reply)
	}
	if status, reply := s.Request(t, "GET", "/api/tools/print", nil); status != 404 || !strings.Contains(reply.Str("error"), "POST /api/tools/NAME") {
		t.Error(status, reply)
	}
	_, document := s.Request(t, "GET", "/api/openapi.json", nil)
	paths := document.Get("paths")
	for _, name := range all {
		if operation := paths.Get("/api/tools/" + name + ".post"); operation.Str("requestBody.content.application/json.schema.type") != "object" {
			t.Errorf("%s is described as %s", name, operation)
		}
	}
	for _, operation := range []string{"/api/sessions.get", "/api/traces.get", "/api/traces.post", "/api/traces/{name}.delete"} {
		if !paths.Has(operation) {
			t.Errorf("%s is not described", operation)
		}
	}
}

// Advice that names a tool or an argument which does not exist would send a model astray.
func TestAdviceNamesOnlyWhatExists(t *testing.T) {
	s := webtest.Start(t)
	instructions := s.Session.InitializeResult().Instructions
	if len(instructions) > 2000 {
		t.Errorf("the instructions take %d bytes, and clients cut them at 2 KB", len(instructions))
	}
	advice := instructions + readResource(t, s, "rr://guide", "text/markdown")
	for _, name := range []string{"debug_crash", "debug_wrong_result", "debug_flaky_test"} {
		prompt, err := s.Session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: name, Arguments: map[string]string{"command": "./app 100%"}})
		if err != nil {
			t.Fatal(err)
		}
		text := prompt.Messages[0].Content.(*mcp.TextContent).Text
		if advice += text; !strings.Contains(text, "./app 100%\n") {
			t.Errorf("%s: %s", name, text)
		}
		if _, err := s.Session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: name}); err == nil {
			t.Errorf("%s took no command", name)
		}
	}
	list, _ := s.Session.ListTools(t.Context(), nil)
	declared, _ := json.Marshal(list.Tools)
	for _, name := range regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b`).FindAllString(advice, -1) {
		if !strings.Contains(string(declared), name) {
			t.Errorf("no tool, argument or field is named %s", name)
		}
	}
}

func TestTraceAndSessionResources(t *testing.T) {
	s := webtest.Start(t)
	read := func(uri string) webtest.Reply { return webtest.Parse(readResource(t, s, uri, "application/json")) }
	if got := read("rr://traces"); got.Text != "[]" {
		t.Errorf("with no traces: %s", got)
	}
	trace := s.Call(t, "record", webtest.Args{"command": []string{"true"}}).Str("trace")
	if got := read("rr://traces"); got.Str("0.name") != trace || got.Str("0.path") == "" {
		t.Error(got)
	}
	id := s.Call(t, "session_create", webtest.Args{"trace": trace}).Str("session_id")
	now, session := s.Call(t, "when", webtest.Args{"session_id": id}), read("rr://sessions/"+id)
	if session.Str("session_id") != id || !strings.HasSuffix(session.Str("trace"), trace) || session.Int("position.event") != now.Int("event") ||
		!session.Has("position.tick") || !strings.HasPrefix(session.Str("location.address"), "0x") || !session.Has("pid") {
		t.Errorf("%s, at %s", session, now)
	}
	if frame := read("rr://sessions/" + id + "/backtrace").Get("frames.0"); !frame.Has("level") || !frame.Has("func") || frame.Str("addr") == "" {
		t.Error(frame)
	}
	if _, list := s.Request(t, "GET", "/api/sessions", nil); list.Str("sessions.0.session_id") != id {
		t.Error(list)
	}
	if _, err := s.Session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "rr://sessions/none"}); err == nil || !strings.Contains(err.Error(), "not found") {
		t.Errorf("an unknown session: %v", err)
	}
}
