package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

type toolCall struct {
	tool      string
	arguments args
}

// switchboard is the real binary with one recording, and a hasty client of it.
type switchboard struct {
	hasty
	service *bench
	crash   recording
}

func newSwitchboard(t *testing.T, env ...string) switchboard {
	b := &bench{Process: webtest.StartProcess(t, testkit.Config(t), env...), t: t}
	b.descriptors = b.openDescriptors()
	crash := record(t, b.Client, b.Config.Workspace, filepath.Join(testkit.Root(), "docker/examples/use_after_free/use_after_free.c"), nil)
	return switchboard{hasty{t, b.Client}, b, crash}
}

// finish checks that the service is well, and that closing its sessions and deleting its traces leaves nothing behind.
func (b switchboard) finish() {
	b.await("rrscope_running_calls", 0)
	status, _ := b.Request(b.t, "GET", "/healthz", nil)
	equal(b.t, status, http.StatusOK)
	s, _ := b.crash.diagnose(b.t)
	equal(b.t, s.print("i"), "1")
	for open := []webtest.Reply{{}}; len(open) > 0; {
		open = b.Call(b.t, "session_list", nil).List("sessions")
		for _, s := range open {
			b.Call(b.t, "session_close", args{"session_id": s.Str("session_id")})
		}
	}
	b.awaitDrafts()
	for _, trace := range b.Call(b.t, "traces_list", nil).List("traces") {
		expect(b.t, trace, "state", "complete")
	}
	b.await("rrscope_live_replays", 0)
	for _, trace := range b.Call(b.t, "traces_list", nil).List("traces") { // a pass stays for the sessions to come
		b.Call(b.t, "trace_delete", args{"trace": trace.Str("name")})
	}
	eventually(b.t, "processes to end", func() bool { return len(descendants(b.service.Pid())) == 0 })
	eventually(b.t, "descriptors to be closed", func() bool { return b.service.openDescriptors() <= b.service.descriptors })
}

func (b switchboard) awaitDrafts() {
	eventually(b.t, "drafts to be removed", func() bool {
		drafts, err := os.ReadDir(filepath.Join(b.service.Config.Data, "staging"))
		return err == nil && len(drafts) == 0
	})
}

func TestHangingUpOnRecordingsAndTransfers(t *testing.T) {
	t.Parallel()
	b := newSwitchboard(t)
	b.hangUp("record", always(overMCP("record", args{"command": []string{"sh", "-c", "ls | wc"}})))
	b.hangUpWithin(endless, "endless record", always(overREST("record", args{"command": []string{"sleep", "600"}})))
	b.hangUp("until_failure", always(overMCP("record", args{"command": []string{"true"}, "until_failure": 3})))
	b.hangUp("verify", always(overMCP("trace_info", args{"trace": b.crash.trace, "verify": true})))
	archive := b.hangUp("download", always(request{"GET", "/api/traces/" + b.crash.trace, ""}))
	b.hangUp("upload", always(request{"POST", "/api/traces", archive}))
	b.hangUp("delete", func() request {
		_, copied := b.Request(t, "POST", "/api/traces", strings.NewReader(archive))
		return request{"DELETE", "/api/traces/" + copied.Str("trace"), ""}
	})
	b.await("rrscope_running_calls", 0)
	b.awaitDrafts()
	for _, trace := range b.Call(t, "traces_list", nil).List("traces") {
		expect(t, b.Call(t, "trace_info", args{"trace": trace.Str("name"), "verify": true}), "verified", true)
	}
	b.finish()
}

// With one replay, a slot that is lost stops everything, and each session's turn is a revival.
func TestHangingUpWhileAReplayStarts(t *testing.T) {
	t.Parallel()
	b := newSwitchboard(t, "RRSCOPE_MAX_REPLAYS=1")
	s, other := b.crash.open(t), b.crash.open(t)
	s.call("breakpoint_set", args{"location": "join"})
	s.call("continue")
	s.call("watchpoint_set", args{"expression": "room->count"})
	before := snapshot(s)
	b.hangUp("session_create", always(overMCP("session_create", args{"trace": b.crash.trace})))
	b.hangUp("rr_replay", always(overREST("rr_replay", args{"rr_trace_dir": b.crash.trace})))
	b.hangUp("revival", func() request {
		other.call("registers")
		return s.request("locals")
	})
	equal(t, snapshot(s), before)

	// gdb takes long over a large program's symbols, and there is no rr to ask meanwhile.
	large := filepath.Join(b.service.Config.Workspace, "rrscope")
	equal(t, exec.Command("cp", webtest.Binary(t), large).Run(), nil)
	trace := b.Call(t, "record", args{"command": []string{large, "--version"}}).Str("trace")
	b.hangUp("large session_create", always(overMCP("session_create", args{"trace": trace})))
	b.finish()
}

func TestHangingUpOnInspections(t *testing.T) {
	t.Parallel()
	b := newSwitchboard(t)
	s := b.crash.open(t)
	s.runTo("return client")
	before := snapshot(s)
	for _, r := range []toolCall{
		{"backtrace", args{"full": true}}, {"locals", nil}, {"print", args{"expression": "*client"}}, {"registers", nil},
		{"print", args{"expression": "(long)strlen(name)"}}, {"threads_list", nil}, {"examine_memory", args{"address": "room"}},
		{"source_list", nil}, {"source_files", nil}, {"info", args{"subcommand": "sharedlibrary"}}, {"report", nil},
		{"gdb_raw", args{"command": "info functions ^str"}},
	} {
		b.hangUp(r.tool, always(s.request(r.tool, r.arguments)))
	}
	b.hangUpWithin(endless, "endless script", always(s.request("gdb_raw", args{"command": "python\nwhile True: pass\nend"})))
	equal(t, snapshot(s), before)
	b.finish()
}

// from prepares a motion from a moment. Wherever the last was left, the replay and the stored moment must agree.
func (b switchboard) from(s session, moment, tool string, extra ...args) func() request {
	return func() request {
		b.await("rrscope_running_calls", 0)
		now := s.call("when")
		expect(b.t, s.call("registers"), "registers.rip", now.Str("location.address"))
		expect(b.t, s.call("goto", args{"moment": moment}), "moment", moment)
		expect(b.t, s.call("goto", args{"moment": now.Str("moment")}), "location.address", now.Str("location.address"))
		s.call("goto", args{"moment": moment})
		return s.request(tool, extra...)
	}
}

func TestHangingUpOnMotions(t *testing.T) {
	t.Parallel()
	b := newSwitchboard(t)
	s := b.crash.open(t)
	s.call("checkpoint_create")
	origin := s.runTo("return client").Str("moment")
	for _, r := range []toolCall{
		{"breakpoint_set", args{"location": "free", "condition": "$rdi == 1"}},
		{"step", args{"count": 5}}, {"next", args{"count": 5}}, {"stepi", args{"count": 20}}, {"finish", nil}, {"continue", nil},
		{"reverse_step", args{"count": 3}}, {"reverse_next", args{"count": 3}}, {"reverse_finish", nil}, {"reverse_continue", nil},
		{"run_to_event", args{"event": 20}}, {"checkpoint_restore", args{"checkpoint_id": 1}},
	} {
		b.hangUp(r.tool, b.from(s, origin, r.tool, r.arguments))
	}
	b.from(s, origin, "when")()
	contains(t, s.print("name"), `"first"`)

	spin := record(t, b.Client, b.service.Config.Workspace, "testdata/spin.c", nil).open(t)
	origin = spin.runTo("i < 20000000").Str("moment")
	slow(spin)
	for _, tool := range []string{"continue", "next"} {
		b.hangUpWithin(endless, "endless "+tool, b.from(spin, origin, tool))
	}
	b.finish()
}

// A query that was cut short must store nothing that changes its answer.
func TestHangingUpOnQueriesAndPages(t *testing.T) {
	t.Parallel()
	b := newSwitchboard(t, "RRSCOPE_MAX_REPLAYS=2")
	s, diagnosis := b.crash.diagnose(t)
	db, err := store.Open(t.Context(), filepath.Join(b.service.Config.Data, "rrscope.db"))
	equal(t, err, nil)
	defer db.Close()
	row, err := db.Session(t.Context(), s.id)
	equal(t, err, nil)
	forget := func() {
		s.call("interrupt") // waits for any scan
		equal(t, db.DeleteAnswers(t.Context(), row.TraceID), nil)
	}
	for _, r := range []toolCall{
		{"diagnose", args{"trace": s.trace}}, {"output", args{"trace": s.trace}},
		{"value_history", args{"expression": "member->connection"}}, {"value_origin", args{"expression": "member->connection"}},
		{"allocation", args{"expression": "member"}}, {"calls", args{"location": "join", "return_values": true}},
		{"call_trace", args{"frame_num": 1}},
	} {
		ask := func() string {
			reply := s.call(r.tool, r.arguments)
			if r.tool == "diagnose" { // it opens a new session, and looks into the heap only if that is quick
				return reply.Str("moment") + reply.Str("failure")
			}
			return reply.Text
		}
		want := ask()
		b.hangUp(r.tool, func() request {
			b.await("rrscope_running_calls", 0)
			equal(t, ask(), want)
			forget()
			return s.request(r.tool, r.arguments)
		})
		equal(t, ask(), want)
	}

	for _, path := range []string{"/", "/traces", "/traces/" + s.trace, "/sessions/" + s.id, "/sessions/" + s.id + "/report.md", "/audit", "/audit.jsonl", "/host"} {
		b.hangUp(path, always(request{"GET", path, ""}))
	}
	scene := request{"GET", "/sessions/" + s.id + "/moments/" + diagnosis.Str("moment"), ""}
	contains(t, b.hangUp("moment page", func() request {
		forget()
		return scene
	}), "broadcast")
	for _, path := range []string{"/events", "/host/checks"} {
		b.hangUpWithin(endless, path, always(request{"GET", path, ""}))
	}
	b.finish()
}

func TestHangingUpOnWaitLeavesTheJobRunning(t *testing.T) {
	t.Parallel()
	service := webtest.Start(t, func(s *webtest.Settings) { s.Patience = endless })
	c := hasty{t, service.Client}
	running, err := service.Once(t.Context(), "record", args{"command": []string{"sleep", "600"}}, nil)
	equal(t, err, nil)
	job := args{"job_id": running.Str("job_id")}
	c.hangUpWithin(endless, "wait", always(overMCP("wait", job)))
	running, err = service.Once(t.Context(), "wait", job, nil)
	equal(t, err, nil)
	expect(t, running, "status", "running")
	service.Call(t, "interrupt", job)
	c.await("rrscope_running_calls", 0)
}
