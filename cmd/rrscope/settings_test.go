package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/rrscope/rrscope/app/testkit"
)

func parseSettings(t *testing.T, env map[string]string, args ...string) (s *settings, err error) {
	s, flags := &settings{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	for name, value := range env {
		t.Setenv(name, value)
	}
	s.addFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return s, applyEnvironment(flags)
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	s, err := parseSettings(t, map[string]string{
		"HOME": "/home/zoë", "XDG_DATA_HOME": "", "_RR_TRACE_DIR": "", "RRSCOPE_DATA": "", "RRSCOPE_WORKSPACE": "~/my code/\r",
		"RRSCOPE_ADDR": "9000", "RRSCOPE_MAX_TRACE_SIZE": "1.5 gb", "RRSCOPE_MAX_MEMORY": "2GiB", "RRSCOPE_KEEP_TRACES": "30D",
		"RRSCOPE_IDLE_TIMEOUT": "1.5h", "RRSCOPE_NETWORK": "Yes", "RRSCOPE_COUNTER": "Software", "RRSCOPE_MAX_REPLAYS": "2",
		"RRSCOPE_ALLOWED_HOSTS": "a.test, b.test,", "RRSCOPE_PUBLIC_URL": "0.0.0.0:9000/mcp",
	}, "--max-replays", "3")
	if err != nil {
		t.Fatal(err)
	}
	for name, pair := range map[string][2]any{
		"data": {s.app.Data, "/home/zoë/.local/share/rrscope"}, "host traces": {s.app.HostTraces, "/home/zoë/.local/share/rr"},
		"workspace": {s.app.Workspace, "/home/zoë/my code"}, "address": {s.address, "127.0.0.1:9000"},
		"trace size": {s.app.MaxTraceBytes, int64(1_500_000_000)}, "memory": {s.app.MaxMemory, int64(2 << 30)},
		"keep": {s.app.KeepTraces, 720 * time.Hour}, "idle": {s.app.IdleTimeout, 90 * time.Minute},
		"network": {s.app.Network, true}, "counter": {s.app.Counter, "software"}, "a flag wins": {s.app.MaxReplays, 3},
		"hosts": {strings.Join(s.web.AllowedHosts, "|"), "a.test|b.test"}, "URL": {s.web.PublicURL, "http://127.0.0.1:9000"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s: got %v, want %v", name, pair[0], pair[1])
		}
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for name, value := range map[string]string{
		"RRSCOPE_MAX_REPLAYS": "0", "RRSCOPE_MAX_MEMORY": "lots", "RRSCOPE_MAX_DATA_SIZE": "-1GB", "RRSCOPE_IDLE_TIMEOUT": "15",
		"RRSCOPE_NETWORK": "maybe", "RRSCOPE_COUNTER": "gpu", "RRSCOPE_ADDR": "localhost", "RRSCOPE_SOURCE_MAP": "/a",
		"RRSCOPE_PUBLIC_URL": "https://a.test/under", "RRSCOPE_ALLOWED_HOSTS": "*",
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := parseSettings(t, map[string]string{name: value}); err == nil || !strings.HasPrefix(err.Error(), name+"="+value+": ") {
				t.Error(err)
			}
		})
	}
}

func TestEverySettingIsDocumentedAndReachesTheContainer(t *testing.T) {
	manual, _ := os.ReadFile(filepath.Join(testkit.Root(), "docs/configuration.md"))
	compose, _ := os.ReadFile(filepath.Join(testkit.Root(), "compose.yaml"))
	fixedByTheImage := []string{"addr", "data", "userland", "softticks"}
	serveCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag.Name)
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/configuration.md lacks %s", name)
		}
		if !slices.Contains(fixedByTheImage, flag.Name) && !strings.Contains(string(compose), "  "+name+":") {
			t.Errorf("compose.yaml does not pass %s on", name)
		}
	})
}
