package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

func (s session) allCalls(request args) webtest.Reply {
	s.t.Helper()
	page := s.call("calls", request)
	expect(s.t, page, "complete", true)
	return page
}

func TestCallsListsEveryHit(t *testing.T) {
	t.Parallel()
	s := recorded(t, "ledger.cc").open(t)
	before := s.call("when").Str("moment")
	for _, first := range []int{0, 4990, 19990, 7} {
		request := args{"location": "post", "limit": 6, "cursor": fmt.Sprint(first)}
		for range 2 {
			page := s.allCalls(request)
			for _, hit := range page.List("hits") {
				expect(t, hit, "hit", first+1, "args.amount", fmt.Sprint(first%7+1))
				first++
			}
			expect(t, page, "total", 20001)
			equal(t, page.Has("cursor"), first < 20001)
			request["cursor"] = page.Str("cursor")
		}
	}
	newest := s.allCalls(args{"location": "post", "newest_first": true, "limit": 2})
	expect(t, newest, "hits.0.hit", 20001, "hits.1.hit", 20000)
	last := newest.Str("hits.0.moment")
	expect(t, s.call("when"), "moment", before)
	for condition, want := range map[string]int{"customer.account == 0": 1, "amount == 7 && customer.account != 0 && posted > 79900": 4} {
		page := s.allCalls(args{"location": "post", "condition": condition})
		expect(t, page, "total", want, "complete", true)
	}
	s.call("goto", args{"moment": last})
	equal(t, s.print("customer.name"), `"customer 20000"`)
}

func TestHitsThatAreOnlyCountedAreAllThere(t *testing.T) {
	t.Parallel()
	s := recorded(t, "crowd.c").open(t)
	expect(t, s.allCalls(args{"location": "visit"}), "total", 800_000)
	expect(t, s.allCalls(args{"location": "visit", "condition": "n % 4 == 1"}), "total", 200_000)
	expect(t, s.allCalls(args{"location": "visit", "cursor": "799999"}), "hits.0.hit", 800_000, "hits.0.args.n", "399999")
}

func TestALineIsFoundByItsPathWhenBuiltInAnotherFolder(t *testing.T) {
	t.Parallel()
	project, err := os.MkdirTemp(shared.Config.Workspace, "project")
	source := filepath.Join(project, "src", "sum.c")
	if err = errors.Join(err, os.Mkdir(project+"/src", 0o755), os.Mkdir(project+"/build", 0o755),
		os.WriteFile(source, []byte("int main(void) {\n  int sum = 2;\n  return sum - 2;\n}\n"), 0o644)); err != nil {
		t.Fatal(err)
	}
	trace := shared.Call(t, "record", args{"command": "gcc -g ../src/sum.c -o sum && ./sum", "cwd": project + "/build"}).Str("trace")
	for range 2 { // with the project there, and then gone
		s := recording{shared.Client, trace, source}.open(t)
		for _, path := range []string{source, "src/sum.c", "../src/sum.c", filepath.Base(project) + "/src/sum.c"} {
			expect(t, s.call("breakpoint_set", args{"location": path + ":3"}), "locations.0.line", 3)
			expect(t, s.allCalls(args{"location": path + ":3"}), "total", 1)
			expect(t, s.call("why", args{"location": path + ":3"}), "line", 3)
		}
		if err := os.RemoveAll(project); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCallsWithConditionsExpressionsAndReturnValues(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	expect(t, s.allCalls(args{"location": "factorial", "return_values": true}),
		"total", 4, "hits.0.args.n", "4", "hits.0.return_value", "24", "hits.2.return_value", "2")
	expect(t, s.allCalls(args{"location": "twice", "return_values": true}), "hits.1.args.n", "1.5", "hits.1.return_value", "3")
	for _, condition := range []string{"i % 4 == 1", "(double) i / 4 - i / 4 == 0.25"} { // rr can test the first, and only gdb the second
		expect(t, s.allCalls(args{"location": s.at(t, "// loop"), "condition": condition, "print": []string{"i", "-i", "i * 0.5", "bytes[0]", "nonsense"}}),
			"total", 3, "hits.2.print.i", "9", "hits.2.print.-i", "-9", "hits.1.print.bytes[0]", "99 'c'")
	}
	library := s.allCalls(args{"location": "fflush"})
	expect(t, library, "hits.0.function", "fflush")
	contains(t, library.Str("note"), "no debug info")
	contains(t, s.allCalls(args{"location": "add", "condition": "a < 0"}).Str("note"), "never reached")
	s.fails("No code", "calls", args{"location": "nonsense"})
	s.fails("No symbol", "calls", args{"location": "add", "condition": "nonsense"})
}

func TestCallsSeesEveryThread(t *testing.T) {
	t.Parallel()
	s := recorded(t, "maze.c").open(t)
	perThread := map[int]int{}
	for _, hit := range s.allCalls(args{"location": "leaf"}).List("hits") {
		perThread[hit.Int("thread_id")]++
	}
	equal(t, fmt.Sprint(perThread), "map[1:16 2:8 3:8]") // the first thread also runs the second program
}

func TestAnInterruptedSearchGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	s := recorded(t, "spin.c").open(t)
	request := args{"session_id": s.id, "location": "turn", "condition": "i * 0.5 < 3 || i % 300 == 0", "limit": 200} // only gdb can test it
	partial, err := s.client.Once(t.Context(), "calls", request, func(progress string) {
		if strings.Contains(progress, "found so far") && !strings.HasPrefix(progress, "0 ") {
			go s.client.Try(t.Context(), "interrupt", args{"session_id": s.id}) //nolint:errcheck // the reply shows it
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, partial, "complete", false)
	found := max(partial.Int("total"), 6)
	request["cursor"], request["limit"] = fmt.Sprint(found), 1
	expect(t, s.call("calls", request), "hits.0.hit", found+1, "hits.0.args.i", fmt.Sprint(300*(found-5)))
}

func TestOutputLinesLeadToTheirMoments(t *testing.T) {
	t.Parallel()
	maze := recorded(t, "maze.c")
	all := shared.Call(t, "output", args{"trace": maze.trace})
	expect(t, all, "total", 20, "complete", true, "lines.0.stream", "stdout")
	s := maze.open(t)
	for _, line := range shared.Call(t, "output", args{"trace": maze.trace, "pattern": `LAP\s3|lap 2`}).List("lines") {
		expect(t, line, "text", "lap 2")
		stop := s.call("goto", args{"moment": line.Str("moment")})
		expect(t, stop, "moment", line.Str("moment"), "pid", line.Int("pid"), "user_frame.function", "lap")
		s.call("frame_select", args{"frame_num": stop.Int("user_frame.frame_num")})
		equal(t, s.print("number"), "2")
	}
	contains(t, shared.CallErr(t, "output", args{"trace": maze.trace, "pattern": "("}), "not a regular expression")

	script := `printf 'one '; echo 'Two <b>' >&2; printf 'half\r\n\377\n'; seq 3000; printf end`
	trace := shared.Call(t, "record", args{"command": []string{"sh", "-c", script}}).Str("trace")
	first := shared.Call(t, "output", args{"trace": trace})
	expect(t, first, "lines.0.text", "Two <b>", "lines.0.stream", "stderr", "lines.1.text", "one half", "lines.2.text", `\xff`, "total", 3004)
	expect(t, shared.Call(t, "output", args{"trace": trace, "cursor": "3003"}), "lines.0.text", "end")
	expect(t, shared.Call(t, "output", args{"trace": trace, "pattern": "two"}), "total", 1)
}

func TestTheReportHoldsFailureNotesAndEvidence(t *testing.T) {
	t.Parallel()
	s, diagnosis := recorded(t, "ledger.cc").diagnose(t)
	origin := s.call("value_origin", args{"expression": "customer.account"})
	s.call("note", args{"text": "Closed too early.\r\n<script>alert(1)</script> ```", "moment": origin.Str("hops.0.moment")})
	s.call("checkpoint_create", args{"name": "the crash"})
	s.fails("empty", "note", args{"text": " "})
	s.fails("bytes long", "note", args{"text": strings.Repeat("x", 20000)})
	s.call("session_close")
	expect(t, s.call("note", args{"text": "Confirmed."}), "moment", diagnosis.Str("moment"))
	contains(t, s.call("report").Str("markdown"),
		"SIGSEGV", "> Closed too early.\n> \\<script\\>", "`customer.account = nullptr;`", origin.Str("hops.0.moment"), "the crash", "Confirmed.", "posting to 20000")
}
