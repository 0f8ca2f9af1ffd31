package tools_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/app/jobs"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/tools"
	"github.com/rrscope/rrscope/web/webtest"
)

var update = flag.Bool("update", false, "rewrite docs/tools.md and the schema snapshots")

func catalogue(t *testing.T) []tools.Tool { return tools.Catalogue(webtest.Start(t).App, jobs.New()) }

func compareWithFile(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s does not match the declarations. If the change is meant, run `make generate`.", path)
	}
}

func TestReferencePage(t *testing.T) {
	compareWithFile(t, filepath.Join(testkit.Root(), "docs", "tools.md"), tools.Reference(catalogue(t)))
}

func TestSchemaSnapshots(t *testing.T) {
	const dir = "testdata/schemas"
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	stale, _ := filepath.Glob(dir + "/*.json")
	for _, tool := range catalogue(t) {
		path := filepath.Join(dir, tool.Name+".json")
		stale = slices.DeleteFunc(stale, func(other string) bool { return other == path })
		text, err := json.MarshalIndent(map[string]any{
			"core": tool.Core, "readOnly": tool.ReadOnly, "destructive": tool.Destructive, "input": tool.Input, "output": tool.Output,
		}, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		compareWithFile(t, path, string(text)+"\n")
	}
	for _, path := range stale {
		if !*update || os.Remove(path) != nil {
			t.Errorf("%s belongs to no tool. If it was removed on purpose, run `make generate`.", path)
		}
	}
}

// The rules come from what clients and model providers accept.
func TestCatalogueRules(t *testing.T) {
	snakeCase := regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)
	seen, core := map[string]bool{}, 0
	for _, tool := range catalogue(t) {
		check := func(ok bool, rule string) {
			if !ok {
				t.Errorf("%s: %s", tool.Name, rule)
			}
		}
		check(snakeCase.MatchString(tool.Name) && !seen[tool.Name], "a name is short, unique and in snake_case")
		check(len(tool.Description) >= 20 && len(tool.Description) <= 2000, "a description takes 20 to 2,000 bytes")
		check(!tool.ReadOnly || !tool.Destructive, "a read-only tool is not destructive")
		input, _ := json.Marshal(tool.Input)
		check(strings.Contains(string(input), `"properties":`), "an input lists its properties, even if it has none")
		check(!regexp.MustCompile(`"type":\[|"(any|one|all)Of"|"\$ref"`).Match(input), "an input has no unions or references")
		for name, argument := range tool.Input.Properties {
			check(snakeCase.MatchString(name) && argument.Description != "", "the argument "+name+" is in snake_case and described")
		}
		output, err := tool.Output.Resolve(nil)
		check(err == nil && output.Validate(map[string]any{"status": "running", "job_id": "1", "progress": "", "advice": ""}) == nil,
			"an output admits a running reply")
		if seen[tool.Name] = true; tool.Core {
			core++
		}
	}
	if core > 30 {
		t.Errorf("%d tools are core; the most is 30", core)
	}
}
