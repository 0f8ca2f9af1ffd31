package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

type schema = jsonschema.Schema

type toolSchemas struct {
	Input  *schema `json:"inputSchema"`
	Output *schema `json:"outputSchema"`
}

func (v version) tools(t *testing.T) map[string]toolSchemas {
	tools := map[string]toolSchemas{}
	for tool, err := range v.serve(t, testkit.Config(t)).Session.Tools(t.Context(), nil) {
		must(t, err)
		text, err := json.Marshal(tool)
		must(t, err)
		tools[tool.Name] = webtest.Decode[toolSchemas](t, webtest.Reply{Text: string(text)})
	}
	return tools
}

func TestToolSchemas(t *testing.T) {
	tools := today(t).tools(t)
	eachRelease(t, func(t *testing.T, old version) {
		for name, was := range old.tools(t) {
			now, kept := tools[name]
			if !kept {
				t.Errorf("the tool %s is gone", name)
				continue
			}
			for _, fault := range slices.Concat(inputBreaks(name, was.Input, now.Input), outputBreaks(name+"'s result", was.Output, now.Output)) {
				t.Error(fault)
			}
		}
	})
}

// inputBreaks says how a schema refuses or misreads what an older one took.
func inputBreaks(path string, old, now *schema) (breaks []string) {
	if choices := choicesOf(old); len(choices) > 0 {
		for _, choice := range choices {
			breaks = append(breaks, inputBreaks(path, choice, now)...)
		}
		return breaks
	}
	if choices := choicesOf(now); len(choices) > 0 {
		if slices.ContainsFunc(choices, func(choice *schema) bool { return inputBreaks(path, old, choice) == nil }) {
			return nil
		}
		return []string{path + " has no form that takes all that it took"}
	}
	for complaint, broken := range map[string]bool{
		"takes fewer types":         !typesWithin(old, now),
		"takes fewer values":        now.Enum != nil && (old.Enum == nil || !subset(old.Enum, now.Enum)),
		"has a higher minimum":      now.Minimum != nil && (old.Minimum == nil || *now.Minimum > *old.Minimum),
		"has a lower maximum":       now.Maximum != nil && (old.Maximum == nil || *now.Maximum < *old.Maximum),
		"requires more":             !subset(now.Required, old.Required),
		"has another default":       old.Default != nil && now.Default != nil && !bytes.Equal(old.Default, now.Default),
		"has some other constraint": otherKeywords(now) != otherKeywords(&schema{}) && otherKeywords(now) != otherKeywords(old),
	} {
		if broken {
			breaks = append(breaks, path+" "+complaint)
		}
	}
	return append(breaks, partBreaks(path, old, now, inputBreaks)...)
}

// outputBreaks says what a reader of an older schema would miss, or meet unprepared. Only null may be dropped.
func outputBreaks(path string, old, now *schema) []string {
	orNull := &schema{Types: append(typesOf(now), "null")}
	if !typesWithin(now, old) || (typesOf(old) != nil && !typesWithin(old, orNull)) {
		return []string{fmt.Sprintf("%s was %v and is %v", path, typesOf(old), typesOf(now))}
	}
	return partBreaks(path, old, now, outputBreaks)
}

func partBreaks(path string, old, now *schema, compare func(string, *schema, *schema) []string) (breaks []string) {
	for _, name := range slices.Sorted(maps.Keys(old.Properties)) {
		if property := now.Properties[name]; property == nil {
			breaks = append(breaks, path+"."+name+" is gone")
		} else {
			breaks = append(breaks, compare(path+"."+name, old.Properties[name], property)...)
		}
	}
	for _, pair := range [][2]*schema{{old.Items, now.Items}, {old.AdditionalProperties, now.AdditionalProperties}} {
		if pair[0] != nil || pair[1] != nil {
			breaks = append(breaks, compare(path+"[]", orAnything(pair[0]), orAnything(pair[1]))...)
		}
	}
	return breaks
}

func orAnything(s *schema) *schema {
	if s == nil {
		return &schema{}
	}
	return s
}

func choicesOf(s *schema) []*schema { return slices.Concat(s.AnyOf, s.OneOf) }

// typesOf returns nil for a schema that takes every type.
func typesOf(s *schema) []string { return slices.Concat(s.Types, strings.Fields(s.Type)) }

func typesWithin(narrow, wide *schema) bool {
	allowed := typesOf(wide)
	if slices.Contains(allowed, "number") {
		allowed = append(allowed, "integer")
	}
	return allowed == nil || (typesOf(narrow) != nil && subset(typesOf(narrow), allowed))
}

func subset[T comparable](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(item T) bool { return !slices.Contains(whole, item) })
}

// otherKeywords returns what inputBreaks has no rule for, and so takes for a constraint.
func otherKeywords(s *schema) string {
	rest := *s
	rest.Type, rest.Types, rest.Enum, rest.Minimum, rest.Maximum, rest.Required, rest.Default = "", nil, nil, nil, nil, nil, nil
	rest.Properties, rest.PropertyOrder, rest.Items, rest.AdditionalProperties = nil, nil, nil, nil
	rest.Title, rest.Description, rest.Examples = "", "", nil
	text, _ := json.Marshal(rest) // it came from JSON
	return string(text)
}

func TestWhichSchemaChangesBreak(t *testing.T) {
	const words, count = `{"type":"array","items":{"type":"string"}}`, `{"type":"integer","minimum":1,"maximum":9,"default":3}`
	for _, change := range []struct {
		old, now      string
		input, output bool
	}{
		{count, count, false, false},
		{count, `{"type":"integer","minimum":0,"description":"more"}`, false, false},
		{count, `{"type":"number"}`, false, true},
		{count, `{"type":"string"}`, true, true},
		{count, `{"type":"integer","minimum":2}`, true, false},
		{count, `{"type":"integer","maximum":8}`, true, false},
		{count, `{"type":"integer","default":4}`, true, false},
		{count, `{"type":"integer","multipleOf":2}`, true, false},
		{`{"type":"number"}`, `{"type":"integer"}`, true, true},
		{`{"type":["string","null"]}`, `{"type":"string"}`, true, false},
		{`{"type":"string"}`, `{"type":["string","null"]}`, false, true},
		{`{"enum":["a","b"]}`, `{"enum":["b","c","a"]}`, false, false},
		{`{"enum":["a","b"]}`, `{"enum":["a"]}`, true, false},
		{`{"type":"string"}`, `{"type":"string","enum":["a"]}`, true, false},
		{words, `{"type":["array","string"],"items":{"type":["string","number"]}}`, false, true},
		{words, `{"anyOf":[{"type":"string"},` + words + `]}`, false, true},
		{words, `{"anyOf":[{"type":"string"},{"type":"integer"}]}`, true, true},
		{words, `{"type":"array","items":{"type":"integer"}}`, true, true},
		{`{"properties":{"a":` + count + `}}`, `{"properties":{"a":` + count + `,"b":{}}}`, false, false},
		{`{"items":{"properties":{"a":{},"b":{}}}}`, `{"items":{"properties":{"a":{}}}}`, true, true},
		{`{"properties":{"a":{}}}`, `{"properties":{"a":{}},"required":["a"]}`, true, false},
		{`{"type":"object"}`, `{"type":"object","additionalProperties":false}`, true, false},
	} {
		old, now := webtest.Decode[*schema](t, webtest.Reply{Text: change.old}), webtest.Decode[*schema](t, webtest.Reply{Text: change.now})
		if input, output := inputBreaks("it", old, now), outputBreaks("it", old, now); (input != nil) != change.input || (output != nil) != change.output {
			t.Errorf("from %s to %s: as an input %q, as an output %q", change.old, change.now, input, output)
		}
	}
}
