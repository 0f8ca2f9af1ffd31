package dashboard_test

import (
	"testing"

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
