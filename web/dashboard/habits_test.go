package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

// desk is a service and a browser that is signed in to it.
type desk struct {
	*browser
	s *webtest.Service
}

func openDesk(t *testing.T) desk {
	d := desk{openBrowser(t), webtest.Start(t)}
	d.open(d.s.URL + "/signin?token=" + d.s.Token)
	complaints := d.watchConsole()
	t.Cleanup(func() {
		if found := complaints(); len(found) > 0 {
			t.Errorf("the browser complained: %q", found)
		}
	})
	return d
}

func (d desk) step(t *testing.T, name string, work func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { d.t = t; work(t) })
	d.t = t
}

func (d desk) recordExample(name string, timeout int) {
	program := testkit.Build(d.t, d.s.Config.Workspace, filepath.Join(testkit.Root(), "docker/examples", name, name+".cc"))
	d.s.Call(d.t, "record", webtest.Args{"command": []string{program}, "name": name, "timeout": timeout})
}

// watch opens a session with a tool, and shows its page. It returns a way to call more tools on it.
func (d desk) watch(tool, trace string) (id string, call func(tool string, args webtest.Args) webtest.Reply) {
	id = d.s.Call(d.t, tool, webtest.Args{"trace": trace}).Str("session_id")
	d.open(d.s.URL + "/sessions/" + id)
	return id, func(tool string, args webtest.Args) webtest.Reply {
		d.t.Helper()
		args["session_id"] = id
		return d.s.Call(d.t, tool, args)
	}
}

// bury pushes a session's calls off its first page.
func (d desk) bury(id string) {
	for range 101 {
		must(d.t, d.s.Audit.Add(d.t.Context(), store.AuditRow{Tool: "when", SessionID: id, Outcome: store.OK, Arguments: "{}", Reply: "{}"}))
	}
	d.open(d.s.URL + "/sessions/" + id)
}

func TestASessionsPageInDailyUse(t *testing.T) {
	d := openDesk(t)
	d.recordExample("forked_child", 0)
	recordCrash(t, d.s, "crash")

	d.step(t, "a session on a parent tells of its child's crash", func(*testing.T) {
		d.watch("session_create", "forked_child")
		d.see("#failure", "What failed", "was killed by SIGSEGV")
		d.press("#failure button")
		d.see("#failure .current")
	})

	d.step(t, "the failure and the cause outlast a hundred calls", func(*testing.T) {
		id, call := d.watch("session_create", "crash")
		call("continue", webtest.Args{})
		call("value_origin", webtest.Args{"expression": "tag.uses"})
		call("calls", webtest.Args{"location": "use", "condition": "1 < 2"})
		d.see(".calls summary", "Listed the hits of use if 1 < 2", "1 hit")
		d.bury(id)
		d.see("#failure .spot", ".cc:10")
		d.see("#chains .origin", "int* counter = nullptr;")
		d.inspect()
	})

	d.step(t, "a pasted failure finds its session", func(*testing.T) {
		id, _ := d.watch("diagnose", "crash")
		d.open(d.s.URL + "/?q=" + url.QueryEscape(evaluate[string](d.browser, `document.querySelector(".verdict").innerText`)))
		d.see(".sessions a[href$='" + id + "']")
	})

	d.step(t, "notes are saved once, edited and removed", func(t *testing.T) {
		d.watch("diagnose", "crash")
		d.typeIn(".compose textarea", "A frist thought.")
		d.doubleClick(".compose button")
		if d.see("#notes", "frist"); d.count("#notes li") != 1 || d.count("#notes .spot") != 0 {
			t.Errorf("%d notes, and %d are pinned", d.count("#notes li"), d.count("#notes .spot"))
		}
		d.press("#notes .byline a")
		d.inspect()
		evaluate[string](d.browser, `document.querySelector("textarea").value = "A second thought."`)
		d.press(".primary")
		d.see("#notes li", "A second thought.", "edited by environment")
		d.press("#notes .byline a")
		d.doubleClick(".danger")
		d.see("#notes", "Nobody has written")
	})

	d.step(t, "a deadlock's notes and checkpoints keep their thread", func(t *testing.T) {
		d.recordExample("deadlock", 2)
		_, call := d.watch("diagnose", "deadlock")
		d.see(".waits li", "Thread 2 waits for")
		for thread := 2; thread <= 3; thread++ {
			frame := call("threads_list", webtest.Args{}).Get(fmt.Sprintf("threads.%d.user_frame", thread-1))
			call("thread_select", webtest.Args{"thread_id": thread})
			call("frame_select", webtest.Args{"frame_num": frame.Int("frame_num")})
			call("note", webtest.Args{"text": fmt.Sprint("About ", thread)})
			call("checkpoint_create", webtest.Args{"name": fmt.Sprint("Mark ", thread)})
			place := fmt.Sprintf("deadlock.cc:%d", frame.Int("line"))
			d.see("#notes li", fmt.Sprint("About ", thread), place)
			d.see("#checkpoints li", fmt.Sprint("Mark ", thread), place, frame.Str("source"))
		}
		// At most one of the two can be the thread that ran last, which needs no saying.
		d.await(`["notes", "checkpoints"].every(id => document.querySelector("#" + id + " .spot[href*='?thread=']"))`)
		d.inspect()
	})

	d.step(t, "closing asks, and tells a working agent", func(t *testing.T) {
		id, _ := d.watch("diagnose", "crash")
		told := make(chan error, 1)
		go func() {
			_, err := d.s.Try(context.Background(), "gdb_raw", webtest.Args{"session_id": id, "command": "python while True: pass"})
			told <- err
		}()
		d.see("#running", "Ran in gdb", "while True", "Running", "by environment")
		d.press("#heading a[href$=close]")
		d.see(".dialog", "It is in use now", "while True")
		d.inspect()
		d.press(".danger")
		const why = "closed by a person in the dashboard, signed in as environment"
		if err := <-told; err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("the running call ended with %v", err)
		}
		if later := d.s.CallErr(t, "when", webtest.Args{"session_id": id}); !strings.Contains(later, why) {
			t.Errorf("a later call was told %q", later)
		}
	})

	d.step(t, "the export takes the filter on screen", func(t *testing.T) {
		d.open(d.s.URL + "/audit")
		d.typeIn("[name=tool]", "note_delete")
		address := evaluate[string](d.browser, `(b => b.formAction + "?" + new URLSearchParams(new FormData(b.form, b)))(document.querySelector("[formaction]"))`)
		if _, lines := d.s.Request(t, "GET", strings.TrimPrefix(address, d.s.URL), nil); lines.Str("tool") != "note_delete" {
			t.Errorf("%s gave %s", address, lines)
		}
	})
}

func TestTheListOfTraces(t *testing.T) {
	d := openDesk(t)
	recordCrash(t, d.s, "crash")
	record := func(name string) { d.s.Call(d.t, "record", webtest.Args{"command": []string{"true"}, "name": name}) }
	folder := filepath.Join(d.s.Config.Data, "traces")
	record("Élan")
	for i := range 52 {
		copied := filepath.Join(folder, fmt.Sprintf("copy-%02d", i))
		must(t, os.Mkdir(copied, 0o700))
		files, err := os.ReadDir(filepath.Join(folder, "Élan"))
		must(t, err)
		for _, file := range files {
			must(t, os.Link(filepath.Join(folder, "Élan", file.Name()), filepath.Join(copied, file.Name())))
		}
	}

	d.step(t, "is sorted, searched and marked", func(*testing.T) {
		d.open(d.s.URL + "/traces")
		d.see(".selection", "54 traces")
		d.press(".heads a[href*=largest]")
		d.see(".traces li:first-child", "crash", "Failed")
		d.inspect()
		d.follow(func() { d.typeIn("[name=q]", "éLAN"+kb.Enter) })
		d.see(".selection", "1 trace,")
		d.see(".traces li", "Élan", "No failure")
	})

	d.step(t, "keeps its page across deletes", func(t *testing.T) {
		d.open(d.s.URL + "/traces?q=copy&sort=name&page=2")
		d.press(".traces li .actions a")
		d.doubleClick(".danger")
		d.see("main", "has been deleted", "51 traces")
		d.see(".traces li:first-child", "copy-51")
		d.click("[data-select-all]")
		d.press(".selection button")
		d.press(".danger")
		d.see(".traces li:first-child", "copy-00")
		d.click(".traces li:nth-child(1) [name=trace]")
		d.click(".traces li:nth-child(3) [name=trace]")
		d.press(".selection button")
		d.see(".dialog", "Delete 2 traces?", "copy-00", "copy-02")
		d.inspect()
		d.press(".danger")
		d.see("main", "have been deleted", "48 traces")
		v := signIn(t, d.s, d.s.Token)
		v.expect(http.StatusSeeOther, "POST", "/traces/copy-00/delete", url.Values{"csrf": {v.formToken()}})
	})

	d.step(t, "spares a newer trace of the same name", func(t *testing.T) {
		d.open(d.s.URL + "/traces/copy-01/delete")
		d.s.Call(t, "trace_delete", webtest.Args{"trace": "copy-01"})
		record("copy-01")
		d.press(".danger")
		d.see("[role=alert]", "a newer one has taken its name")
		d.s.Call(t, "trace_info", webtest.Args{"trace": "copy-01"})
	})

	d.step(t, "shows damage, and deletes from its page", func(t *testing.T) {
		must(t, os.Chmod(filepath.Join(folder, "copy-01", "events"), 0o600))
		must(t, os.Truncate(filepath.Join(folder, "copy-01", "events"), 100))
		d.open(d.s.URL + "/traces?q=copy-01")
		d.see(".traces li", "Cannot replay", "is damaged")
		d.press(".cover")
		d.inspect()
		d.press(".title .button")
		d.press(".danger")
		d.see("main", "has been deleted")
	})

	d.step(t, "shows a recording under way", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() {
			_, _ = d.s.Try(ctx, "record", webtest.Args{"command": []string{"sleep", "600"}, "name": "slow"})
		}()
		d.open(d.s.URL + "/traces?q=slow")
		d.await(`document.body.innerText.includes("so far") || location.reload()`)
		if row := evaluate[string](d.browser, `document.querySelector(".traces li").innerText`); !strings.Contains(row, "recording") || strings.Contains(row, "hardware") {
			t.Errorf("its row reads %q", row)
		}
	})

	d.step(t, "replays a session from a copy under another name", func(t *testing.T) {
		d.watch("session_create", "crash")
		_, archive := d.s.Request(t, "GET", "/api/traces/crash", nil)
		d.s.Call(t, "trace_delete", webtest.Args{"trace": "crash"})
		d.s.Request(t, "POST", "/api/traces?name=again", strings.NewReader(archive.Text))
		d.open(d.s.URL + "/traces/again")
		d.press("#output a.gutter")
		d.see("#stack", "main")
	})

	d.step(t, "warns at the limit", func(t *testing.T) {
		d.s.Config.MaxDataBytes = d.s.App.Traces.DiskUse() + 1000
		d.s.Restart(t)
		for _, page := range []string{"/traces", "/host"} {
			d.open(d.s.URL + page)
			d.see("[role=alert]", "may be refused", "RRSCOPE_MAX_DATA_SIZE")
		}
		d.see("#checks dd", "Failed", "RRSCOPE_MAX_DATA_SIZE")
	})
}
