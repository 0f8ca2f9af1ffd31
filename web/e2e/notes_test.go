package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

func TestNotesAndCheckpointsKeepTheSelectedThreadAndFrame(t *testing.T) {
	t.Parallel()
	s := recorded(t, "maze.c").open(t)
	s.call("breakpoint_set", args{"location": "laps"})
	stop := s.call("continue")
	for stop.Int("thread_id") == 1 {
		stop = s.call("continue")
	}
	s.call("thread_select", args{"thread_id": 1})
	frames := s.call("backtrace").List("frames")
	main := frames[slices.IndexFunc(frames, func(f webtest.Reply) bool { return f.Str("function") == "main" })]
	s.call("frame_select", args{"frame_num": main.Int("frame_num")})

	focus := []any{"focus.thread_id", 1, "focus.function", "main", "focus.line", main.Int("line")}
	expect(t, s.call("note", args{"text": "The creator."}), focus...)
	expect(t, s.call("checkpoint_create", args{"name": "creator"}), focus...)
	link := fmt.Sprintf("[`main at maze.c:%d`](%s/sessions/%s/moments/%s?thread=1&frame=%d)",
		main.Int("line"), shared.URL, s.id, stop.Str("moment"), main.Int("frame_num"))
	equal(t, strings.Count(s.call("report").Str("markdown"), link), 2)
}

func TestNotesAreEditedRemovedAndNotRepeated(t *testing.T) {
	t.Parallel()
	s, diagnosis := recorded(t, "ledger.cc").diagnose(t)
	first := s.call("note", args{"text": "A guess."}).Int("note_id")
	expect(t, s.call("note", args{"text": "A guess."}), "note_id", first)
	second := s.call("note", args{"text": "About the run.", "general": true})
	expect(t, second, "moment", "")
	expect(t, s.call("note", args{"text": "A fact.", "note_id": first}), "note_id", first, "moment", diagnosis.Str("moment"))
	for range 2 {
		s.call("note_delete", args{"note_id": second.Int("note_id")})
	}
	s.fails("has no note", "note", args{"text": "Back again.", "note_id": second.Int("note_id")})
	other, _ := s.diagnose(t)
	other.fails("has no note", "note_delete", args{"note_id": first})
	report := s.call("report").Str("markdown")
	contains(t, report, "> A fact.", "edited by")
	equal(t, strings.Contains(report, "A guess") || strings.Contains(report, "About the run"), false)
}

func TestTheReportKeepsCodeAndTheRowsThatMatter(t *testing.T) {
	t.Parallel()
	s := recorded(t, "maze.c").open(t)
	request := args{"location": s.at(t, "static void leaf"), "limit": 12}
	first := s.call("calls", request)
	later := s.call("calls", request, args{"cursor": first.Str("cursor")})
	s.call("note", args{"text": "`i <b> 1` is <i>odd</i>:\n```c\n  if (*p < 2)\n```\nSo ``a`b`` and `@all.\n~~~\n<open>", "moment": later.Str("hits.2.moment")})
	report := ""
	for page := s.call("report"); ; page = s.call("report", args{"cursor": page.Str("cursor")}) {
		if report += page.Str("markdown"); !page.Has("cursor") {
			break
		}
	}
	contains(t, report, "> `i <b> 1` is \\<i\\>odd\\</i\\>:\n> ```c\n>   if (*p < 2)\n> ```\n> So `` a`b `` and \\`\\@all.\n> ```\n> <open>\n> ```\n",
		fmt.Sprintf(", at [`leaf at %s`](%s/sessions/%s/moments/%s)", request["location"], shared.URL, s.id, later.Str("hits.2.moment")),
		first.Str("hits.11.moment"), "Number 15: [`leaf at")
}
