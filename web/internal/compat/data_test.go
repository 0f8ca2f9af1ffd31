package compat

import (
	"encoding/json"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

type args = webtest.Args

const noteText = "Wrong by now: “é” <b>"

// investigation is a session that a release left open, and what that release said of it.
type investigation struct {
	t      *testing.T
	client *webtest.Client

	trace, id   string
	state       map[string]webtest.Reply // by tool
	nextStop    webtest.Reply
	checkpoints map[int]webtest.Reply    // their registers
	moments     map[string]webtest.Reply // their registers
}

func (i *investigation) call(tool string, arguments args) webtest.Reply {
	i.t.Helper()
	all := args{"session_id": i.id}
	maps.Copy(all, arguments)
	return i.client.Call(i.t, tool, all)
}

func (i *investigation) registers() webtest.Reply { return i.call("registers", nil).Get("registers") }

// subject is a program of the release's own, a function that it calls repeatedly, and a value to watch there.
type subject struct{ source, function, value string }

func investigate(t *testing.T, old version, s *webtest.Process, program subject) *investigation {
	i := &investigation{t: t, client: s.Client, state: map[string]webtest.Reply{}, checkpoints: map[int]webtest.Reply{}, moments: map[string]webtest.Reply{}}
	binary := testkit.Build(t, s.Config.Workspace, filepath.Join(old.source, program.source))
	i.trace = s.Call(t, "record", args{"command": []string{binary}}).Str("trace")
	diagnosis := s.Call(t, "diagnose", args{"trace": i.trace})
	i.id = s.Call(t, "session_create", args{"trace": i.trace}).Str("session_id")
	s.Call(t, "session_close", args{"session_id": diagnosis.Str("session_id")})

	i.call("handle_signal", args{"signal": "SIGUSR1", "stop": false})
	i.call("gdb_raw", args{"command": "break malloc\ndisable 1\nset print pretty on"})
	i.call("breakpoint_set", args{"location": program.function, "condition": "$sp != 0"})
	i.call("continue", nil)
	i.call("watchpoint_set", args{"expression": program.value})
	i.checkpoints[i.call("checkpoint_create", args{"name": "first call"}).Int("checkpoint_id")] = i.registers()
	i.call("note", args{"text": noteText})

	moments := []string{diagnosis.Str("moment")}
	for _, row := range slices.Concat(
		i.call("calls", args{"location": program.function, "limit": 3}).List("hits"),
		i.call("value_history", args{"expression": program.value, "limit": 3}).List("writes"),
	) {
		moments = append(moments, row.Str("moment"))
	}
	if len(moments) < 4 {
		t.Fatalf("the queries found only %q", moments)
	}
	for _, moment := range moments {
		i.call("goto", args{"moment": moment})
		i.moments[moment] = i.registers()
	}

	i.call("checkpoint_restore", args{"checkpoint_id": 1})
	i.call("stepi", args{"count": 3})
	i.call("frame_select", args{"frame_num": 1})
	i.checkpoints[i.call("checkpoint_create", nil).Int("checkpoint_id")] = i.registers()
	i.nextStop = i.call("continue", nil)
	i.call("checkpoint_restore", args{"checkpoint_id": 2})
	for _, tool := range []string{"when", "registers", "breakpoint_list", "checkpoint_list"} {
		i.state[tool] = i.call(tool, nil)
	}
	return i
}

func (i *investigation) resume(s *webtest.Process) {
	t := i.t
	i.client = s.Client
	for tool, was := range i.state {
		whole(t, tool, was, i.call(tool, nil))
	}
	if got := i.call("gdb_raw", args{"command": "show print pretty"}).Str("output"); !strings.Contains(got, "is on") {
		t.Errorf("a setting is lost: %s", got)
	}
	// Not its registers: the processor reports a watchpoint somewhere within a string instruction, and the log at its end.
	stop := i.call("continue", nil)
	for _, field := range []string{"reason", "location.function", "location.line", "location.event", "location.tick"} {
		whole(t, "the next stop's "+field, i.nextStop.Get(field), stop.Get(field))
	}
	for id, registers := range i.checkpoints {
		i.call("checkpoint_restore", args{"checkpoint_id": id})
		whole(t, "a checkpoint", registers, i.registers())
	}
	for moment, registers := range i.moments {
		i.call("goto", args{"moment": moment})
		whole(t, moment, registers, i.registers())
	}
	if report := i.call("report", nil).Str("markdown"); !strings.Contains(report, "Wrong by now: “é”") {
		t.Errorf("the note is not in the report:\n%s", report)
	}
	if info := s.Call(t, "trace_info", args{"trace": i.trace, "verify": true}); !info.Bool("verified") {
		t.Errorf("the trace does not replay: %s", info)
	}
	s.Call(t, "diagnose", args{"trace": i.trace})
}

// whole checks that a JSON value holds all that an older one did. Objects may have gained fields.
func whole(t *testing.T, what string, was, now webtest.Reply) {
	t.Helper()
	var fields map[string]json.RawMessage
	switch items := was.List(""); {
	case json.Unmarshal([]byte(was.Text), &fields) == nil && fields != nil:
		for name := range fields {
			whole(t, what+"."+name, was.Get(name), now.Get(name))
		}
	case len(items) > 0 && len(items) == len(now.List("")):
		for index, item := range now.List("") {
			whole(t, what+"[]", items[index], item)
		}
	case was.Text != now.Text:
		t.Errorf("%s was %.500s and is %.500s", what, was, now)
	}
}

func auditLog(t *testing.T, s *webtest.Process) webtest.Reply {
	_, lines := s.Request(t, "GET", "/audit.jsonl", nil)
	rows := webtest.Parse("[" + strings.ReplaceAll(strings.TrimSpace(lines.Text), "\n", ",") + "]")
	if len(rows.List("")) < 40 {
		t.Fatalf("the audit log is %.500s", lines)
	}
	return rows
}

// A trace replays only on the kind of processor that made it, so the folder is made here.
func TestADataFolderOfARelease(t *testing.T) {
	eachRelease(t, func(t *testing.T, old version) {
		cfg := testkit.Config(t)
		before := old.serve(t, cfg)
		token := func(v version, args ...string) string {
			return v.run(t, append([]string{"token", "--data", cfg.Data}, args...)...)
		}
		statusOfToken := map[string]int{token(old, "create", "kept"): http.StatusOK, token(old, "create", "revoked"): http.StatusUnauthorized}
		token(old, "revoke", "revoked")
		investigations := []*investigation{
			investigate(t, old, before, subject{"docker/examples/use_after_free/use_after_free.c", "join", "room->count"}),
			investigate(t, old, before, subject{"web/e2e/testdata/maze.c", "lap", "block[100]"}),
		}
		everySession := args{"include_closed": true}
		traces, sessions := before.Call(t, "traces_list", nil), before.Call(t, "session_list", everySession)
		audit, tokens := auditLog(t, before), token(old, "list")
		before.Terminate()

		after := webtest.StartProcess(t, cfg)
		whole(t, "the audit log", audit, auditLog(t, after))
		whole(t, "the sessions", sessions, after.Call(t, "session_list", everySession))
		whole(t, "the traces", traces.Get("traces"), after.Call(t, "traces_list", nil).Get("traces"))
		if now := token(today(t), "list"); now != tokens {
			t.Errorf("the tokens were\n%s\nand are\n%s", tokens, now)
		}
		for secret, want := range statusOfToken {
			client, _ := webtest.Dial(after.URL, secret) // a refused one can still make requests
			if status, reply := client.Request(t, "GET", "/api/traces", nil); status != want {
				t.Errorf("a token got %d %s, want %d", status, reply, want)
			}
			client.Disconnect()
		}
		for _, i := range investigations {
			i.resume(after)
		}
	})
}
