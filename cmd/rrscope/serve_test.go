package main

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/config"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

func command(t *testing.T, cfg config.Config, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), webtest.Binary(t), args...)
	cmd.Env = append(webtest.Environment(cfg), "RRSCOPE_ADDR=127.0.0.1:0")
	return cmd
}

// succeeds runs the real binary and returns its standard output.
func succeeds(t *testing.T, cfg config.Config, args ...string) string {
	t.Helper()
	cmd, stderr := command(t, cfg, args...), &bytes.Buffer{}
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("rrscope %v: %v\n%s%s", args, err, out, stderr)
	}
	return strings.TrimSpace(string(out))
}

func fails(t *testing.T, cfg config.Config, want string, args ...string) {
	t.Helper()
	if out, err := command(t, cfg, args...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
		t.Errorf("rrscope %v: want a failure with %q, got %v\n%s", args, want, err, out)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDatabase(t *testing.T, cfg config.Config) *sql.DB {
	db, err := sql.Open("sqlite3", filepath.Join(cfg.Data, "rrscope.db"))
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func queryText(t *testing.T, db *sql.DB, query string) (text string) {
	t.Helper()
	must(t, db.QueryRow(query).Scan(&text))
	return text
}

func TestFirstStart(t *testing.T) {
	cfg := testkit.Config(t)
	p := webtest.StartProcess(t, cfg, "RRSCOPE_TOKEN=", "RRSCOPE_EXAMPLE=true")
	for _, want := range []string{
		`Counter +(hard|soft)ware`, p.URL + `/signin\?token=rrs_`,
		`claude mcp add --transport http rrscope ` + p.URL + `/mcp --header "Authorization: Bearer ` + p.Token + `"`,
	} {
		if !regexp.MustCompile(want).MatchString(p.Output()) {
			t.Errorf("no %s in:\n%s", want, p.Output())
		}
	}
	findTheCause(t, p.Client, exampleName)
	if litter, _ := os.ReadDir(cfg.Workspace); len(litter) > 0 {
		t.Errorf("the workspace holds %v", litter)
	}
	fails(t, cfg, "another rrscope is using", "serve")

	p.Request(t, "DELETE", "/api/traces/"+exampleName, nil)
	p.Restart(t)
	p.Request(t, "GET", "/signin?token="+p.Token, nil)
	if list := p.Call(t, "traces_list", nil); len(list.List("traces")) > 0 {
		t.Errorf("the deleted example came back: %s", list)
	}
	if status := p.Terminate(); status != 0 || strings.Contains(p.Output(), "rrs_") {
		t.Errorf("a later start ended with %d, and must show no token:\n%s", status, p.Output())
	}
	var logged struct{ Msg, Tool, Token string }
	line := regexp.MustCompile(`(?m)^\{.*"traces_list".*$`).FindString(p.Output())
	if err := json.Unmarshal([]byte(line), &logged); err != nil || logged.Token != "default" {
		t.Errorf("the call is not in the log:\n%s", p.Output())
	}
}

func TestTokensWorkAndEndOnARunningService(t *testing.T) {
	s := webtest.Start(t)
	secret := succeeds(t, s.Config, "token", "create", "Zoë CI")
	fails(t, s.Config, "exists", "token", "create", "zoë ci")
	fails(t, s.Config, "cannot name a token", "token", "create", "<b>")
	fails(t, s.Config, "Start the service once", "token", "create", "a", "--data", t.TempDir())

	c := webtest.Connect(t, s.URL, secret)
	c.Call(t, "traces_list", nil)
	if rows, _ := s.Audit.Rows(t.Context(), store.AuditFilter{Token: "Zoë CI"}); len(rows) != 1 {
		t.Errorf("logged %+v", rows)
	}
	succeeds(t, s.Config, "token", "revoke", "zoë ci")
	fails(t, s.Config, "No token in use", "token", "revoke", "Zoë CI")
	if status, _ := c.Request(t, "GET", "/api/traces", nil); status != 401 {
		t.Errorf("a revoked token got %d", status)
	}
	if list := succeeds(t, s.Config, "token", "list"); !regexp.MustCompile(`Zoë CI +20\S+ +20\S+$`).MatchString(list) {
		t.Error(list)
	}
	files, _ := filepath.Glob(filepath.Join(s.Config.Data, "rrscope.db*"))
	for _, file := range files {
		// Another process reads it: closing the file here would drop this process's SQLite locks.
		if exec.Command("grep", "-q", secret, file).Run() == nil {
			t.Errorf("%s holds the secret", file)
		}
	}
}

func TestSIGTERMStopsCleanlyWithWorkInFlight(t *testing.T) {
	p := webtest.StartProcess(t, testkit.Config(t))
	trace := p.Call(t, "record", webtest.Args{"command": []string{"true"}}).Str("trace")
	p.Call(t, "session_create", webtest.Args{"trace": trace})
	working, answered := make(chan struct{}), make(chan error)
	go func() {
		started := sync.OnceFunc(func() { close(working) })
		_, err := p.Once(t.Context(), "record", webtest.Args{"command": []string{"sleep", "600"}}, func(string) { started() })
		answered <- err
	}()
	<-working
	// An upload that never ends holds a connection open.
	stalled, keepOpen, err := os.Pipe()
	must(t, err)
	defer keepOpen.Close()
	_, err = keepOpen.WriteString("a")
	must(t, err)
	go func() {
		if response, err := p.HTTP.Post(p.URL+"/api/traces", "", stalled); err == nil {
			response.Body.Close()
		}
	}()
	p.Call(t, "traces_list", nil)

	const composeGrace = 10 * time.Second
	defer time.AfterFunc(composeGrace, p.Kill).Stop()
	if status := p.Terminate(); status != 0 {
		t.Errorf("it ended with %d:\n%s", status, p.Output())
	}
	if err := <-answered; err != nil && !strings.Contains(err.Error(), "The service is stopping") {
		t.Errorf("the call in flight got: %v", err)
	}
	if got := queryText(t, openDatabase(t, p.Config), `SELECT count(*) FROM audit WHERE tool = 'record'`); got != "2" {
		t.Errorf("%s of 2 recordings are in the audit log", got)
	}
}

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	cfg := testkit.Config(t)
	db, path := openDatabase(t, cfg), filepath.Join(cfg.Data, "rrscope.db")
	_, err := db.Exec(`CREATE TABLE future (a); PRAGMA user_version = 999`)
	must(t, err)
	before, _ := os.ReadFile(path)
	fails(t, cfg, "a newer release wrote it", "serve")
	fails(t, cfg, "a newer release wrote it", "token", "list")
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the database changed")
	}
}

// This follows the steps in docs/operations.md.
func TestBackupAndRestore(t *testing.T) {
	s := webtest.Start(t)
	secret := succeeds(t, s.Config, "token", "create", "kept")
	trace := s.Call(t, "record", webtest.Args{"command": []string{"true"}}).Str("trace")
	id := s.Call(t, "session_create", webtest.Args{"trace": trace}).Str("session_id")
	session := webtest.Args{"session_id": id}
	s.Call(t, "stepi", webtest.Args{"session_id": id, "count": 5})
	registers := s.Call(t, "registers", session).Get("registers").Text

	backup := t.TempDir()
	succeeds(t, s.Config, "backup", filepath.Join(backup, "rrscope.db"))
	fails(t, s.Config, "file exists", "backup", filepath.Join(backup, "rrscope.db"))
	must(t, exec.Command("cp", "-a", filepath.Join(s.Config.Data, "traces"), backup).Run())

	must(t, s.Close())
	must(t, os.RemoveAll(s.Config.Data))
	must(t, exec.Command("cp", "-a", backup, s.Config.Data).Run())
	s.Restart(t)
	if got := webtest.Connect(t, s.URL, secret).Call(t, "registers", session).Get("registers").Text; got != registers {
		t.Errorf("the registers were %s, and are now %s", registers, got)
	}
	if rows, _ := s.Audit.Rows(t.Context(), store.AuditFilter{SessionID: id}); len(rows) != 4 {
		t.Errorf("logged %+v", rows)
	}
}

func TestRetention(t *testing.T) {
	s := webtest.Start(t, func(s *webtest.Settings) { s.KeepTraces, s.KeepHistory = time.Hour, time.Hour })
	trace := s.Call(t, "record", webtest.Args{"command": []string{"true"}}).Str("trace")
	for id, closed := range map[string]bool{"open": false, "closed": true} {
		must(t, s.App.Store.AddSession(t.Context(), store.Session{ID: id, Closed: closed}))
		must(t, s.Audit.Add(t.Context(), store.AuditRow{SessionID: id, Outcome: store.OK}))
	}
	left := func(a *app.App, at time.Time) (sessions, rows, traces int) {
		must(t, deleteOld(t.Context(), a, s.Audit, at))
		stored, _ := a.Store.Sessions(t.Context(), true, 0, 10)
		logged, _ := s.Audit.Rows(t.Context(), store.AuditFilter{})
		return len(stored), len(logged), len(a.Traces.List())
	}
	if sessions, rows, traces := left(s.App, time.Now()); sessions != 2 || rows != 3 || traces != 1 {
		t.Errorf("now: %d sessions, %d rows and %d traces like %s", sessions, rows, traces, trace)
	}
	if sessions, rows, traces := left(s.App, time.Now().Add(2*time.Hour)); sessions != 1 || rows != 1 || traces != 0 {
		t.Errorf("later: %d sessions, %d rows and %d traces", sessions, rows, traces)
	}
}

func TestDoctor(t *testing.T) {
	cfg := testkit.Config(t)
	if report := succeeds(t, cfg, "doctor"); !regexp.MustCompile(`(?m)^ok +software counter`).MatchString(report) {
		t.Error(report)
	}
	fails(t, cfg, "FAIL  sandbox", "doctor", "--userland", t.TempDir())
}
