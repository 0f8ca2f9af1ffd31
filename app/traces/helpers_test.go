package traces

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/host"
	"github.com/rrscope/rrscope/app/sandbox"
	"github.com/rrscope/rrscope/app/testkit"
)

var (
	probeOnce sync.Once
	probed    *host.Host
	probeErr  error
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newLibrary uses the hardware counter on a machine that has one.
func newLibrary(t testing.TB, changes ...func(*config.Config)) *Library {
	t.Helper()
	cfg := testkit.Config(t)
	for _, change := range changes {
		change(&cfg)
	}
	return openLibrary(t, cfg)
}

func openLibrary(t testing.TB, cfg config.Config) *Library {
	t.Helper()
	box := must(sandbox.New(cfg))
	probeOnce.Do(func() { probed, probeErr = host.Probe(context.Background(), cfg, box) })
	check(t, probeErr)
	l := must(Open(cfg, box, probed))
	t.Cleanup(l.Close)
	return l
}

func writeFile(t testing.TB, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o755))
}

func build(t testing.TB, l *Library, source string, flags ...string) string {
	t.Helper()
	return testkit.Build(t, l.cfg.Workspace, filepath.Join("testdata", source), flags...)
}

func record(t testing.TB, l *Library, request RecordRequest) (Recording, *Trace) {
	t.Helper()
	recording, err := l.Record(t.Context(), request)
	check(t, err)
	trace, err := l.Find(string(recording.Trace))
	check(t, err)
	return recording, trace
}

func shell(script string) RecordRequest { return RecordRequest{Command: []string{"sh", "-c", script}} }

func wantFault(t testing.TB, err error, code fault.Code, parts ...string) {
	t.Helper()
	if err == nil || fault.CodeOf(err) != code {
		t.Fatalf("got %v (%s), want a %s error", err, fault.CodeOf(err), code)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q does not mention %q", err, part)
		}
	}
}

func wantNothingLeft(t testing.TB, l *Library) {
	t.Helper()
	if entries, staged := l.List(), must(os.ReadDir(l.staging)); len(entries) > 0 || len(staged) > 0 {
		t.Errorf("left behind: %v %v", entries, staged)
	}
}
