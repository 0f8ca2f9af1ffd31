package web_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

// takeover is a session at shop.cc's crash, with the caller's frame selected. The program and its source are gone.
type takeover struct {
	*webtest.Service
	id, text, temporary string
}

func newTakeover(t *testing.T) *takeover {
	text, err := os.ReadFile("testdata/shop.cc")
	must(t, err)
	o := &takeover{Service: webtest.Start(t, func(s *webtest.Settings) { s.MaxReplays = 2 }), text: string(text)}
	project := filepath.Join(o.Config.Workspace, "my café")
	writeFile(t, filepath.Join(project, "src/shop.cc"), o.text)
	writeFile(t, filepath.Join(project, "build/make"), "g++ -g -pthread ../src/shop.cc -o shop && objcopy --only-keep-debug shop shop.debug && "+
		"objcopy --strip-debug --add-gnu-debuglink=shop.debug shop")
	testkit.Run(t, project, "sh", "-c", "cd build && . ./make")
	o.Call(t, "record", webtest.Args{"command": []string{"sh", "-c", "exec build/shop"}, "cwd": project})
	o.id = o.Call(t, "diagnose", webtest.Args{}).Str("session_id")
	o.Call(t, "frame_select", webtest.Args{"session_id": o.id, "frame_num": 1})
	must(t, os.RemoveAll(filepath.Join(project, "build")))
	writeFile(t, filepath.Join(project, "src/shop.cc"), strings.Repeat("edited since\n", 99))
	o.temporary, err = os.MkdirTemp("", "a café ")
	must(t, err)
	t.Cleanup(func() { must(t, os.Remove(o.temporary)) }) // which fails if a command left anything
	return o
}

func writeFile(t *testing.T, path, text string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(text), 0o666))
}

// ownGDB is `rrscope gdb`, reading commands from a pipe.
type ownGDB struct {
	t        *testing.T
	cmd      *exec.Cmd
	commands io.WriteCloser
	output   *bufio.Scanner
}

func (o *takeover) gdb(t *testing.T, token string, args ...string) *ownGDB {
	cmd := exec.CommandContext(t.Context(), webtest.Binary(t), append(append([]string{"gdb"}, args...), "--", "-nx", "-iex", "set width 0")...)
	cmd.Env = append(os.Environ(), "RRSCOPE_URL="+o.URL, "RRSCOPE_TOKEN="+cmp.Or(token, o.Token), "TMPDIR="+o.temporary)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	commands, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	return &ownGDB{t, cmd, commands, bufio.NewScanner(output)}
}

// says types commands, and returns the first line from then on that matches.
func (g *ownGDB) says(commands, pattern string) []string {
	g.t.Helper()
	if commands != "" {
		_, err := io.WriteString(g.commands, commands+"\n")
		must(g.t, err)
	}
	defer time.AfterFunc(3*time.Minute, func() { _ = syscall.Kill(-g.cmd.Process.Pid, syscall.SIGKILL) }).Stop()
	var passed []string
	for wanted := regexp.MustCompile(pattern); g.output.Scan(); passed = append(passed, g.output.Text()) {
		if found := wanted.FindStringSubmatch(g.output.Text()); found != nil {
			return found
		}
	}
	g.t.Fatalf("after %q, want %q, got:\n%s", commands, pattern, strings.Join(passed, "\n"))
	return nil
}

// interrupt is Ctrl-C, which a terminal sends to both the command and its gdb.
func (g *ownGDB) interrupt() { must(g.t, syscall.Kill(-g.cmd.Process.Pid, syscall.SIGINT)) }

func (g *ownGDB) ends(status int) {
	g.t.Helper()
	must(g.t, g.commands.Close())
	for g.output.Scan() {
	}
	if _ = g.cmd.Wait(); g.cmd.ProcessState.ExitCode() != status {
		g.t.Errorf("it ended with %v, want %d", g.cmd.ProcessState, status)
	}
}

// latest returns the newest audit row of an action, once no gdb is attached.
func (o *takeover) latest(t *testing.T, action string) store.AuditRow {
	for deadline := time.Now().Add(time.Minute); o.App.Guests.Attached() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a gdb is still attached")
		}
	}
	rows, err := o.Audit.Rows(t.Context(), store.AuditFilter{SessionID: o.id, Tool: action})
	if must(t, err); len(rows) == 0 {
		t.Fatalf("the session has no %s", action)
	}
	return rows[0]
}

func TestAPersonTakesOver(t *testing.T) {
	o := newTakeover(t)
	session := webtest.Args{"session_id": o.id}
	before := o.Call(t, "when", session).Str("moment")
	t.Run("in gdb", o.testGDB)
	t.Run("in an editor", o.testEditor)
	t.Run("within limits", o.testLimits)
	if after := o.Call(t, "when", session).Str("moment"); after != before || !strings.Contains(o.Call(t, "locals", session).Text, "bolt") {
		t.Errorf("the session has moved from %s to %s, or to another frame", before, after)
	}
}

func (o *takeover) testGDB(t *testing.T) {
	g := o.gdb(t, "", strings.ToUpper(o.id))
	g.says("", "killed by SIGSEGV")
	g.says("", "// sums")
	g.says("print items", `std::vector of length 2.*"bolt", price = 0x0`)
	g.says("watch -l items._M_impl._M_start[1].price\nreverse-continue", "// spoils")
	link := g.says("moment", `http://\S+/moments/(\w+)`)
	g.says("delete\nbreak twice if x == 3\nreverse-continue", `Breakpoint 2, twice \(x=3\)`)
	g.says("delete\nprint twice(21)", "= 42$")
	g.says("print $_siginfo.si_signo\nnext\nprint calls + 100", "= 101$") // neither left it in a throwaway copy
	g.says("reverse-next\nprint calls + 100", "= 100$")
	g.says("reverse-finish", "// crashes")
	g.says("continue", "received signal SIGSEGV")
	g.says("continue", "End of the process: it was killed by SIGSEGV")
	g.says("reverse-continue", "received signal SIGSEGV")
	g.says("tbreak total\nreverse-continue", "// starts")
	g.says("set debug remote 1\nreverse-stepi 100000000", `\$bs#`)
	g.interrupt()
	g.says("", "received signal SIGINT")
	last := g.says("moment", `/moments/(\w+)`)[1]
	g.ends(0)
	if row := o.latest(t, "gdb_detach"); row.Outcome != store.OK || webtest.Parse(row.Reply).Str("moment") != last {
		t.Errorf("it left at %s, and the audit log has %+v", last, row)
	}

	g = o.gdb(t, "", link[0]+"?thread=1&frame=0")
	g.says("up-silently 99\nframe", "in main")
	g.says("print twice(4)", "= 8$") // in a thread that is not the one running
	g.says("set debug remote 1\nprint spin()", `vCont;c`)
	g.interrupt()
	if inTime := g.says("", "(will be abandoned)|cannot interrupt a function call.* at the moment "+link[1])[1]; inTime != "" {
		g.ends(0) // Ctrl-C came before rr had begun the call
	} else {
		g.ends(1)
	}
	if row := o.latest(t, "gdb_attach"); !strings.Contains(row.Arguments, link[1]) || row.Client != "rrscope-gdb" {
		t.Errorf("the audit log has %+v", row)
	}
}

func (o *takeover) testEditor(t *testing.T) {
	manual, err := os.ReadFile("../docs/debuggers.md")
	must(t, err)
	var launch struct{ Configurations []json.RawMessage }
	must(t, json.Unmarshal(regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(manual)[1], &launch))
	checkout := filepath.Join(t.TempDir(), "elsewhere")
	writeFile(t, filepath.Join(checkout, "src/shop.cc"), strings.ReplaceAll(o.text, "\n", "\r\n"))
	configuration := strings.NewReplacer(
		"${workspaceFolder}", checkout, "${input:session}", o.id, "${input:token}", o.Token, "http://127.0.0.1:8000", o.URL,
	).Replace(string(launch.Configurations[0]))
	node(t, []string{"PATH=" + filepath.Dir(webtest.Binary(t)) + ":" + os.Getenv("PATH")}, "editor.js", configuration)
	if open := o.Call(t, "session_list", webtest.Args{}).List("sessions"); len(open) != 1 || o.latest(t, "session_copy").Client != "rrscope-dap" {
		t.Errorf("these sessions are open: %v", open)
	}
}

func (o *takeover) testLimits(t *testing.T) {
	refused := func(token, reason string, args ...string) {
		t.Helper()
		g := o.gdb(t, token, args...)
		g.says("", "^rrscope: .*"+reason)
		g.ends(1)
	}
	refused("wrong", "The token is wrong", o.id)
	refused("", "Session not found", "none")
	refused("", "not a moment", o.id, "--moment", "m0nonsense")
	refused("", "no thread 9", o.id, "--thread", "9")
	refused("", "not a session's id", o.URL+"/traces")
	refused("", "install gdb", o.id, "--gdb", "no-such-gdb")
	for path, want := range map[string]int{"gdb": 400, "source?file=/etc/passwd": 404, "files?frame=-1": 400} {
		if status, reply := o.Request(t, "GET", "/api/sessions/"+o.id+"/"+path, nil); status != want {
			t.Errorf("%s: got %d %s, want %d", path, status, reply, want)
		}
	}

	tokens := access.NewTokens(o.App.Store, "")
	secret, err := tokens.Create(t.Context(), "alice")
	must(t, err)
	alice, other := o.gdb(t, secret, o.id), o.gdb(t, "", o.id)
	alice.says("", "// sums")
	other.says("", "// sums")
	refused("", "room for "+strconv.Itoa(o.Config.MaxReplays), o.id)
	must(t, tokens.Revoke(t.Context(), "alice"))
	alice.says("", "The token has been revoked. gdb was last at the moment m")
	alice.ends(1)
	o.Restart(t)
	other.says("", "The service is stopping")
	other.ends(1)
	if row := o.latest(t, "gdb_detach"); !strings.Contains(row.Reply, "The service is stopping") {
		t.Errorf("the audit log has %+v", row)
	}

	o.App.Guests.SetPatience(time.Millisecond)
	idle := o.gdb(t, "", o.id)
	idle.says("", "gdb asked for nothing in 1ms")
	idle.ends(1)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
