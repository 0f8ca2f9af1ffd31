package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/webtest"
)

func (d desk) record(source string, flags ...string) (trace string) {
	trace, _, _ = strings.Cut(filepath.Base(source), ".")
	d.s.Call(d.t, "record", webtest.Args{"command": []string{testkit.Build(d.t, d.s.Config.Workspace, source, flags...)}, "name": trace})
	return trace
}

// point names the last visible element that matches and has the text, for the browser's other methods.
func (d desk) point(selector, text string) string {
	d.t.Helper()
	d.see(selector, text)
	evaluate[bool](d.browser, `(document.querySelector("[data-pointed]")?.removeAttribute("data-pointed"), [...document.querySelectorAll(%q)]
		.findLast(e => e.checkVisibility() && e.innerText.includes(%q)).toggleAttribute("data-pointed"))`, selector, text)
	return "[data-pointed]"
}

func (d desk) choose(selector, text string) { d.t.Helper(); d.press(d.point(selector, text)) }
func (d desk) unfold(selector, text string) { d.t.Helper(); d.click(d.point(selector, text)) }

func (d desk) marked(line string) { d.t.Helper(); d.see("#source .current", line) }

func TestAPersonInspectsAMoment(t *testing.T) {
	d := openDesk(t)
	id, call := d.watch("diagnose", d.record("testdata/shop.cc"))
	sessionPage := d.address()
	d.press("#failure .spot")
	failure := d.address()
	call("thread_select", webtest.Args{"thread_id": 2}) // nothing below may depend on the agent, or disturb it
	before, err := d.s.App.Store.Session(t.Context(), id)
	must(t, err)
	step := func(name string, work func(*testing.T)) {
		d.step(t, name, func(t *testing.T) { d.open(failure); work(t) })
	}

	step("says why the moment matters, above the marked line on a phone", func(t *testing.T) {
		d.see("#reasons", "SIGSEGV")
		d.inspect()
		run(d.browser, chromedp.EmulateViewport(360, 560))
		if bottom := evaluate[float64](d.browser, `document.querySelector("#source .current").getBoundingClientRect().bottom + scrollY`); bottom > 560 {
			t.Errorf("the marked line ends %v pixels down", bottom)
		}
		d.emulate(1280, "light")
		d.choose("#source a", "Earlier lines")
		d.see("#source .line", "#include <semaphore.h>")
	})

	step("reaches every local and every frame", func(t *testing.T) {
		if d.see(".variable", "last_local", "9"); d.count("#locals .variable") != 31 {
			t.Errorf("%d of 31 variables show", d.count("#locals .variable"))
		}
		d.choose("#stack a", "Older frames")
		d.see(".variable", "depth", "99")
		d.choose("#stack a", "main")
		d.marked("return descend(110")
		if link := evaluate[string](d.browser, `document.querySelector(".title .primary").dataset.copy`); !strings.HasSuffix(link, "frame=112") {
			t.Errorf("the link is %s", link)
		}
		for _, command := range []string{"gdb", "dap"} {
			d.see("#takeover code", fmt.Sprintf("rrscope %s '%s?frame=112' --url '%s'", command, failure, d.s.URL))
		}
		d.open(failure + "?frame=900")
		d.see("[role=alert]", "No frame at level 900")
		d.marked("*order->fee")
	})

	step("asks and notes in another thread", func(*testing.T) {
		d.choose("#threads a", "stock")
		d.marked("sem_wait(&never)")
		d.unfold(".variable summary", "waiting")
		d.choose(".variable button", "Origin")
		d.see("#answer .chain", "int waiting = shelf * 2;", "42")
		d.see("#threads .current", "stock")
		d.choose("#threads a", "charge")
		d.choose("#stack a", "descend")
		d.typeIn(".notebook textarea", "It is null this far up.")
		d.press(".notebook button")
		d.open(sessionPage)
		d.press("#notes .spot")
		d.see(".meta", "Thread 1", "Frame 99")
	})

	step("opens pointers, structs and containers", func(*testing.T) {
		d.unfold(".variable summary", "order")
		d.see(".variable .variable", "buyer", "Ada <b>")
		d.unfold(".variable .variable > summary", "price")
		d.unfold(".variable .variable .variable > summary", "cents")
		d.unfold(".variable .variable > summary", "sizes")
		for _, left := range []string{"70", "20"} {
			d.see(".choices", left+" more parts")
			d.unfold(".variable button", "Show more")
		}
		d.unfold(".variable summary", "[119]")
		d.inspect()
		d.choose(".variable button", "Origin")
		d.see("#answer .origin", "order.sizes[119] = 8;")
	})

	step("evaluates expressions", func(*testing.T) {
		d.typeIn("[name=expression]", " order->price->cents + 1 "+kb.Enter)
		d.see("#typed .variable", "251", "int")
		d.typeIn("[name=expression]", markup+kb.Enter)
		d.see("#typed [role=alert]", markup)
		d.inspect()
	})

	step("marks the lines that this call ran, and says why one did not", func(*testing.T) {
		d.see("#course", "In this call of charge")
		d.see("[data-run=ran]", "if (order->price->cents > 500)")
		d.unfold("[data-run=never] summary", "total = -1;")
		d.choose(".listing button", "Why it did not run")
		d.see("#answer .chain li", "cents > 500", "went to line 38", "250")
		d.inspect()
		d.choose("#answer button", "cents")
		d.see("#answer .origin", "Price price{250};")
		d.open(failure)
		d.unfold("[data-run=ran] summary", "turn < 100000")
		d.choose(".listing a", "First run")
		d.marked("turn < 100000")
		d.see("[data-run=later]", "return order->price")
		d.see("[data-run=never]", "total = -1;")
	})

	var writes string
	step("marks the line of a write, not the one after it", func(*testing.T) {
		d.typeIn("[name=expression]", "total"+kb.Enter)
		d.choose("#typed button", "History")
		d.press(d.point("#answer .rows li", "0 → 100") + " .spot")
		writes = d.address()
		d.marked("total = 100;")
		d.see("#source .line", "check(1);", "runs next")
		d.see("#reasons", "A write to total", "0 → 100")
		d.choose("#reasons a", "Next")
		d.see("#answer [aria-current]", "100 → 101")
		d.inspect()
	})

	step("steps by line both ways", func(*testing.T) {
		d.open(writes)
		for _, move := range [][2]string{
			{"next", "check(50);"}, {"step", "total += amount;"}, {"finish", "order.sizes[119]"}, {"step", "order.fee"},
			{"reverse_step", "order.sizes[119]"}, {"reverse_step", "total += amount;"}, {"reverse_finish", "check(50);"}, {"reverse_next", "check(1);"},
		} {
			d.press(fmt.Sprintf(`[formaction$="/%s"]`, move[0]))
			d.marked(move[1])
		}
		d.open(failure + "?frame=112")
		d.choose(".steps button", "Back")
		d.marked("order.fee")
		d.open(failure)
		d.choose(".steps button", "Next")
		d.see(".notice", "The process ends here")
	})

	step("has left the agent's session alone, and logged it all", func(t *testing.T) {
		after, err := d.s.App.Store.Session(t.Context(), id)
		if must(t, err); after.Moment != before.Moment || after.State != before.State {
			t.Errorf("the session went from %s to %s", before.State, after.State)
		}
		for _, tool := range []string{"inspect_frame", "inspect_value", "inspect_step", "inspect_lines", "why", "value_origin", "value_history"} {
			rows, err := d.s.Audit.Rows(t.Context(), store.AuditFilter{SessionID: id, Tool: tool, Outcome: store.OK})
			if must(t, err); len(rows) == 0 || slices.ContainsFunc(rows, func(r store.AuditRow) bool { return r.Client != "dashboard" || r.Token == "" }) {
				t.Errorf("%s is logged as %+v", tool, rows)
			}
		}
		d.open(sessionPage)
		if calls := evaluate[string](d.browser, `document.querySelector("#calls").innerText`); strings.Contains(calls, "Looked at") {
			t.Errorf("looks are among the calls:\n%s", calls)
		}
	})

	step("orders two calls with no branch between them", func(*testing.T) {
		d.choose("#source a", "Earlier lines")
		d.click("#line-21 summary")
		d.choose("#line-21 button", "Every hit")
		d.see("#answer", "2 hits", "amount = 1", "amount = 50")
		hits := call("calls", webtest.Args{"location": "check"})
		for _, n := range []string{"1", "0"} {
			call("goto", webtest.Args{"moment": hits.Str("hits." + n + ".moment")})
		}
		d.open(sessionPage + "/moments/" + call("when", webtest.Args{}).Str("moment"))
		d.see("#reasons", "came here")
		d.press("[rel=next]")
		d.see(".variable", "amount", "50")
	})

	step("follows the suggested step from the trace, and in a closed session", func(*testing.T) {
		d.open(d.s.URL + "/traces/shop")
		d.press(".title .primary")
		d.press("#heading a[href$=close]")
		d.press(".danger")
		d.press("#failure .suggestions .primary")
		d.press("#answer .origin .spot")
		d.marked("order.fee = nullptr;")
		d.see("#reasons", "The origin of", "it starts here")
	})

	step("marks the line of a write from a bare link, a hundred calls later", func(*testing.T) {
		d.bury(id)
		d.open(strings.Split(writes, "?")[0])
		d.marked("total = 100;")
	})

	step("chooses a goroutine, and its link keeps it", func(*testing.T) {
		_, call := d.watch("diagnose", d.record("testdata/parked.go"))
		d.press("#failure .spot")
		d.choose("#goroutines a", "main.wait")
		d.see(".variable", "ticket", "77")
		chosen, err := url.Parse(d.address())
		must(d.t, err)
		call("goroutine_select", webtest.Args{"goroutine_id": chosen.Query().Get("goroutine")})
		call("note", webtest.Args{"text": "This one waits."})
		d.press(".crumb a")
		d.press("#notes .spot")
		d.see("#goroutines .current", "main.wait")
	})
}

func TestSourceThatIsPutBackShows(t *testing.T) {
	s := webtest.Start(t)
	program := testkit.Build(t, s.Config.Workspace, "testdata/markup.cc")
	source := filepath.Join(s.Config.Workspace, "markup.cc")
	text, err := os.ReadFile(source)
	must(t, err)
	must(t, os.Remove(source))
	s.Call(t, "record", webtest.Args{"command": []string{program, "x"}})
	diagnosis, v := s.Call(t, "diagnose", nil), signIn(t, s, s.Token)
	page := "/sessions/" + diagnosis.Str("session_id")
	s.Call(t, "value_origin", webtest.Args{"session_id": diagnosis.Str("session_id"), "expression": "tag.uses"})
	for _, missing := range []bool{true, false} {
		for _, page := range []string{page, page + "/moments/" + diagnosis.Str("moment")} {
			if html := v.get(page); strings.Contains(html, "No source") != missing || strings.Contains(html, `class="line current"`) == missing {
				t.Errorf("missing: %v, %s: %s", missing, page, html)
			}
		}
		if sources := findAll(`<code class="source">(.*?)</code>`, v.get(page)); slices.Contains(sources, "int* counter = nullptr;") == missing {
			t.Errorf("missing: %v, the chain quotes %q", missing, sources)
		}
		must(t, os.WriteFile(source, text, 0o644))
	}
}

func TestALongQuestionHasAPageToWaitOn(t *testing.T) {
	s := webtest.Start(t, func(s *webtest.Settings) { s.Patience = time.Nanosecond })
	recordCrash(t, s, "crash")
	diagnosis := s.Call(t, "diagnose", nil)
	d := desk{openBrowser(t), s}
	d.open(s.URL + "/signin?token=" + s.Token + "&next=/sessions/" + diagnosis.Str("session_id"))
	d.click("#failure .suggestions .primary")
	d.see("#answer .origin", "nullptr")
	rows, err := s.Audit.Rows(t.Context(), store.AuditFilter{Tool: "value_origin", Outcome: store.Running})
	if must(t, err); len(rows) != 1 {
		t.Fatalf("the call was not handed off once: %+v", rows)
	}

	v := signIn(t, s, s.Token)
	form := url.Values{"csrf": {v.formToken()}, "session_id": {diagnosis.Str("session_id")}, "moment": {diagnosis.Str("moment")}}
	v.expect(http.StatusNotFound, "POST", "/ask/continue", form)
	v.expect(http.StatusNotFound, "POST", "/inspect/steps/continue", form)
	must(t, s.Audit.Add(t.Context(), store.AuditRow{Tool: "calls", JobID: "before a restart", Outcome: store.Running}))
	lost, err := s.App.Store.LatestCall(t.Context(), "")
	if must(t, err); !strings.Contains(v.get(fmt.Sprint("/waiting/", lost)), "The answer was lost") {
		t.Error("a job that is gone is still waited for")
	}
}
