package dashboard_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

func TestAPersonWithNoAgentAsksFromATrace(t *testing.T) {
	d := openDesk(t)
	program := testkit.Build(t, d.s.Config.Workspace, "testdata/ship.c")
	for name, country := range map[string]string{"right": "US", "wrong": "us"} {
		d.s.Call(t, "record", webtest.Args{"command": []string{program, country}, "name": name})
	}
	step := func(name string, work func(*testing.T)) {
		d.step(t, name, func(t *testing.T) { d.open(d.s.URL + "/traces/wrong"); work(t) })
	}

	step("a line of output leads to the branch that decided it", func(*testing.T) {
		d.press("#output .ask")
		d.see(".chain .origin", "o->shipping = 15;")
		d.see(".chain .apart li", "if (home)", "so o->discount = 10; did not run")
		d.inspect()
		d.press(d.point(".chain .apart li", "if (home)") + " .spot")
		d.marked("if (home)")
		d.see("#reasons", "The origin of 15 in the output")
	})

	step("a suspect comes before the chain", func(*testing.T) {
		d.press(".title .primary")
		d.press("#failure .spot")
		d.typeIn("[name=expression]", "orders"+kb.Enter)
		d.choose("#typed button", "Origin")
		d.see("#answer .suspects li", "orders")
	})

	step("a call has a tree that folds, a trace and counts", func(*testing.T) {
		id, call := d.watch("diagnose", "wrong")
		d.open(d.s.URL + "/sessions/" + id + "/moments/" + call("calls", webtest.Args{"location": "price"}).Str("hits.0.moment"))
		d.choose("#source button", "Calls under it")
		d.see(".call-tree li li li", "domestic(", "→ 0")
		d.inspect()
		d.click(".call-tree li li summary code")
		d.await(`!document.querySelector(".call-tree li li li").checkVisibility()`)
		d.press(".call-tree li li .spot")
		d.see("#stack .current", "discount")
		d.choose("#source button", "Trace this call")
		d.see("#answer .rows li", "home = 0")
		d.see("#answer .rows li", "if (home)", "went to line")
		d.choose("#source a", "Count runs")
		d.see("#source .line", "0×", "o->discount = 10;")
		d.see("#source .line", "1×", "if (home)")
		call("source_list", webtest.Args{"location": "price"})
		d.open(d.s.URL + "/sessions/" + id)
		d.click(".calls > li:last-child .action")
		d.see(".exchange .line", "1×", "o->shipping = 15;")
	})

	step("a comparison is two runs side by side, each with its own moments", func(*testing.T) {
		d.typeIn("#passing", "right")
		d.choose("#questions button", "Compare")
		d.see(".sides", "Failing run", "ship us", "Passing run", "ship US")
		d.see(".board td:first-child", "if (home)", "home = 0")
		d.see(".board td:last-child", "if (home)", "home = 1")
		d.inspect()
		d.press(d.point(".board td:last-child .event", "o->discount = 10;") + " .spot")
		d.marked("o->discount = 10;")
		d.see(".crumb", "ship US")
		d.see("#answer [aria-current]", "only in the passing run")
	})

	step("a race is two lanes", func(*testing.T) {
		d.choose("#questions button", "Find races")
		d.see(".board thead", "hread 1", "hread 2")
		d.see(".board tr:nth-child(1) td:first-child", "int seen = orders;")
		d.see(".board tr:nth-child(2) td:last-child", "orders += 5;", "lost")
		d.see(".board tr:nth-child(3) td:first-child", "orders = seen + 1;")
		d.inspect()
		d.press(".board .bad .spot")
		d.marked("orders += 5;")
		d.see("#reasons", "A data race", "lost")
		d.see("#answer [aria-current]", "orders += 5;")
	})
}
