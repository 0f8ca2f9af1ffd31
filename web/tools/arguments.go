package tools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
)

// givenArguments are a call's arguments as they were sent.
type givenArguments map[string]json.RawMessage

func invalidInput(format string, args ...any) error {
	return fault.New(fault.Invalid, "Input validation error: "+format, args...)
}

func parseArguments(raw json.RawMessage) (given givenArguments, err error) {
	if len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(raw, &given) != nil {
		return nil, invalidInput("the arguments must be one JSON object.")
	}
	return given, nil
}

// text returns an argument if it is a string.
func (g givenArguments) text(name string) (value string) {
	_ = json.Unmarshal(g[name], &value) // anything else counts as absent
	return value
}

// unknownTo lists the arguments that a tool does not take.
func (g givenArguments) unknownTo(tool Tool) (names []string) {
	for name := range g {
		if tool.Input.Properties[name] == nil {
			names = append(names, view.Shorten(name, 40))
		}
	}
	slices.Sort(names)
	return names[:min(len(names), 10)]
}

// parameter is one argument that a tool takes.
type parameter struct {
	jsonField
	rules   *jsonschema.Schema
	choices []string
}

type parameterList []parameter

func parametersOf(t reflect.Type) (list parameterList) {
	for _, field := range jsonFields(t) {
		p := parameter{jsonField: field, rules: schemaBuilder{}.property(field)}
		p.rules.Minimum, p.rules.Maximum = numberTag(field, "min"), numberTag(field, "max")
		if choices := field.Tag.Get("enum"); choices != "" {
			p.choices = strings.Split(choices, ",")
		}
		for _, choice := range p.choices {
			p.rules.Enum = append(p.rules.Enum, choice)
		}
		if value, ok := field.Tag.Lookup("default"); ok {
			if p.rules.Type == "string" {
				value = strconv.Quote(value)
			}
			p.rules.Default, p.optional = json.RawMessage(value), true
			if err := p.set(reflect.New(field.Type).Elem(), p.rules.Default); err != nil {
				panic(fmt.Sprintf("tools: the default of %v.%s: %v", t, field.Name, err))
			}
		}
		list = append(list, p)
	}
	return list
}

func numberTag(field jsonField, key string) *float64 {
	text, ok := field.Tag.Lookup(key)
	if !ok {
		return nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(fmt.Sprintf("tools: the %s of %s: %v", key, field.Name, err))
	}
	return &number
}

func (list parameterList) schema() *jsonschema.Schema {
	// Some model providers need `properties` even when it is empty.
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, p := range list {
		addProperty(schema, p.name, p.rules)
		if !p.optional {
			schema.Required = append(schema.Required, p.name)
		}
	}
	return schema
}

// fill sets the fields of an input struct. It decodes straight into them, so no number passes through a float.
func (list parameterList) fill(in reflect.Value, given givenArguments) error {
	for _, p := range list {
		value := given[p.name]
		if value == nil || string(value) == "null" {
			value = p.rules.Default
		}
		if value == nil && !p.optional {
			return invalidInput("%s is required. The arguments are: %s.", p.name, list.names())
		}
		if value == nil {
			continue
		}
		if err := p.set(in.FieldByIndex(p.Index), value); err != nil {
			return err
		}
	}
	return nil
}

func (list parameterList) names() string {
	var names []string
	for _, p := range list {
		names = append(names, p.name)
	}
	return strings.Join(names, ", ")
}

// set never quotes the value in an error: it may be a secret, and errors are logged.
func (p parameter) set(field reflect.Value, value json.RawMessage) (err error) {
	switch {
	case p.choices != nil:
		value, err = p.choose(value)
	case p.rules.Type == "integer" || p.rules.Type == "number":
		value, err = p.bound(value)
	case p.rules.Type == "boolean":
		value = bytes.ToLower(bytes.Trim(value, `" `))
	}
	if err != nil {
		return err
	}
	if json.Unmarshal(value, field.Addr().Interface()) != nil {
		return invalidInput("%s must be %s.", p.name, describeType(p.rules))
	}
	return nil
}

func (p parameter) choose(value json.RawMessage) (json.RawMessage, error) {
	var given string
	if json.Unmarshal(value, &given) == nil {
		for _, choice := range p.choices {
			if strings.EqualFold(choice, strings.TrimSpace(given)) {
				return json.Marshal(choice)
			}
		}
	}
	return nil, invalidInput("%s must be one of: %s.", p.name, strings.Join(p.choices, ", "))
}

// bound checks a number's range. Models also write 5 as "5" or 5.0, and mean the same.
func (p parameter) bound(value json.RawMessage) (json.RawMessage, error) {
	value = bytes.Trim(value, `" `)
	number, err := strconv.ParseFloat(string(value), 64)
	switch {
	case err != nil:
		return nil, invalidInput("%s must be %s.", p.name, describeType(p.rules))
	case p.rules.Minimum != nil && number < *p.rules.Minimum:
		return nil, invalidInput("%s must be at least %s.", p.name, plainNumber(*p.rules.Minimum))
	case p.rules.Maximum != nil && number > *p.rules.Maximum:
		return nil, invalidInput("%s must be at most %s.", p.name, plainNumber(*p.rules.Maximum))
	case p.rules.Type == "integer" && math.Abs(number) >= 1<<63:
		return nil, invalidInput("%s is too large.", p.name)
	case math.Abs(number) < 1<<53:
		return json.RawMessage(plainNumber(number)), nil
	}
	return value, nil
}

func plainNumber(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

func describeType(schema *jsonschema.Schema) string {
	switch {
	case schema.Type == "array":
		return "an array of " + schema.Items.Type + "s"
	case schema.Type == "object" && schema.AdditionalProperties != nil:
		return "an object whose values are " + schema.AdditionalProperties.Type + "s"
	case schema.Type == "boolean":
		return "true or false"
	case schema.Type == "integer" || schema.Type == "object":
		return "an " + schema.Type
	}
	return "a " + schema.Type
}
