package dashboard_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

// markup has no slash, so that it can also name a file and a trace.
const markup = `<img src=x onerror=alert(1)>`

// recordCrash records a program that has markup in its name, source, argument and output.
func recordCrash(t testing.TB, s *webtest.Service, name string) {
	t.Helper()
	text, err := os.ReadFile("testdata/markup.cc")
	must(t, err)
	source := filepath.Join(t.TempDir(), markup+".cc")
	must(t, os.WriteFile(source, text, 0o644))
	program := "./" + filepath.Base(testkit.Build(t, s.Config.Workspace, source))
	s.Call(t, "record", webtest.Args{"command": []string{program, `"></script>` + markup}, "name": name})
}

func TestAPersonFollowsAnInvestigation(t *testing.T) {
	const trace = markup + " 100% é?#"
	s := webtest.Start(t)
	recordCrash(t, s, trace)
	b := openBrowser(t)
	complaints := b.watchConsole()
	var id, sessionPage, momentPage, unseenPage, unseenLine string
	call := func(tool string, args webtest.Args) webtest.Reply {
		b.t.Helper()
		args["session_id"] = id
		return s.Call(b.t, tool, args)
	}
	step := func(name string, work func(t *testing.T)) {
		if !t.Run(name, func(t *testing.T) { b.t = t; work(t) }) {
			t.FailNow()
		}
	}

	step("signs in by keyboard", func(t *testing.T) {
		b.open(s.URL + "/")
		b.inspect()
		b.follow(func() { b.typeIn("[name=token]", "wrong"+kb.Enter) })
		b.see("[role=alert]", "The token is wrong")
		b.follow(func() { b.typeIn("[name=token]", " "+s.Token+kb.Enter) })
		for _, client := range []string{"Claude Code", "Cursor", "VS Code"} {
			b.see(".client", client, s.URL+"/mcp")
		}
		b.inspect()
		b.click("[data-copy]")
		b.see("[data-copy][data-label=Copy]") // set once the clipboard has the text
		if cookies := evaluate[string](b, "document.cookie"); cookies != "" {
			t.Errorf("a script can read %q", cookies)
		}
	})

	step("sees the session appear", func(t *testing.T) {
		id = s.Call(t, "diagnose", webtest.Args{"trace": trace}).Str("session_id")
		b.see(".sessions li", markup, "SIGSEGV", "environment", "Open")
		b.inspect()
		b.press(".cover")
		sessionPage = b.address()
		b.see("#failure", "SIGSEGV", markup+".cc:10")
		b.see("#failure .current", "*tag.uses += 1;")
		b.click("#last-output summary")
		b.see("#last-output", markup)
	})

	step("watches the calls arrive", func(t *testing.T) {
		b.see(".live", "Live")
		b.typeIn(".compose textarea", "half a thought")
		call("print", webtest.Args{"expression": "tag.text"})
		b.see(".calls summary", "Printed", "tag.text", markup)
		b.typeIn(".calls > li:nth-child(2) summary", kb.Enter)
		b.see(".exchange", `"expression": "tag.text"`, "const char *")

		origin := call("value_origin", webtest.Args{"expression": "tag.uses"})
		call("checkpoint_create", webtest.Args{"name": markup})
		call("note", webtest.Args{"text": "`counter` is null. " + markup, "moment": origin.Str("hops.-1.moment")})
		s.CallErr(t, "print", webtest.Args{"session_id": id, "expression": markup})
		b.see(".calls .error", markup, "Error")
		b.see(".chain .origin", "int* counter = nullptr;", ".cc:14")
		b.see("#notes", "counter is null. "+markup)
		if drawn, hops := b.count(".chain li a.spot"), len(origin.List("hops")); drawn != hops {
			t.Errorf("%d of %d hops are linked", drawn, hops)
		}
		for _, kind := range []string{"failure", "note", "checkpoint", "evidence", "arc"} {
			b.await(`document.querySelector(".plot .%s")`, kind)
		}
		if draft := run(b, chromedp.Value(chromedp.CSS(".compose textarea"))); draft != "half a thought" || b.count(".calls [open]") != 1 {
			t.Errorf("an update closed the open call, or left the draft as %q", draft)
		}
		unseenPage, unseenLine = sessionPage+"/moments/"+origin.Str("hops.0.moment"), origin.Str("hops.0.source")

		call("frame_select", webtest.Args{"frame_num": 1})
		call("allocation", webtest.Args{"expression": "scratch"})
		b.see(".chain .bad", "delete[] scratch;")
		b.click(".calls > li:first-child .action")
		b.see(".exchange", `"kind": "signal"`)
		b.inspect()
	})

	step("opens a moment without moving the agent", func(t *testing.T) {
		before := call("when", webtest.Args{}).Text
		b.press(".chain .origin .spot")
		momentPage = b.address()
		b.see("#source .current", "int* counter = nullptr;")
		b.press("#source .unfold")
		b.see("#source .comment", markup)
		b.see("#source .keyword", "struct")
		b.see("#stack .current", "main")
		b.see("#locals", "argv")
		b.see(".notes", "counter is null")
		b.inspect()
		if after := call("when", webtest.Args{}).Text; after != before {
			t.Errorf("the session moved from %s to %s", before, after)
		}
		b.typeIn(".compose textarea", "Checked."+kb.Enter+"Agreed.")
		b.press(".notebook .compose button")
		b.see(".notes li", "Checked.\nAgreed.", "environment")
	})

	step("finds it all after a restart", func(t *testing.T) {
		b.open(sessionPage)
		b.see(".live", "Live")
		s.Restart(t)
		call("backtrace", webtest.Args{})
		b.see(".calls summary", "Read the stack", "use ← main")
		b.follow(func() { run(b, chromedp.Reload()) })
		b.see("#notes", "counter is null", "Agreed.")
		b.see(".chain .origin", "nullptr")
		b.open(momentPage)
		b.see("#source .current", "int* counter = nullptr;")
	})

	step("reads the audit log and the host", func(t *testing.T) {
		b.open(s.URL + "/audit")
		b.see(".log .refused", "POST /signin", "The token is wrong")
		b.inspect()
		b.typeIn("[name=outcome]", "error")
		b.typeIn("[name=tool]", "print") // a page that was left early has a failed call of its own
		b.follow(func() { b.typeIn("[name=session]", strings.ToUpper(id[:8])+kb.Enter) })
		if b.see(".log summary", "print", markup); b.count(".log > li") != 1 {
			t.Errorf("the filter left %d rows", b.count(".log > li"))
		}
		b.click(".log .action")
		b.press(".exchange .meta a")
		b.see(".single", "Arguments", markup)
		b.inspect()
		b.open(s.URL + "/host")
		b.see(".facts", "rr "+s.App.Host.RRVersion)
		b.see("#checks", "A program was recorded and replayed.")
		b.inspect()
	})

	step("diagnoses and deletes the trace", func(t *testing.T) {
		b.open(s.URL + "/traces")
		b.inspect()
		b.press(".cover")
		b.see("h1", trace)
		b.see("#processes", markup, "was killed by SIGSEGV")
		b.see("#output .line", `"></script>`+markup)
		b.inspect()
		b.press(".title .primary")
		if b.see("#failure", "SIGSEGV"); b.address() == sessionPage {
			t.Error("diagnose did not open a new session")
		}
		b.press("#heading .meta a")
		b.press(".title a[href*='/delete']")
		b.inspect()
		if len(s.App.Traces.List()) != 1 {
			t.Fatal("the trace went before the confirmation")
		}
		b.press(".danger")
		b.see("main", "has been deleted", "There are no traces")
	})

	step("still has the history", func(t *testing.T) {
		b.open(sessionPage)
		b.press("#heading a[href$=close]")
		b.press(".danger")
		b.see("#heading", "Closed", "(deleted)")
		b.see("#failure .current", "*tag.uses += 1;")
		b.see(".chain .origin", "nullptr")
		b.press("#failure .spot")
		b.see("#locals", "tag", markup)
		b.open(unseenPage)
		b.see(".notice", "only what the history remembers")
		b.see("#source .current", unseenLine)
		b.inspect()
		if _, report := s.Request(t, "GET", "/sessions/"+id+"/report.md", nil); !strings.Contains(report.Text, "Agreed.") {
			t.Errorf("the report: %s", report)
		}
		b.press(".top form button")
		b.open(momentPage)
		b.follow(func() { b.typeIn("[name=token]", s.Token+kb.Enter) })
		if b.address() != momentPage {
			t.Errorf("signing in from a shared link led to %s", b.address())
		}
	})

	if found := complaints(); len(found) > 0 {
		t.Errorf("the browser complained: %q", found)
	}
}
