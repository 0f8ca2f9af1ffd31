package dashboard

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/jobs"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
	"github.com/rrscope/rrscope/web/tools"
)

func TestEveryToolHasAPhraseAboutItsOwnArgument(t *testing.T) {
	for _, tool := range tools.Catalogue(&app.App{}, jobs.New()) {
		if p, ok := phrases[tool.Name]; !ok || (p.argument != "" && tool.Input.Properties[p.argument] == nil) {
			t.Errorf("%s has the phrase %+v", tool.Name, p)
		}
	}
}

func TestCallsReadAsSentences(t *testing.T) {
	for _, c := range []struct {
		tool                   string
		outcome                store.Outcome
		arguments, reply, want string
	}{
		{"record", store.OK, `{"command":["./a","-v"]}`, `{"summary":"It crashed."}`, "Recorded|./a -v|It crashed."},
		{"diagnose", store.OK, `{}`, `{"failure":"It hung."}`, "Diagnosed the latest trace||It hung."},
		{"print", store.OK, `{"expression":"s"}`, "{\"value\":\"`a`\"}", "Printed|s|= `a`"},
		{"next", store.OK, `{"count":3}`, `{"reason":"end-stepping-range","source":"i++;"}`, "Stepped forwards|×3|to i++;"},
		{"next", store.OK, `{}`, `{"reason":"breakpoint-hit","description":"Hit breakpoint 1."}`, "Stepped forwards||Hit breakpoint 1."},
		{"continue", store.OK, `{}`, `{"watchpoint":{"expression":"n","before":"1","after":"2"}}`, "Ran forwards||n changes from 1 to 2."},
		{"calls", store.OK, `{"location":"f"}`, `{"total":2000,"complete":false}`, "Listed the hits of|f|2,000 hits so far."},
		{"calls", store.Running, `{"location":"f"}`, `{"progress":"10 hits."}`, "Listed the hits of|f|Still running when it answered. 10 hits."},
		{"run_cmd", store.Failed, `{"cmd":"x"}`, `{"succ":false,"err_msg":"No session."}`, "Ran in gdb|x|No session."},
		{"locals", store.OK, `[1]`, `{"locals":7}`, "Read the locals||None."},
		{"dance", store.Failed, `{}`, `Unknown tool.`, "Called|dance|Unknown tool."},
	} {
		read := readCall(store.AuditRow{Tool: c.tool, Outcome: c.outcome, Arguments: c.arguments, Reply: c.reply})
		got := read.Verb + "|" + read.Subject + "|"
		for _, part := range read.Result {
			got += part.Text
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestOnlyPairedBackticksAreCode(t *testing.T) {
	for text, want := range map[string]string{
		"a `b` c": "a [b] c", "```c\nint `n`;\n```": "[int `n`;\n]", "Assertion `n' failed.": "Assertion `n' failed.",
	} {
		got := ""
		for _, part := range prose(text) {
			if part.Class == "code" {
				part.Text = "[" + part.Text + "]"
			}
			got += part.Text
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestMomentsOfOneTickFollowTheDirectionOfTravel(t *testing.T) {
	at := func(pc uint64) spot { return spot{Moment: moment.Moment{Tid: 9, Event: 5, Ticks: 7, PC: pc}.String()} }
	marks, _ := marksOf(investigation{Session: &session.Session{}, Failure: at(1), Calls: []call{
		{AuditRow: store.AuditRow{Tool: "diagnose"}, Spot: at(1)},
		{Exhibit: exhibit{Chain: true, Reverse: true, Links: []*link{{spot: at(2)}, {spot: at(4)}}}},
		{AuditRow: store.AuditRow{Tool: "goto"}, Spot: at(4)},
		{AuditRow: store.AuditRow{Tool: "reverse_finish"}, Spot: at(5)},
	}}, "")
	var order []uint64
	for _, m := range marks {
		order = append(order, m.at.PC)
	}
	if !slices.Equal(order, []uint64{5, 4, 2, 1}) {
		t.Errorf("the order is %v", order)
	}
}

func TestMomentsOfOneTickFollowTheListThatNamedThem(t *testing.T) {
	hit := func(digest uint32) spot {
		return spot{Moment: moment.Moment{Tid: 9, Event: 5, Ticks: 7, PC: 1, Digest: digest}.String()}
	}
	marks, _ := marksOf(investigation{Session: &session.Session{}, Calls: []call{
		{Exhibit: exhibit{InOrder: true, Links: []*link{{spot: hit(50)}, {spot: hit(1)}}}}, {Spot: hit(1)}, {Spot: hit(50)},
	}}, "")
	if len(marks) != 2 || marks[0].Moment != hit(50).Moment {
		t.Errorf("the order is %+v", marks)
	}
}

func TestAMomentFromAListTakesItsPlaceByItsClock(t *testing.T) {
	whole := func(event int64, clock uint64) spot {
		return spot{Moment: moment.Moment{Tid: 9, Event: event, Ticks: 7, PC: 1, Digest: 1, Clock: clock}.String()}
	}
	bare := func(clock uint64) *link {
		return &link{spot: spot{Moment: moment.Moment{Tid: 9, PC: 1, Clock: clock}.String()}}
	}
	marks, _ := marksOf(investigation{Session: &session.Session{}, Failure: whole(8, 50), Calls: []call{
		{Spot: whole(5, 20)}, {Exhibit: exhibit{Chain: true, Links: []*link{bare(60), bare(30), bare(20), bare(10)}}},
	}}, "")
	var order []uint64
	for _, m := range marks {
		order = append(order, m.at.Clock)
	}
	if !slices.Equal(order, []uint64{10, 20, 30, 50, 60}) {
		t.Errorf("the order is %v", order)
	}
}

func TestWithoutADiagnosisTheFailureIsTheSignalsLastArrival(t *testing.T) {
	var rows []store.AuditRow
	for _, stop := range []struct{ signal, event string }{{"SIGSEGV", "20"}, {"SIGALRM", "30"}, {"SIGSEGV", "10"}} {
		rows = append(rows, store.AuditRow{Tool: "continue", Outcome: store.OK, Reply: `{"reason":"signal-received",` +
			`"signal":{"name":"` + stop.signal + `"},"location":{"event":` + stop.event + `},"moment":"at` + stop.event + `"}`})
	}
	if found := fatalStop(store.Session{Failure: "Process 9 was killed by SIGSEGV."}, rows); found.Moment != "at20" {
		t.Errorf("found %+v", found)
	}
}

func TestAHangIsMarkedOnTheThreadAtFault(t *testing.T) {
	i := investigation{Session: &session.Session{}, Failure: spot{Moment: moment.Moment{Tid: 9, Event: 5}.String()}}
	i.outline.Processes = []session.OutlineProcess{{Pid: 9, Threads: []session.OutlineThread{{Tid: 9, End: 8}, {Tid: 10, End: 8}}}}
	i.Diagnosis.Pid, i.Diagnosis.ThreadID = 9, 2
	if drawn := drawTimeline(i, ""); drawn.Marks[0].Y != drawn.Lanes[1].Y {
		t.Errorf("%+v is not on %+v", drawn.Marks[0], drawn.Lanes[1])
	}
}

func TestHighlightingKeepsTheText(t *testing.T) {
	source := []string{"/* two", "", "\tlines */ auto s = R\"(<b>", ")\"; // é", "#if 0", "\"open"}
	var listing []view.SourceLine
	for i, text := range source {
		listing = append(listing, view.SourceLine{Number: i + 1, Content: text})
	}
	for _, file := range []view.Text{"a.c", "a.cc", "a.rs", "a.go", "a.S", "a.zig", "a.d", "a.f90", "vector"} {
		var got []string
		for _, line := range highlight(view.Place{File: file, Line: 1}, listing, 10) {
			got = append(got, "")
			for _, part := range line.Spans {
				got[len(got)-1] += part.Text
			}
		}
		if !slices.Equal(got, source) {
			t.Errorf("%s: %q", file, got)
		}
	}
}

func TestTheTimelineKeepsMarksApartInOrderAndOnTheirLanes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		outline := session.Outline{LastEvent: 1_000_000, Processes: []session.OutlineProcess{{}}}
		for tid := range random.IntN(16) {
			outline.Processes[0].Threads = append(outline.Processes[0].Threads, session.OutlineThread{Tid: tid + 1, Start: int64(tid), End: 900_000})
		}
		i := investigation{Session: &session.Session{}, outline: outline}
		for n := range 1 + random.IntN(60) {
			// A few events near the end hold every moment, and some threads are not in the outline.
			tid := 1 + random.IntN(20)
			at := moment.Moment{Tid: tid, Event: int64(800_000 + tid), Ticks: random.Int64N(5)}
			i.Calls = append(i.Calls, call{Number: int64(n + 1), Spot: spot{Moment: at.String()}})
		}
		drawn := drawTimeline(i, "")
		for n, m := range drawn.Marks {
			home := drawn.Lanes[slices.IndexFunc(drawn.Lanes, func(l *lane) bool { return l.Y == m.Y })]
			if home.thread.Tid != m.at.Tid || !slices.IsSorted([]float64{0, home.From, m.X, home.To, 100}) {
				t.Fatalf("%+v is on %+v", m, home)
			}
			if n > 0 && (m.at.Before(drawn.Marks[n-1].at) || m.X-drawn.Marks[n-1].X < 1.5) {
				t.Fatalf("%+v follows %+v", m, drawn.Marks[n-1])
			}
		}
		if latest := i.Calls[len(i.Calls)-1].Spot.Moment; !slices.ContainsFunc(drawn.Marks, func(m *mark) bool { return m.Moment == latest }) {
			t.Fatal("the latest stop is not marked")
		}
	}
}
