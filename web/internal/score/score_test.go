package score

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/web/webtest"
)

var (
	seed    = flag.Uint64("seed", 1, "chooses the faults: below 1000 for tuning, and from 1000 for a fresh score")
	count   = flag.Int("faults", 20, "how many to plant in each subject")
	first   = flag.String("first", "", "the first calls to try, with commas: diagnose, output_origin or compare; by default the last two")
	suite   = flag.Bool("suite", false, "record as the passing run all the queries or tests that pass, and not just the nearest")
	only    = flag.String("only", "", "follow only the faults whose description has this `text`")
	replies = flag.String("replies", "", "a `folder` for each fault's calls and replies")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cache returns the folder of the built faults, which is also the service's workspace.
func cache(b *testing.B) string {
	user, err := os.UserCacheDir()
	must(b, err)
	dir := filepath.Join(cmp.Or(os.Getenv("RRSCOPE_CACHE"), filepath.Join(user, "rrscope")), "score")
	must(b, os.MkdirAll(dir, 0o755))
	return dir
}

func BenchmarkScore(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkScore(b, SQLite) })
	b.Run("go", func(b *testing.B) { benchmarkScore(b, GoLibrary) })
}

func benchmarkScore(b *testing.B, open func(context.Context, string) (Subject, error)) {
	subject, err := open(b.Context(), cache(b))
	must(b, err)
	faults, err := Plant(b.Context(), subject, *seed, *count)
	must(b, err)
	faults = slices.DeleteFunc(faults, func(f Fault) bool { return !strings.Contains(f.String(), *only) })
	service := webtest.Start(b, func(s *webtest.Settings) { s.Workspace = cache(b) })
	tools, err := FirstTools(b.Context(), service.Client)
	must(b, err)
	if *first != "" {
		tools = strings.Split(*first, ",")
	}
	hits := make([]float64, len(tools))
	for _, fault := range faults {
		if *suite {
			fault.Passing, err = subject.AllPassing(b.Context(), fault)
			must(b, err)
		}
		outcomes, err := Follow(b.Context(), service.Client, fault, tools)
		if err != nil {
			b.Errorf("%v: %v", fault.Change, err)
		}
		for i, outcome := range outcomes {
			if show(b, outcome); outcome.Hit() {
				hits[i]++
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(faults)), "faults")
	for i, tool := range tools {
		b.ReportMetric(hits[i], "hits-from-"+tool)
	}
}

func show(b *testing.B, o Outcome) {
	var calls []string
	for _, step := range o.Steps {
		calls = append(calls, fmt.Sprint(step.Tool, " ", step.Took.Round(100*time.Millisecond), map[bool]string{true: " (error)"}[step.Failed]))
	}
	fmt.Printf("%-4s %v\n     from %q: rank %d of %d after %s\n",
		map[bool]string{true: "hit", false: "miss"}[o.Hit()], o.Change, o.Text, o.Rank(), len(o.Places), strings.Join(calls, ", "))
	if *replies != "" {
		text, err := json.MarshalIndent(o, "", "  ")
		must(b, err)
		must(b, writeFile(filepath.Join(*replies, placeName(o.File, o.Line)+" "+o.Steps[0].Tool+".json"), string(text)))
	}
}

func TestEachKindOfChange(t *testing.T) {
	const source = "if( p->n<max ){\n  /* a<b */\n  i64 sum = a[i-1]; /* x+1 */\n  total = 0;\n  p->n++;\n}"
	var got []string
	halves := map[int]uint64{}
	for _, seed := range []uint64{1, FirstFreshSeed} {
		for _, change := range cLanguage.changes("a.c", source, seed, func(int) bool { return true }) {
			if half := cmp.Or(halves[change.Line], seed); half != seed {
				t.Errorf("line %d is in both halves", change.Line)
			}
			halves[change.Line] = seed
			got = append(got, fmt.Sprintf("%d %d %s %s", change.Line, change.Blamed, change.Kind, strings.TrimSpace(change.New)))
		}
	}
	slices.Sort(got)
	want := []string{
		"1 1 comparison if( p->n<=max ){", "3 3 narrowed signed char sum = a[i-1]; /* x+1 */", "3 3 off-by-one i64 sum = a[i]; /* x+1 */",
		"4 4 off-by-one total = 1;", "5 4 dropped ",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestPlacesCountInTheOrderNamed(t *testing.T) {
	o := Outcome{Fault: Fault{Change: Change{File: "pkg/a.go", Blamed: 9}}}
	next := o.add(Step{Reply: `{"summary": "From b.c:7.", "file": "/src/a.go", "line": 2, "stack": [{"file": "a.go", "line": 9}],
		"steps": [{"line": 3}, {"file": "b.c", "line": 7}, {"file": null, "line": null}], "next": {"tool": "compare", "arguments": {"trace": "x"}}}`})
	next.supply("wrong", "y")
	if got := fmt.Sprint(o.Places, o.Rank(), next.Tool, next.Arguments); got != "[b.c:7 a.go:2 a.go:3] 0comparemap[passing:y text:wrong trace:x]" {
		t.Errorf("got %s", got)
	}
	for earlier, hit := range map[string]bool{"c.c:1": true, "c.c:1 and c.c:2": false} {
		longer := o
		longer.Places = slices.Clone(o.Places)
		if last := longer.add(Step{Reply: `{"summary": "` + earlier + `, then a.go:9"}`}); last.Tool != "" || longer.Hit() != hit {
			t.Errorf("%v: next is %q, and hit is %t", longer.Places, last.Tool, longer.Hit())
		}
	}
}
