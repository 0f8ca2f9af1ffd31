package oracle

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

var (
	seeds     = flag.String("seeds", "", "the `range` of seeds to check; by default 1-3, and only the last by traps, which are slow")
	features  = flag.String("features", "all", "all, none, or features joined by commas")
	timelines = flag.String("timelines", "auto,trap", "the back ends to check")
	tools     = flag.String("tools", strings.Join(Tools, ","), "the tools to check")
	keep      = flag.String("keep", "", "a `folder` for the programs that were answered wrongly")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSeeds(t *testing.T) {
	var first, last uint64
	if n, _ := fmt.Sscanf(cmp.Or(*seeds, "1-3"), "%d-%d", &first, &last); n == 1 {
		last = first
	} else if n == 0 || last < first {
		t.Fatalf("-seeds is %q, and should be like 7 or 1-1000", *seeds)
	}
	allowed, err := ParseFeatures(*features)
	must(t, err)
	for tool := range strings.SplitSeq(*tools, ",") {
		if !slices.Contains(Tools, tool) {
			t.Fatalf("-tools has %q, which is none of %v", tool, Tools)
		}
	}
	for timeline := range strings.SplitSeq(*timelines, ",") {
		if timeline != "auto" && timeline != "trap" {
			t.Fatalf("-timelines has %q, which is neither auto nor trap", timeline)
		}
		service := webtest.Start(t, func(s *webtest.Settings) { s.Timeline = timeline })
		for seed := first; seed <= last; seed++ {
			if *seeds == "" && timeline == "trap" && seed < last {
				continue
			}
			t.Run(fmt.Sprint(timeline, "/", seed), func(t *testing.T) {
				t.Parallel()
				checkSeed(t, service, Generate(seed, allowed), strings.Split(*tools, ","))
			})
		}
	}
}

func TestHardSeeds(t *testing.T) {
	service := webtest.Start(t)
	for name, c := range map[string]struct {
		seed uint64
		tool string
	}{
		"clang lays out the end of an inlined copy first":  {10, "calls"},
		"an index was set further back than a chain looks": {811, "value_origin"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkSeed(t, service, Generate(c.seed, All), []string{c.tool})
		})
	}
}

func checkSeed(t *testing.T, service *webtest.Service, p *Program, tools []string) {
	dir := filepath.Join(service.Config.Workspace, fmt.Sprint(p.Seed))
	defer os.RemoveAll(dir)
	must(t, p.Build(t.Context(), dir))
	mismatches, err := p.Check(t.Context(), service.Client, dir, tools)
	if err == nil && len(mismatches) == 0 {
		return
	}
	t.Error(p)
	for _, mismatch := range mismatches {
		t.Error(mismatch)
	}
	if *keep != "" {
		must(t, p.Build(t.Context(), filepath.Join(*keep, fmt.Sprint(p.Seed))))
	}
	must(t, err)
}

func TestASeedDecidesItsProgram(t *testing.T) {
	var used []Feature
	for seed := range uint64(8) {
		p := Generate(seed, All)
		if p.Source != Generate(seed, All).Source || p.Source == Generate(seed+8, All).Source {
			t.Errorf("seed %d does not decide its program", seed)
		}
		used = append(used, p.Features...)
	}
	for _, feature := range All {
		if !slices.Contains(used, feature) {
			t.Errorf("no program has %s", feature)
		}
	}
}

func TestWrongAnswersAreMismatches(t *testing.T) {
	facts, err := parseTruth("c 1 0 7\nt 1 1 0 7\nr 1 0 2.5\nc 2 1 8\n")
	must(t, err)
	c, f := &checker{Program: &Program{}, truth: facts}, &function{name: "f", number: 1, parameters: []scalar{"int"}}
	right := `[{"function": "f", "thread_id": 2, "args": {"a0": "8"}, "threw": true},
		{"function": "f", "thread_id": 1, "args": {"a0": "7"}, "return_value": "2.5"}]`
	must(t, c.compareCalls(f, webtest.Parse(right).List(""), facts.calls[1], true))
	for old, wrong := range map[string]string{
		`"8"`: `"9"`, `"2.5"`: `"2"`, `"threw": true`: `"return_value": "2.5"`, `true`: `false`, `_id": 2`: `_id": 3`, `"7"`: `"<optimized out>"`, `}]`: `}, {}]`,
	} {
		if c.compareCalls(f, webtest.Parse(strings.Replace(right, old, wrong, 1)).List(""), facts.calls[1], true) == nil {
			t.Errorf("%s passed for %s", wrong, old)
		}
	}
}
