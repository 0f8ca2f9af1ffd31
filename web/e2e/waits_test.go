package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

var cutOff = args{"timeout": 2}

func TestHangsSayWhoWaitsForWhom(t *testing.T) {
	t.Parallel()
	c := buildBugs(t, "hangs.c")
	for name, check := range map[string]func(t *testing.T){
		"read-write lock": func(t *testing.T) {
			s, d := c.record(t, "rwlock", cutOff).diagnose(t)
			contains(t, d.Str("failure"), "deadlocked", "the read-write lock table, held by thread 2 since reads_table at "+s.at(t, "// keeps reading"))
			expect(t, d, "threads.0.held_by", 2, "threads.1.held_by", 1)
		},
		"lost wake-up": func(t *testing.T) {
			s, d := c.record(t, "wakeup", cutOff).diagnose(t)
			contains(t, d.Str("failure"), "ready, last signalled by thread 2 in signals at "+s.at(t, "// too early")+" before this wait began")
		},
		"pipe": func(t *testing.T) {
			s, d := c.record(t, "pipe", cutOff).diagnose(t)
			expect(t, d, "line", s.line(t, "// never sees"))
			contains(t, d.Str("failure"), "an empty pipe whose write end", "which is waiting for a child to end")
		},
		"Rust": func(t *testing.T) {
			s, d := buildBugs(t, "hangs.rs").record(t, "", cutOff).diagnose(t)
			contains(t, d.Str("failure"), "deadlocked", "the RwLock table", "the Mutex ledger", s.at(t, "// keeps reading"), s.at(t, "// keeps the ledger"))
			expect(t, d, "threads.0.held_by", 2, "threads.1.held_by", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t)
		})
	}
}

func TestGoroutinesOfAHungProgram(t *testing.T) {
	t.Parallel()
	program := buildBugs(t, "hangs.go", "-race=false")
	s, d := program.record(t, "rereads").diagnose(t)
	expect(t, d, "line", s.line(t, "// reads again"), "goroutines.0.held_by", d.Int("goroutines.1.goroutine_id"), "goroutines.1.held_by", 1,
		"goroutines.2.waits_on", "jobs", "goroutines.2.alike", 1199)
	contains(t, d.Str("failure"), "deadlocked", "the RWMutex table, held by goroutine 1 since main.rereads at "+s.at(t, "// reads first"))

	s, d = program.record(t, "", args{"timeout": 3}).diagnose(t)
	blocked := s.line(t, "// waits for the other's")
	first, second := d.Int("goroutines.0.goroutine_id"), d.Int("goroutines.1.goroutine_id")
	expect(t, d, "kind", "hang", "line", blocked, "goroutines.0.held_by", second, "goroutines.1.held_by", first, "goroutines.1.line", blocked,
		"goroutines.0.waits_on", "to.mu", "goroutines.2.waits_on", "done", "goroutines.3.line", s.line(t, "time.Tick"))
	contains(t, d.Str("failure"), "deadlocked", s.at(t, "// takes its own"))

	list := s.call("goroutines_list").List("goroutines")
	equal(t, len(list), 4)
	at := slices.IndexFunc(list, func(g webtest.Reply) bool { return g.Int("created_at.line") == s.line(t, "// starts the first") })
	expect(t, list[max(at, 0)], "state", "waiting", "wait_reason", "sync.Mutex.Lock", "created_by", 1, "stack.0.function", "main.transfer")
	ann := list[at].Int("goroutine_id")
	expect(t, s.call("goroutine_select", args{"goroutine_id": ann}), "frame.line", blocked)
	s.prints("from.name", `"ann"`)
	expect(t, s.call("backtrace"), "frames.0.function", "runtime.gopark", "frames.0.frame_num", 0, "frames.-1.function", "runtime.goexit")
	s.fails("cannot step", "reverse_next")
	s.fails("does not exist", "goroutine_select", args{"goroutine_id": 9999})
	s.call("threads_list")
	s.prints("from.name", `"ann"`)
	s.cites(s.call("value_origin", args{"expression": "from.name"}), `name: "ann"`)

	s.call("breakpoint_set", args{"location": s.at(t, "// takes its own"), "condition": fmt.Sprint("$goroutine == ", ann)})
	s.stoppedAt(s.call("reverse_continue"), "// takes its own")
	s.prints("from.name", `"ann"`, "$goroutine", fmt.Sprint(ann))
}

func TestHangsSayWhenALoopChangesNothing(t *testing.T) {
	t.Parallel()
	b := buildBugs(t, "loops.c")
	s, ring := b.record(t, "ring", cutOff).diagnose(t)
	contains(t, ring.Str("failure"), "The loop in find at "+s.at(t, "while (n)")+"-18", "nothing changing", "after 3 turns")
	contains(t, s.follow(ring.Get("next")).Text, "Lines 16 to 18 repeated", "cut off")
	s, poll := b.record(t, "poll", cutOff).diagnose(t)
	contains(t, poll.Str("loop"), "The loop in main at "+s.at(t, "usleep")+" repeats")
	_, counting := b.record(t, "count", cutOff).diagnose(t)
	equal(t, counting.Has("loop"), false)
}
