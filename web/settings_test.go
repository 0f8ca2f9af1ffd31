package web_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

// copiedSettings returns what the dashboard's Copy buttons give for Claude Code, Cursor and VS Code. The manual must say the same.
func copiedSettings(t *testing.T, s *webtest.Service) (settings []string) {
	_, page := s.Request(t, "GET", "/connect", nil)
	manual, _ := os.ReadFile("../docs/clients.md")
	for _, match := range regexp.MustCompile(`data-copy="([^"]+)"`).FindAllStringSubmatch(page.Text, -1) {
		setting := html.UnescapeString(match[1])
		if !strings.Contains(string(manual), strings.ReplaceAll(setting, s.URL, "http://127.0.0.1:8000")) {
			t.Errorf("the manual does not have %s", setting)
		}
		settings = append(settings, setting)
	}
	if len(settings) != 3 {
		t.Fatalf("the page offers %q", settings)
	}
	return settings
}

func TestClaudeCodeConnectsWithTheCopiedLine(t *testing.T) {
	installClients(t)
	s, home := webtest.Start(t), t.TempDir()
	program, _ := filepath.Abs(clientsDir + "/node_modules/@anthropic-ai/claude-code-linux-x64")
	// It gets an empty home, none of our variables, and a proxy that leads nowhere.
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	shell := func(token, line string) string {
		return runIn(t, home, []string{
			"HOME=" + home, "PATH=" + program + ":/usr/bin:/bin", "RRSCOPE_TOKEN=" + token, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			"HTTPS_PROXY=" + nowhere.URL, "HTTP_PROXY=" + nowhere.URL, "NO_PROXY=127.0.0.1",
		}, "sh", "-c", line)
	}
	line := copiedSettings(t, s)[0]
	if out := shell(s.Token, line+" && claude mcp list"); !regexp.MustCompile(`(?m)^rrscope: .* Connected$`).MatchString(out) {
		t.Errorf("it did not connect:\n%s", out)
	}
	if out := shell("wrong", "claude mcp remove rrscope && "+line+" && claude mcp list"); strings.Contains(out, " Connected") {
		t.Errorf("it connected with a wrong token:\n%s", out)
	}
	if refused, err := s.Audit.Rows(t.Context(), store.AuditFilter{Outcome: store.Refused}); err != nil || len(refused) == 0 {
		t.Errorf("the wrong token never arrived: %v", err)
	}
}

type withHeader struct{ authorization string }

func (h withHeader) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", h.authorization)
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheCopiedSettingsOfEditorsConnect(t *testing.T) {
	s := webtest.Start(t)
	settings := copiedSettings(t, s)
	cursor, code := webtest.Parse(settings[1]), webtest.Parse(settings[2])
	for placeholder, server := range map[string]webtest.Reply{
		"${env:RRSCOPE_TOKEN}": cursor.Get("mcpServers.rrscope"), "${input:" + code.Str("inputs.0.id") + "}": code.Get("servers.rrscope"),
	} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "editor"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{
			Endpoint:   server.Str("url"),
			HTTPClient: &http.Client{Transport: withHeader{strings.ReplaceAll(server.Str("headers.Authorization"), placeholder, s.Token)}},
		}, nil)
		if err != nil {
			t.Fatalf("%s: %v", server, err)
		}
		if len(listTools(t, session)) == 0 {
			t.Errorf("%s offers no tools", server)
		}
		_ = session.Close()
	}
}
