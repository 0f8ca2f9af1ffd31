package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	postings = 20000
	repeats  = 41
	// What rr-mcp 0.2.0 took on this workload.
	theirBacktrace = 1215 * time.Millisecond
	theirRootCause = 5900 * time.Millisecond
)

func BenchmarkEverydayCalls(b *testing.B) {
	s := start(b)
	trace := s.record(s.build(postings), args{})
	ours, theirs := samples{}, samples{}
	var g *bare
	for range 7 {
		if g != nil {
			g.process.Kill()
			s.call("session_close", nil)
		}
		ours.time("open", func() { s.call("session_create", args{"trace": trace}) })
		g = s.openBare(trace)
		theirs["open"] = append(theirs["open"], time.Since(s.started))
	}
	s.call("breakpoint_set", args{"location": "post"})
	s.call("continue", nil)
	for turn := 1; turn <= repeats; turn++ {
		ours.time("continue", func() { s.call("continue", nil) })
		ours.time("print", func() {
			if got := s.call("print", args{"expression": "amount"}).Str("value"); got != fmt.Sprint(turn%7+1) {
				b.Fatalf("amount is %s at hit %d", got, turn)
			}
		})
		ours.time("next", func() { s.call("next", nil) })
		ours.time("locals", func() { s.call("locals", nil) })
		ours.time("backtrace", func() { s.call("backtrace", args{"full": true}) })
	}
	g.do("-break-insert post")
	g.do("-exec-continue")
	for range repeats {
		theirs.time("continue", func() { g.do("-exec-continue") })
		theirs.time("print", func() { g.do("-data-evaluate-expression amount") })
		theirs.time("next", func() { g.do("-exec-next") })
		theirs.time("locals", func() { g.do("-stack-list-variables --all-values") })
		theirs.time("backtrace", func() { g.console("backtrace full") })
	}
	for _, row := range []struct {
		name  string
		extra time.Duration
	}{{"print", 3}, {"locals", 3}, {"next", 8}, {"continue", 8}} {
		report(row.name, ours.median(row.name), theirs.median(row.name), theirs.median(row.name)+row.extra*time.Millisecond)
	}
	report("backtrace with locals", ours.median("backtrace"), theirs.median("backtrace"), theirBacktrace/40)
	report("open a session", ours.median("open"), theirs.median("open"), theirs.median("open")*13/10)
}

func BenchmarkGoto(b *testing.B) {
	s := start(b)
	trace := s.record(s.build(postings), args{})
	s.call("session_create", args{"trace": trace})
	g := s.openBare(trace)
	var moments []string
	for _, location := range []string{"close_account", "post"} {
		s.call("breakpoint_set", args{"location": location, "temporary": true})
		moments = append(moments, s.call("continue", nil).Str("moment"))
		g.do("-break-insert -t " + location)
		g.do("-exec-continue")
		g.console("checkpoint")
	}
	times := samples{}
	for i := range repeats {
		times.time("ours", func() { s.call("goto", args{"moment": moments[i%2]}) })
	}
	for i := range repeats {
		times.time("theirs", func() { g.console(fmt.Sprint("restart ", i%2+1)) })
	}
	report("goto a moment visited before", times.median("ours"), times.median("theirs"), times.median("theirs"))
}

// rootCause goes from a trace to its faulty line.
func (s *service) rootCause(trace string) {
	next := s.call("diagnose", args{"trace": trace}).Get("next")
	origin := s.call(next.Str("tool"), args{"expression": next.Str("arguments.expression")})
	if origin.Str("hops.0.function") != "close_account" {
		s.b.Fatal(origin)
	}
}

func BenchmarkRootCause(b *testing.B) {
	s := start(b)
	program, times := s.build(postings), samples{}
	for range 5 {
		trace := s.record(program, args{}) // a new trace has no stored answers
		times.time("first", func() { s.rootCause(trace) })
		times.time("again", func() { s.call("value_origin", args{"expression": "customer.account"}) })
		s.call("session_close", nil)
	}
	report("trace to faulty line, in 2 calls", times.median("first"), 0, theirRootCause/2)
	report("a repeated query", times.median("again"), 0, 20*time.Millisecond)
}

// allCalls asks for the last hit of post.
func (s *service) allCalls(postings int) {
	page := s.call("calls", args{"location": "post", "cursor": fmt.Sprint(postings)})
	if page.Int("hits.0.hit") != postings+1 {
		s.b.Fatal(page)
	}
}

const pythonBreakpoint = `python
class Count(gdb.Breakpoint):
    hits = []
    def stop(self):
        self.hits.append((int(gdb.parse_and_eval("amount")), gdb.execute("when-ticks", to_string=True)))
        return False
Count("post")
end`

func BenchmarkCalls(b *testing.B) {
	s := start(b)
	program := s.build(postings)
	trace := s.record(program, args{})
	s.call("session_create", args{"trace": trace})
	toFirstHit := timed(func() {
		s.call("breakpoint_set", args{"location": "post"})
		s.call("continue", nil)
	})
	var firstPage time.Duration
	ours := timed(func() {
		firstPage = timed(func() { s.call("calls", args{"location": "post"}) })
		s.allCalls(postings)
	})
	pages := samples{}
	for i := range repeats {
		pages.time("page", func() { s.call("calls", args{"location": "post", "cursor": fmt.Sprint(400 * i)}) })
	}
	g := s.openBare(trace)
	g.console(fmt.Sprintf("python gdb.execute(%q)", pythonBreakpoint))
	g.do("-exec-continue")
	theirs := time.Since(s.started)
	if count := strings.TrimSpace(g.console("python print(len(Count.hits))")); count != fmt.Sprint(postings+1) {
		b.Fatalf("the Python breakpoint saw %s hits", count)
	}
	report("calls, all 20,001 hits", ours, theirs, theirs*10/25)
	fmt.Printf("%-38s rrscope %9.0f /s   bare %9.0f /s\n", "  as hits", (postings+1)/ours.Seconds(), (postings+1)/theirs.Seconds())
	report("calls, first page", firstPage, 0, toFirstHit+time.Second)
	report("calls, a later page", pages.median("page"), 0, 300*time.Millisecond)
}

func BenchmarkCallsThatNeedGDB(b *testing.B) {
	const hits = postings + 1
	s := start(b)
	s.call("session_create", args{"trace": s.record(s.build(postings), args{})})
	took := timed(func() {
		s.call("calls", args{"location": "post", "condition": `customer.name == "nobody"`})
	})
	fmt.Printf("%-38s rrscope %9.0f /s\n", "calls, comparing a std::string", hits/took.Seconds())
}

func BenchmarkReverseNextOverLazyBinding(b *testing.B) {
	s := start(b)
	trace := s.record(s.build(postings), args{"LD_BIND_NOW": ""})
	const afterDelete = "ledger.cc:25"
	s.call("session_create", args{"trace": trace})
	s.call("breakpoint_set", args{"location": afterDelete, "temporary": true})
	s.call("continue", nil)
	ours := timed(func() {
		if stop := s.call("reverse_next", nil); stop.Int("location.line") != 24 {
			b.Fatal(stop)
		}
	})
	g := s.openBare(trace)
	g.do("-break-insert -t " + afterDelete)
	g.do("-exec-continue")
	theirs := timed(func() { g.do("-exec-next --reverse") })
	report("reverse_next over a lazily bound call", ours, theirs, theirs/10)
}

func BenchmarkMemory(b *testing.B) {
	s := start(b)
	trace := s.record(s.build(postings), args{})
	for range 100 {
		s.call("session_create", args{"trace": trace})
		s.call("backtrace", nil)
	}
	peak := s.peakMegabytes()
	fmt.Printf("%-38s rrscope %9d MB%s   target %9d MB  %s\n", "peak memory with 100 sessions", peak, strings.Repeat(" ", 35), 100, verdict(peak < 100))
}

func BenchmarkTenTimesTheWorkload(b *testing.B) {
	names := []string{"record", "diagnose and value_origin", "allocation", "value_history", "calls"}
	times, peaks := samples{}, []int{}
	for _, size := range []int{postings, 10 * postings} {
		s := start(b)
		program, trace := s.build(size), ""
		times.time("record", func() { trace = s.record(program, args{}) })
		times.time("diagnose and value_origin", func() { s.rootCause(trace) })
		times.time("allocation", func() { s.call("allocation", args{"expression": "&customer"}) })
		times.time("value_history", func() { s.call("value_history", args{"expression": "posted", "cursor": fmt.Sprint(size - 1)}) })
		times.time("calls", func() { s.allCalls(size) })
		peaks = append(peaks, s.peakMegabytes())
		s.Kill()
	}
	for _, name := range names {
		small, large := times[name][0], times[name][1]
		fmt.Printf("%-38s 1x %9.0f ms   10x %9.0f ms   ratio %5.1f\n", name, ms(small), ms(large), float64(large)/float64(small))
	}
	fmt.Printf("%-38s 1x %9d MB   10x %9d MB\n", "peak memory", peaks[0], peaks[1])
}
