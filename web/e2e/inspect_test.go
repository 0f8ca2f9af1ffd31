package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/web/webtest"
)

func TestValuesFollowTheSelectedFrame(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	s.runTo("// bottom")
	s.runTo("// bottom")
	expect(t, s.call("args"), "args.0.name", "depth", "args.0.value", "2", "args.0.type", "int")
	expect(t, s.call("frame_select", args{"frame_num": 1}), "frame_num", 1, "function", "descend")
	expect(t, s.call("args"), "args.0.value", "3")
	expect(t, s.call("backtrace"), "frames.0.locals", nil, "frames.2.function", "main", "frames.2.func", "main", "frames.2.level", 2)
	expect(t, s.call("backtrace", args{"full": true}), "frames.0.locals.0.value", "2", "frames.2.locals.0.name", "total")
	equal(t, s.print("depth"), "3")
	equal(t, len(s.call("backtrace", args{"count": 0}).List("frames")), 0)
	s.fails("No frame at level 9", "frame_select", args{"frame_num": 9})
	equal(t, s.print("depth"), "3")
}

func TestValuesPrintReadablyAndBounded(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	stop := s.runTo("// containers-ready")
	expect(t, s.call("print", args{"expression": "name"}), "value", `"rrscope"`, "type", "std::string")
	for expression, want := range map[string]string{
		"point": "{x = 3, y = 4}", "numbers": "std::vector of length 3, capacity 3 = {1, 2, 3}", "ages": `std::map with 1 element = {["ada"] = 36}`,
		"numbers[1]": "2", "million[299]@2": "{299, 7}", "numbers.size()": "3", "bytes": `"café \377\033"`, "add(1, 2)": "3",
	} {
		equal(t, s.print(expression), want)
	}
	for _, huge := range []string{"million", "large"} {
		reply := s.call("print", args{"expression": huge})
		contains(t, reply.Text, "1000000", "cut short")
	}
	locals := s.call("locals")
	contains(t, locals.Text, `"value":"{x = 3, y = 4}"`, "std::vector of length 1000000")
	if len(locals.Text) > 4000 {
		t.Fatalf("locals took %d bytes", len(locals.Text))
	}
	s.fails("No symbol", "print", args{"expression": "nonsense"})
	s.fails("Cannot access memory", "print", args{"expression": "*(int*)8"})
	s.fails("cannot be changed", "print", args{"expression": "counter = 1"})
	s.fails("nests more than", "print", args{"expression": strings.Repeat("(", 500)})
	s.fails("longer than", "print", args{"expression": strings.Repeat("1+", 5000)})

	// Neither a call that reaches a breakpoint nor a look at siginfo may leave rr in its throwaway copy.
	s.call("breakpoint_set", args{"location": "add"})
	equal(t, s.print("add(2, 2)"), "4")
	s.print("$_siginfo.si_signo")
	expect(t, s.call("when"), "moment", stop.Str("moment"))
	expect(t, s.call("reverse_continue"), "location.function", "add")
}

func TestRustValuesPrintReadably(t *testing.T) {
	t.Parallel()
	s := recorded(t, "values.rs").open(t)
	s.runTo("// ready")
	equal(t, s.print("name"), `"rrscope"`)
	equal(t, s.print("numbers"), "Vec(size=3) = {1, 2, 3}")
	contains(t, s.print("maybe"), "Some(5)")
	contains(t, s.print("ages"), `["ada"] = 36`)
}

func TestADeepStackIsPaged(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	s.runTo("void at_bottom")
	first := s.call("backtrace", args{"count": 100000})
	shown := len(first.List("frames"))
	if shown < 50 || len(first.Text) > view.MaxReply {
		t.Fatalf("%d frames in %d bytes", shown, len(first.Text))
	}
	expect(t, s.call("backtrace", args{"cursor": first.Str("cursor")}), "frames.0.frame_num", shown)
	s.fails("not a cursor", "backtrace", args{"cursor": "next"})
}

func TestRegistersAndMemory(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	stop := s.runTo("// add-last")
	general := s.call("registers")
	expect(t, general, "registers.rip", stop.Str("location.address"), "registers.eax", "0x2a")
	equal(t, general.Has("registers.fs_base"), false)
	equal(t, s.call("registers", args{"gp_only": true}).Text, general.Text)
	equal(t, s.call("registers", args{"gp_only": false}).Has("registers.fs_base"), true)
	equal(t, s.call("registers", args{"all_registers": true}).Has("registers.st0"), true)

	var haystack uint64
	_, _ = fmt.Sscan(s.print("(long)&haystack"), &haystack)
	expect(t, s.call("examine_memory", args{"address": "&sum", "count": 1, "format": "d"}), "address", "&sum", "data.0.1", "42")
	expect(t, s.call("examine_memory", args{"address": "haystack", "count": 10, "unit_size": "b"}), "data.9.0", view.Hex(haystack+9), "data.9.1", "0x65")
	expect(t, s.call("examine_memory", args{"address": "haystack", "count": 1, "format": "s"}), "data.0.1", `"....needle....needle"`)
	expect(t, s.call("examine_memory", args{"address": "$pc", "count": 2, "format": "i"}), "data.0.0", stop.Str("location.address"))
	contains(t, s.call("examine_memory", args{"address": "large", "count": 4096}).Str("note"), "For the rest")
	s.fails("Cannot access memory", "examine_memory", args{"address": "0"})

	expect(t, s.call("find_in_memory", args{"start": "haystack", "end": "+64", "pattern": "'n','e','e'"}), "count", 2, "addresses.1", view.Hex(haystack+14))
	expect(t, s.call("find_in_memory", args{"start": "haystack", "end": "haystack+63", "pattern": "0x7a", "size": "b"}), "count", 0)
}

func TestThreadsKeepTheirNumbers(t *testing.T) {
	t.Parallel()
	s := recorded(t, "maze.c").open(t)
	s.call("handle_signal", args{"signal": "SIGUSR1", "print": false})
	s.call("breakpoint_set", args{"location": "lap", "condition": "number == 1"})
	var threads []webtest.Reply
	var stop webtest.Reply
	for len(threads) < 3 {
		stop = s.call("continue")
		expect(t, stop, "reason", "breakpoint-hit")
		threads = s.call("threads_list").List("threads")
	}
	for i, thread := range threads {
		expect(t, thread, "thread_id", i+1, "state", "stopped")
		equal(t, thread.Bool("selected"), i+1 == stop.Int("thread_id"))
	}
	expect(t, threads[stop.Int("thread_id")-1], "frame.func", "lap")
	expect(t, s.call("thread_select", args{"thread_id": 1}), "thread_id", 1)
	contains(t, s.call("backtrace").Text, `"function":"main"`)
	s.fails("does not exist", "thread_select", args{"thread_id": 9})
}

func TestSourceTools(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	contains(t, s.call("source_list").Str("error"), "no debug info")
	s.runTo("// add-first")
	line := s.line(t, "// add-first")
	expect(t, s.call("source_list"), "file", s.source, "current_line", line, "start_line", line-5, "lines.5.content", "  int sum = a + b;  // add-first")
	expect(t, s.call("source_list", args{"location": "tour.cc:2", "lines_after": 0}), "start_line", 1, "lines.1.content", "#include <unistd.h>")
	contains(t, s.call("source_list", args{"location": "factorial"}).Text, "int factorial(int n)")
	s.fails("not defined", "source_list", args{"location": "nonsense"})
	s.fails("only", "source_list", args{"location": "tour.cc:9999"})
	expect(t, s.call("source_path"), "fullpath", s.source, "line", line)
	contains(t, s.call("source_path", args{"filename": "stl_vector.h"}).Str("fullpath"), "/usr/include/c++/")
	expect(t, s.call("source_files"), "files.0", s.source)
	expect(t, s.call("source_files", args{"contains": "TOUR.cc"}), "files.-1", s.source)
	contains(t, s.call("info", args{"subcommand": "frame"}).Str("output"), "Stack level 0")
	s.fails("Undefined info command", "info", args{"subcommand": "nonsense"})
}

func TestSessionsAreListedAndClosed(t *testing.T) {
	t.Parallel()
	s := recorded(t, "tour.cc").open(t)
	contains(t, shared.Call(t, "session_list", nil).Text, s.id)
	expect(t, shared.Call(t, "when", args{"session_id": " " + strings.ToUpper(s.id) + "\n"}), "tick", 0)
	expect(t, s.call("session_close"), "success", true)
	s.fails("is closed", "print", args{"expression": "1"})
	equal(t, strings.Contains(shared.Call(t, "session_list", nil).Text, s.id), false)
	contains(t, shared.Call(t, "session_list", args{"include_closed": true}).Text, s.id)
	contains(t, shared.CallErr(t, "locals", args{"session_id": "nonsense"}), "Session not found: ")
}
