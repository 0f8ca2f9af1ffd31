package tools

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/rrscope/rrscope/app/view"
)

// jsonField is a field of a struct as JSON sees it.
type jsonField struct {
	reflect.StructField
	name     string
	optional bool
}

// jsonFields lists a struct's fields in order, with embedded structs flattened. Of two with one name, the outer wins.
func jsonFields(t reflect.Type) (fields []jsonField) {
	add := func(field jsonField) {
		at := slices.IndexFunc(fields, func(f jsonField) bool { return f.name == field.name })
		if at < 0 {
			fields = append(fields, field)
		} else if len(field.Index) < len(fields[at].Index) {
			fields[at] = field
		}
	}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch inner := withoutPointer(field.Type); {
		case field.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			for _, promoted := range jsonFields(inner) {
				promoted.Index = slices.Concat(field.Index, promoted.Index)
				add(promoted)
			}
		case name == "-" || !field.IsExported():
		case name == "":
			add(jsonField{field, field.Name, strings.Contains(options, "omit")})
		default:
			add(jsonField{field, name, strings.Contains(options, "omit")})
		}
	}
	return fields
}

func withoutPointer(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// outputSchema describes a reply. It requires nothing, since any call may answer "running" instead.
func outputSchema(t reflect.Type) *jsonschema.Schema {
	schema := schemaBuilder{output: true}.of(withoutPointer(t))
	for _, name := range []string{"status", "job_id"} {
		if schema.Properties[name] == nil {
			addProperty(schema, name, &jsonschema.Schema{Type: "string"})
		}
	}
	schema.Type, schema.Types = "object", nil
	return schema
}

func addProperty(object *jsonschema.Schema, name string, property *jsonschema.Schema) {
	if object.Properties == nil {
		object.Properties = map[string]*jsonschema.Schema{}
	}
	object.Properties[name] = property
	object.PropertyOrder = append(object.PropertyOrder, name)
}

// schemaBuilder describes Go types. Only outputs admit null: some model providers refuse a list of types in an input.
type schemaBuilder struct {
	output  bool
	parents []reflect.Type
}

func (b schemaBuilder) of(t reflect.Type) *jsonschema.Schema {
	switch {
	case t == reflect.TypeFor[view.Text]():
		return b.nullable(&jsonschema.Schema{Type: "string"})
	case t == reflect.TypeFor[view.Number]():
		return b.nullable(&jsonschema.Schema{Type: "integer"})
	case t == reflect.TypeFor[typedCommand]():
		return b.of(reflect.TypeFor[[]string]())
	case t == reflect.TypeFor[json.RawMessage]() && b.output:
		return b.nullable(&jsonschema.Schema{Type: "object"})
	case t.Kind() == reflect.Pointer:
		return b.nullable(b.of(t.Elem()))
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()), t.Kind() == reflect.Interface:
		// An empty schema is written as `true`, which makes the TypeScript client reject the whole list.
		return &jsonschema.Schema{Description: "Any JSON value."}
	}
	return b.ofKind(t)
}

func (b schemaBuilder) ofKind(t reflect.Type) *jsonschema.Schema {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case zero.CanInt(), zero.CanUint():
		return &jsonschema.Schema{Type: "integer"}
	case zero.CanFloat():
		return &jsonschema.Schema{Type: "number"}
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return b.nullable(&jsonschema.Schema{Type: "array", Items: b.of(t.Elem())})
	case t.Kind() == reflect.Map:
		return b.nullable(&jsonschema.Schema{Type: "object", AdditionalProperties: b.of(t.Elem())})
	case t.Kind() == reflect.Struct:
		return b.object(t)
	}
	panic(fmt.Sprintf("tools: %v has no JSON schema", t))
}

func (b schemaBuilder) object(t reflect.Type) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object"}
	if slices.Contains(b.parents, t) {
		return schema // a recursive type is described to one level
	}
	b.parents = append(slices.Clone(b.parents), t)
	for _, field := range jsonFields(t) {
		addProperty(schema, field.name, b.property(field))
	}
	return schema
}

func (b schemaBuilder) property(field jsonField) *jsonschema.Schema {
	schema := b.of(field.Type)
	if description := field.Tag.Get("jsonschema"); description != "" {
		schema.Description = description
	}
	return schema
}

func (b schemaBuilder) nullable(schema *jsonschema.Schema) *jsonschema.Schema {
	if b.output && schema.Type != "" {
		schema.Type, schema.Types = "", []string{schema.Type, "null"}
	}
	return schema
}
