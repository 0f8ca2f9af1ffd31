package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// prints checks pairs of an expression and its value.
func (s session) prints(pairs ...string) {
	s.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := s.print(pairs[i]); got != pairs[i+1] {
			s.t.Errorf("%s is %s, want %s", pairs[i], got, pairs[i+1])
		}
	}
}

// stopsWhen runs to the first line with the text at which the condition holds.
func (s session) stopsWhen(text, condition string) {
	s.t.Helper()
	s.call("breakpoint_set", args{"location": s.at(s.t, text), "condition": condition, "temporary": true})
	s.stoppedAt(s.call("continue"), text)
}

// opensDown checks that the expression of each child, down to a depth, names that child.
func (s session) opensDown(expression string, depth int) {
	s.t.Helper()
	children := s.call("value_open", args{"expression": expression, "count": 3}).List("children")
	if len(children) == 0 {
		s.t.Errorf("%s has no children", expression)
	}
	for _, child := range children {
		expect(s.t, s.call("value_open", args{"expression": child.Str("expression"), "count": 1}), "value", child.Str("value"))
		if child.Bool("opens") && depth > 0 {
			s.opensDown(child.Str("expression"), depth-1)
		}
	}
}

func TestCxxValuesAsTyped(t *testing.T) {
	t.Parallel()
	s := recorded(t, "values/containers.cc", "-static").open(t)
	s.fails("No symbol", "breakpoint_set", args{"location": s.at(t, "// stocking"), "condition": `count["nut"] == 3`})
	s.stopsWhen("// stocking", `counts["nut"] == 3 && name != "washer"`)
	s.prints("name", `"café \"x\""`)
	s.runTo("// failed")
	s.prints("depth", "20", "errno", "2")
	s.runTo("// ready")
	s.prints("depth", "5", "stock[1337]", "-1", "stock[-2] + stock[3]", "2", `counts["café \"x\""]`, "9", "falling[3]", "30",
		`shelves["top"][0].name == "gear"`, "true", `shelves["top"].front().flag + 1`, "6", "grid[{1, 2}]", "120 'x'",
		"queue[150]", "49", "queue.size()", "200", "chain[1]", "5", "primes.contains(4)", "false", "bits[1]", "true",
		"shared->name[1]", "111 'o'", "!none", "true", "*maybe", "9", "found->second", "3", "stock.count(-9) && stock[-9] > 0", "false")
	s.prints(`shelves.find("top")->second.size()`, "1", `counts.find("cog") == counts.end()`, "true", "std::get<1>(triple)", `"two"`,
		"pile.top()", "2", "hits == 3", "true", `words["a key of some length 77"]`, "77", `words["0"]`, "0")
	contains(t, s.print("*shape"), "side = 4")
	s.fails("cannot call a function (Item::Count)", "breakpoint_set", args{"location": "stocked", "condition": "Item::Count() > 1"})
	for expression, says := range map[string]string{
		"stock[5000]": "no entry for 5000", "queue[200]": "out of range", "counts[3]": "another type", "none->id": "null here",
		"stock.bucket_count()": "value_open", "$zmm0": "$ymm0 is its low half", "$zmm0.v16_int32": "AVX-512", "$nonsense": "not a register",
	} {
		s.fails(says, "print", args{"expression": expression})
	}
	s.cites(s.call("value_origin", args{"expression": "stock[1337]"}), "// spoiled")
	expect(t, s.call("value_history", args{"expression": "stock[1337]"}), "writes.-1.after", "-1", "writes.-1.line", s.line(t, "// spoiled"))

	for _, name := range []string{"shelves", "grid", "shared", "bits"} {
		s.opensDown(name, 3)
	}
	last := s.call("value_open", args{"expression": "million", "cursor": "999998"})
	expect(t, last, "total", 1000000, "children.1.expression", "million[999999]")
	equal(t, last.Has("cursor"), false)
	keys := map[string]bool{}
	for cursor, more := "", true; more; more = cursor != "" {
		page := s.call("value_open", args{"expression": "stock", "count": 200, "cursor": cursor})
		for _, child := range page.List("children") {
			keys[child.Str("expression")] = true
		}
		cursor = page.Str("cursor")
	}
	equal(t, len(keys), 2003)
}

// A program that never names errno is linked without the function that finds it.
func TestErrnoOfAStaticProgram(t *testing.T) {
	t.Parallel()
	s := recorded(t, "values/errno.c", "-static").open(t)
	s.runTo("// failed")
	s.prints("errno", "2")
}

func TestRustValuesAsTyped(t *testing.T) {
	t.Parallel()
	s := recorded(t, "values/collections.rs").open(t)
	s.stopsWhen("// pricing", `name == "nope" && menu.len() == 2 && menu["tea"].discount == Discount::Percent(10)`)
	s.prints("name", `"nope"`, `menu["tea"].cents`, "320")
	s.runTo("// ready")
	s.prints("all[2].unwrap()", "405", "all[1] == None", "true", "all[0] == Some(320)", "true", "slice[1].0", "405",
		`menu["jam"].note.unwrap()`, `"sweet"`, `menu.get("jam").unwrap().discount.cents`, "5", "squares[&150]", "22500",
		`seen.contains("a")`, "true", "ring", "VecDeque(size=3) = {1, 2, 3}", "shared.borrow()[0].0", "1",
		"locked.lock().unwrap().cents", "7", "failed.unwrap_err()", `"boom"`)
	s.prints("all", "Vec(size=3) = {Some(320), None, Some(405)}", "label", `"shared"`, "path", `"/a/b"`, "label[1..3]", `"ha"`,
		"locked", "Arc(strong=1, weak=0) = Mutex(collections::Item {cents: 7, discount: collections::Discount::Percent(1), note: None})",
		`menu["tea"].discount == Discount::Percent(10)`, "true", `menu["jam"].discount == Discount::Percent(10)`, "false", "sizes[&Size::Large]", "2",
		`menu.get("nope").is_none()`, "true", "squares.get(&3) == Some(&9)", "true", "squares.get(&999) == None", "true")
	contains(t, s.print("cause"), "ParseIntError", "InvalidDigit")
	s.fails("is None here", "print", args{"expression": "all[1].unwrap()"})
	s.opensDown("menu", 3)
	origin := s.call("value_origin", args{"expression": "all[2]"})
	contains(t, origin.Str("followed"), "u64")
	s.cites(origin, "// priced")
}

func TestGoValuesAsTyped(t *testing.T) {
	t.Parallel()
	s := recorded(t, "values/values.go").open(t)
	s.fails("No symbol", "breakpoint_set", args{"location": s.at(t, "// stocking"), "condition": "len(n) > 0"})
	const condition = `err != nil && len(m) == 1 && total == 12`
	hits := s.call("calls", args{"location": s.at(t, "// stocking"), "condition": condition, "print": []string{`m["nut"].Qty`}})
	expect(t, hits, "total", 1, "hits.0.args.name", `"bolt"`, "hits.0.goroutine_id", 1)
	expect(t, s.call("calls", args{"location": "stock", "caller": true}), "hits.0.function", "main.stock", "hits.0.caller.function", "main.main")
	s.stopsWhen("// stocking", "(err == fs.ErrClosed) != false")
	s.prints("name", `"bolt"`)

	s.runTo("// moved")
	s.cites(s.call("value_origin", args{"expression": "level"}), "// after the moves")
	var afters []string
	for _, write := range s.call("value_history", args{"expression": "level"}).List("writes") {
		equal(t, write.Int("goroutine_id") > 0, true)
		afters = append(afters, fmt.Sprint(write.Str("after"), "@", write.Int("line")))
	}
	want := fmt.Sprintf("13@%d 113@%d 1113@%d", s.line(t, "// before the move"), s.line(t, "// between"), s.line(t, "// after the moves"))
	equal(t, strings.Join(afters, " "), want)

	watched := s.call("watchpoint_set", args{"expression": "level"})
	for _, value := range []string{"1113", "113"} {
		expect(t, s.call("reverse_continue"), "watchpoint.after", value)
	}
	for _, value := range []string{"113", "1113"} {
		expect(t, s.call("continue"), "watchpoint.after", value)
	}
	s.call("breakpoint_delete", args{"breakpoint_id": watched.Int("watchpoint_id")})

	s.runTo("// ready")
	s.prints(`m["bolt"].Tags`, `[]string{"steel", "m4"}`, `m["bolt"].ID`, "1", "len(squares)", "3000", "squares[2999]", "8994001",
		"squares[-1] == 0", "true", "grid", `map[main.point]string{{x: 1, y: 2}: "x"}`, "empty", "nil", "none == nil", "true",
		"err.msg", `"loading: boom"`, "path.(*fs.PathError).Op", `"open"`, "things[1]", "int(7)", "things[3].(point).y", "4",
		"ch", "chan int{7, 8} (len 2, cap 3)", "escaped + total", "17")
	s.prints("(total == 13) == false", "true", "raw", `[]uint8("bytes")`, "string(raw)[1:3]", `"yt"`, "path.Err == fs.ErrExist", "true",
		"things[4].([]int)[0]", "1", `wide["w"]`, "{cells: {"+strings.Repeat("0, ", 19)+"9}}", "when", "time.Time(2023-11-14T22:13:20.5Z)", "pause", "1500000000 (1.5s)")
	contains(t, s.print("mover"), "<main.moves>")
	contains(t, s.print("err"), `&fmt.wrapError{msg: "loading: boom"`, `&errors.errorString{s: "boom"}`)
	contains(t, s.call("locals").Text, `"name":"escaped","value":"5","type":"int"`)
	s.fails("holds a *fs.PathError", "print", args{"expression": "path.(*Item)"})
	s.fails("cannot be called", "print", args{"expression": "err.Error()"})
	s.opensDown("things", 2)
}
