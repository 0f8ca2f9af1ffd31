package web_test

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

const clientsDir = "testdata/clients"

func runIn(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, out)
	}
	return strings.TrimSpace(string(out))
}

// installClients installs the pinned Node packages, the first time.
func installClients(t *testing.T) {
	t.Helper()
	lock, _ := os.Stat(clientsDir + "/package-lock.json")
	if installed, err := os.Stat(clientsDir + "/node_modules/.package-lock.json"); err != nil || installed.ModTime().Before(lock.ModTime()) {
		runIn(t, clientsDir, nil, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	}
}

// node runs a command among those packages.
func node(t *testing.T, env []string, argv ...string) string {
	t.Helper()
	installClients(t)
	return runIn(t, clientsDir, append(os.Environ(), env...), append([]string{"node", "--no-warnings"}, argv...)...)
}

func TestTypeScriptClient(t *testing.T) {
	s := webtest.Start(t)
	want := strconv.Itoa(len(listTools(t, s.Session)))
	if got := node(t, nil, "client.js", "http", s.URL+"/mcp", s.Token); got != want {
		t.Errorf("over HTTP it listed %s tools of %s", got, want)
	}
	if got := node(t, []string{"RRSCOPE_URL=" + s.URL, "RRSCOPE_TOKEN=" + s.Token}, "client.js", "stdio", webtest.Binary(t), "stdio"); got != want {
		t.Errorf("over stdio it listed %s tools of %s", got, want)
	}
}

// The suite's other scenarios need tools, prompts and resources made for them.
func TestConformanceSuite(t *testing.T) {
	s := webtest.Start(t)
	// The suite cannot send a header, so a proxy adds the token. Host and Origin pass unchanged.
	target, _ := url.Parse(s.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport = s.HTTP.Transport
	proxy := httptest.NewServer(forward)
	defer proxy.Close()
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"} {
		out := node(t, nil, "node_modules/.bin/conformance", "server", "--url", proxy.URL+"/mcp", "--scenario", scenario)
		if !strings.Contains(out, " 0 failed") || strings.Contains(out, "Passed: 0/") {
			t.Errorf("%s:\n%s", scenario, out)
		}
	}
}
