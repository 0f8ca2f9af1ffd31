package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

func buildRaces(t *testing.T, name string, flags ...string) bugs {
	t.Helper()
	dir, err := os.MkdirTemp(shared.Config.Workspace, "build")
	if err != nil {
		t.Fatal(err)
	}
	return bugs{testkit.Build(t, dir, filepath.Join("testdata", "races", name), flags...), filepath.Join(dir, name)}
}

// races returns the first page of the answer, and the races of every page.
func (r recording) races(t *testing.T) (session, webtest.Reply, []webtest.Reply) {
	t.Helper()
	first := r.client.Call(t, "races", args{"trace": r.trace})
	if !first.Has("session_id") {
		t.Fatalf("no race in %s", first)
	}
	s, all := r.adopt(t, first), first.List("races")
	for page := first; page.Has("cursor"); all = append(all, page.List("races")...) {
		page = s.call("races", args{"cursor": page.Str("cursor")})
	}
	expect(t, first, "total", len(all), "complete", true)
	return s, first, all
}

// pairs names each race by its variable and a field of its two accesses, in no order.
func pairs(races []webtest.Reply, field string) string {
	var names []string
	for _, race := range races {
		ends := []string{race.Get("first." + field).Text, race.Get("second." + field).Text}
		slices.Sort(ends)
		names = append(names, race.Str("variable")+" "+strings.ReplaceAll(strings.Join(ends, " "), `"`, ""))
	}
	slices.Sort(names)
	return strings.Join(names, "\n")
}

func TestRacesKnowsEachWayOfOrdering(t *testing.T) {
	t.Parallel()
	var want []string
	for name := range strings.FieldsSeq("atomic barrier builtin condition futex heap mtx mutex once pipe readers rwlock semaphore spinlock") {
		want = append(want, fmt.Sprintf("late gives_%s takes_%[1]s", name))
	}
	_, _, races := buildRaces(t, "handoffs.c", "-O2", "-fno-ipa-icf").record(t, "").races(t)
	equal(t, pairs(races, "function"), strings.Join(want, "\n"))
}

func TestRacesInCxx(t *testing.T) {
	t.Parallel()
	s, _, races := buildRaces(t, "library.cc").record(t, "").races(t)
	equal(t, pairs(races, "line"), fmt.Sprintf("*counter %d %d\njournal.entries %d %d\njournal.title %d %d",
		s.line(t, "++*counter"), s.line(t, "delete counter"), s.line(t, "entries.push_back"), s.line(t, "entries.size"), s.line(t, "title = "), s.line(t, "title.size")))
}

func TestRacesInRust(t *testing.T) {
	t.Parallel()
	s, _, races := buildRaces(t, "library.rs").record(t, "").races(t)
	equal(t, pairs(races, "line"), fmt.Sprintf("library::LATE %d %d", s.line(t, "LATE += 2"), s.line(t, "LATE += 1")))
	equal(t, pairs(races, "locks"), "library::LATE [own] []")
}

func TestLostUpdatesInGo(t *testing.T) {
	t.Parallel()
	s, d := buildRaces(t, "counts.go", "-race=false").record(t, "").diagnose(t)
	reply := s.follow(d.Get("next"))
	expect(t, reply, "total", 1)
	race, late := reply.Get("races.0"), s.line(t, "// too late")
	expect(t, race, "variable", "careless", "lost", true, "failure_depends", true, "stale_read.line", s.line(t, "// too early"), "first.line", late, "second.line", late,
		"stale_read.goroutine_id", race.Int("second.goroutine_id"))
	equal(t, race.Int("first.goroutine_id") == race.Int("second.goroutine_id"), false)
	contains(t, reply.Str("not_checked.0"), "go test -race")
}

func TestCatchingAndNamingARace(t *testing.T) {
	t.Parallel()
	program := buildRaces(t, "counts.c")
	t.Run("aimed", func(t *testing.T) {
		t.Parallel()
		calm := shared.Call(t, "record", args{"command": []string{program.program, "narrow"}, "until_failure": 1})
		contains(t, calm.Str("next"), "races", calm.Str("passing_trace"))
		s, reply, races := recording{shared.Client, calm.Str("passing_trace"), program.source}.races(t)
		locked, unlocked := s.line(t, "// with the lock"), s.line(t, "// with no lock")
		equal(t, pairs(races, "line"), fmt.Sprintf("st.requests %d %d", locked, unlocked))
		equal(t, pairs(races, "locks"), "st.requests [st.mu] []")
		expect(t, reply, "races.0.lost", false, "races.0.failure_depends", false, "next.tool", "record", "next.arguments.until_failure", 10)

		struck := s.follow(reply.Get("next"))
		expect(t, struck, "failed", true)
		s, reply, _ = recording{shared.Client, struck.Str("trace"), program.source}.races(t)
		expect(t, reply, "total", 1, "races.0.lost", true, "races.0.variable", "st.requests")
		s.call("goto", args{"moment": reply.Str("races.0.second.moment")})
		before := s.print("st.requests")
		s.call("stepi")
		equal(t, before+" "+s.print("st.requests"), reply.Str("races.0.first.value")+" "+reply.Str("races.0.second.value"))
		contains(t, s.call("report").Str("markdown"), "### Data races", "was lost", s.at(t, "// with no lock"))
	})
	t.Run("stale", func(t *testing.T) {
		t.Parallel()
		s, d := program.record(t, "stale").diagnose(t)
		expect(t, d, "next.tool", "races", "alternatives.0.arguments.expression", "total")
		reply := s.follow(d.Get("next"))
		expect(t, reply, "total", 4, "session_id", s.id, "next.tool", "goto",
			"races.0.stale_read.line", s.line(t, "// too early"), "races.0.second.line", s.line(t, "// too late"), "races.0.second.locks.0", "st.mu",
			"races.0.failure_depends", true, "races.1.variable", "counter", "races.1.failure_depends", true,
			"races.2.variable", "last_id", "races.2.lost", true, "races.2.failure_depends", false)
	})
	t.Run("no race", func(t *testing.T) {
		t.Parallel()
		s, d := program.record(t, "locked").diagnose(t)
		reply := s.follow(d.Get("next"))
		expect(t, reply, "total", 0, "next.tool", "value_origin")
		s.cites(s.follow(reply.Get("next")), "// with the lock")
	})
	t.Run("chaos", func(t *testing.T) {
		t.Parallel()
		_, reply, _ := program.record(t, "tight", args{"chaos": true, "until_failure": 1000}).races(t) // about one run in 25 fails
		expect(t, reply, "total", 1, "races.0.variable", "counter", "races.0.lost", true, "races.0.failure_depends", true)
	})
	t.Run("one thread", func(t *testing.T) {
		t.Parallel()
		trace := program.record(t, "").trace
		expect(t, shared.Call(t, "races", args{"trace": trace}), "total", 0, "summary", "The process has only one thread, so it has no data race.")
		contains(t, shared.CallErr(t, "races", args{"trace": trace, "pid": 99999}), "no process 99999")
	})
}
