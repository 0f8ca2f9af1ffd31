package rr_test

import (
	"debug/elf"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/app/traces"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recording is a program of testdata, built to run at fixed addresses.
type recording struct {
	engines  *rr.Engines
	trapping *rr.Engines
	target   rr.Target
	symbols  map[string]uint64
}

func record(t *testing.T, source string) recording {
	t.Helper()
	cfg := testkit.Config(t)
	a := must(app.Open(t.Context(), cfg))
	t.Cleanup(func() { _ = a.Close() })
	program := testkit.Build(t, cfg.Workspace, "testdata/"+source, "-pthread", "-no-pie")
	trace := must(a.Traces.Find(string(must(a.Traces.Record(t.Context(), traces.RecordRequest{Command: []string{program}})).Trace)))
	process := must(trace.Index()).Processes[0]
	trapping := cfg
	trapping.Timeline = "trap"
	r := recording{rr.NewEngines(cfg, a.Sandbox, a.Host), rr.NewEngines(trapping, a.Sandbox, a.Host), rr.TargetAt(trace, process, process.End), map[string]uint64{}}
	t.Cleanup(r.engines.Close)
	t.Cleanup(r.trapping.Close)
	for _, symbol := range must(must(elf.Open(program)).Symbols()) {
		r.symbols[symbol.Name] = symbol.Value
	}
	return r
}

func (r recording) open(t *testing.T) *rr.Cursor {
	t.Helper()
	return must(r.tryOpen(t))
}

func (r recording) tryOpen(t *testing.T) (*rr.Cursor, error) {
	t.Helper()
	c, err := must(r.engines.Open(r.target)).Wait(t.Context())
	if err == nil {
		t.Cleanup(c.Release)
	}
	return c, err
}

func (r recording) writesTo(name string) timeline.Query {
	return timeline.Query{Watch: timeline.Writes, Ranges: []timeline.Range{timeline.Bytes(r.symbols[name], 8)}}
}

func (r recording) marks() timeline.Query {
	return timeline.Query{Sites: []timeline.Site{{Address: r.symbols["mark"], Program: timeline.Program{}.Register(rsp.RDI), Values: 1}}}
}

func all(t *testing.T, search func(timeline.Query, timeline.Visitor) error, q timeline.Query) (records []*timeline.Record) {
	t.Helper()
	check(t, search(q, func(r *timeline.Record) error {
		records = append(records, r.Clone())
		return nil
	}))
	return records
}

func TestTimeline(t *testing.T) {
	r := record(t, "busy.c")
	for name, test := range map[string]func(*testing.T, recording){
		"hits and writes":        testHitsAndWrites,
		"short blocks":           testShortBlocks,
		"more than a batch":      testMoreThanABatch,
		"the clock by any route": testClockByAnyRoute,
		"cursors keep places":    testCursorsKeepTheirPlaces,
		"both back ends":         testBackEndsAgree,
		"a fill by traps":        testAFillByTrapsIsOneWrite,
		"decoding":               testDecodingAgreesWithText,
		"decoded inputs":         testDecodedInputs,
	} {
		t.Run(name, func(t *testing.T) { test(t, r) })
	}
}

// Each change of sites has softticks translate their blocks again.
func testShortBlocks(t *testing.T, r recording) {
	c := r.open(t)
	first, err := timeline.First(c, r.marks(), nil)
	check(t, err)
	for _, name := range []string{"hop_target", "hop_short", "hop_target", "hop_short"} {
		q := timeline.Query{Sites: []timeline.Site{{Address: r.symbols[name]}}, Until: first.At}
		if hits := all(t, c.Forward, q); len(hits) != 1 {
			t.Fatalf("%s has %d hits, want 1", name, len(hits))
		}
	}
}

func testHitsAndWrites(t *testing.T, r recording) {
	c := r.open(t)
	hits, writes := all(t, c.Forward, r.marks()), all(t, c.Forward, r.writesTo("counter"))
	writes = slices.DeleteFunc(writes, func(w *timeline.Record) bool { return w.Kind != timeline.Write || w.At.Before(hits[0].At) })
	if len(hits) != 2003 || len(writes) != len(hits) {
		t.Fatalf("%d hits and %d writes, want 2003 of each", len(hits), len(writes))
	}
	threads := map[int]int{}
	for i, hit := range hits {
		if threads[hit.At.Tid]++; hit.Values[0] != writes[i].After || hit.At.Tid != writes[i].At.Tid {
			t.Fatalf("hit %+v led to the write %+v", hit, writes[i])
		}
	}
	for i, thread := range r.target.Process.Threads {
		if want := []int{3, 1000, 1000}[i]; threads[thread.Tid] != want {
			t.Errorf("thread %d has %d hits, want %d", i+1, threads[thread.Tid], want)
		}
	}
	backwards := all(t, c.Backward, r.marks())
	if slices.Reverse(backwards); !slices.EqualFunc(hits, backwards, func(a, b *timeline.Record) bool { return a.At == b.At }) {
		t.Errorf("%d hits backwards differ from those forwards", len(backwards))
	}
	if last := must(timeline.Last(c, r.writesTo("piped"), nil)); last.Kind != timeline.Kernel && last.Kind != timeline.Write || last.After != 7 {
		t.Errorf("the read was logged as %+v", last)
	}
}

func testMoreThanABatch(t *testing.T, r recording) {
	c, q := r.open(t), r.writesTo("turns")
	q.From = must(timeline.First(c, r.marks(), nil)).At
	next := uint64(1)
	check(t, c.Forward(q, func(w *timeline.Record) error {
		if w.After != next {
			t.Fatalf("forwards, %d came for %d", w.After, next)
		}
		next++
		return nil
	}))
	check(t, c.Backward(q, func(w *timeline.Record) error {
		if next--; w.After != next {
			t.Fatalf("backwards, %d came for %d", w.After, next)
		}
		return nil
	}))
	if next != 1 {
		t.Errorf("the search backwards ended at %d", next)
	}
}

// The clock must not depend on how the replay came to a place, or a stored moment would lead elsewhere.
func testClockByAnyRoute(t *testing.T, r recording) {
	c, random := r.open(t), rand.New(rand.NewPCG(1, 2))
	var met []moment.Moment
	for range 25 {
		must(c.SeekEvent(r.target.Program().Event + random.Int64N(r.target.LastEvent()-r.target.Program().Event)))
		for _, direction := range []rr.Direction{rr.Backward, rr.Forward} {
			for range 1 + random.IntN(40) {
				must(c.Step(direction, nil))
			}
			met = append(met, must(c.Now()))
		}
	}
	random.Shuffle(len(met), func(i, j int) { met[i], met[j] = met[j], met[i] })
	for _, m := range met {
		if check(t, c.Seek(m)); must(c.Now()) != m {
			t.Errorf("came to %+v for %+v", must(c.Now()), m)
		}
	}
}

// A continue leaves the pass behind. A reverse step then takes it further, to where another thread runs.
func TestAReverseStepAheadOfThePassKeepsItsThread(t *testing.T) {
	r := record(t, "late.c")
	c := r.open(t)
	must(c.Run(rr.Forward, rsp.Traps{rsp.At(r.symbols["mark"]): ""}))
	from := must(c.Now())
	stop := must(c.Step(rr.Backward, nil))
	if now := must(c.Now()); stop.Tid != from.Tid || now.Tid != from.Tid || now.Ticks != from.Ticks || !now.Before(from) {
		t.Errorf("a step back from %#v stopped in thread %d, at %#v", from, stop.Tid, now)
	}
}

func testCursorsKeepTheirPlaces(t *testing.T, r recording) {
	first, second := r.open(t), r.open(t)
	hits := all(t, first.Forward, r.marks())
	check(t, first.Seek(hits[500].At))
	check(t, second.Seek(hits[1500].At))
	for range 3 {
		for c, want := range map[*rr.Cursor]byte{first: 499 % 256, second: 1499 % 256} {
			if got := must(c.Read(r.symbols["counter"], 1)); got[0] != want {
				t.Fatalf("a cursor read %d, want %d", got[0], want)
			}
		}
	}
}
