package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

const referenceHead = `# Tools

<!-- Generated from the declarations in web/tools by "make generate". Do not edit. -->

Each tool is served over MCP and as ` + "`POST /api/tools/NAME`" + `. [Connecting clients](clients.md) has the conventions that
they share. Tools marked *core* are the ones offered at ` + "`/mcp?tools=core`" + `.
`

// Reference returns the manual's page on the tools, in Markdown.
func Reference(catalogue []Tool) string {
	var links, sections []string
	for _, tool := range catalogue {
		links = append(links, fmt.Sprintf("[`%s`](#%[1]s)", tool.Name))
		sections = append(sections, referenceSection(tool))
	}
	return referenceHead + "\n" + strings.Join(links, ",\n") + "\n\n" + strings.Join(sections, "\n")
}

func referenceSection(tool Tool) string {
	paragraphs := []string{"## " + tool.Name, traits(tool) + escapeMarkdown(tool.Description)}
	if len(tool.Input.Properties) > 0 {
		rows := []string{"| Argument | Type | Default | Meaning |", "|---|---|---|---|"}
		for _, name := range tool.Input.PropertyOrder {
			rows = append(rows, argumentRow(name, tool.Input))
		}
		paragraphs = append(paragraphs, strings.Join(rows, "\n"))
	}
	if fields := outline(tool.Output, 0); fields != "" {
		paragraphs = append(paragraphs, "Returns "+fields+".")
	}
	return strings.Join(paragraphs, "\n\n") + "\n"
}

func traits(tool Tool) string {
	var text string
	for _, trait := range []struct {
		has  bool
		name string
	}{{tool.Core, "Core"}, {tool.ReadOnly, "Read-only"}, {tool.Destructive, "Destructive"}} {
		if trait.has {
			text += "*" + trait.name + ".* "
		}
	}
	return text
}

// escapeMarkdown keeps descriptions, which are plain text full of C, from being read as markup.
func escapeMarkdown(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "$", `\$`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func argumentRow(name string, input *jsonschema.Schema) string {
	rules, byDefault := input.Properties[name], ""
	if slices.Contains(input.Required, name) {
		byDefault = "required"
	} else if rules.Default != nil {
		byDefault = "`" + string(rules.Default) + "`"
	}
	meaning := strings.NewReplacer("|", `\|`, "\n", " ").Replace(escapeMarkdown(rules.Description))
	return fmt.Sprintf("| `%s` | %s | %s | %s |", name, typeAndRange(rules), byDefault, meaning)
}

func typeAndRange(rules *jsonschema.Schema) string {
	var choices []string
	for _, choice := range rules.Enum {
		choices = append(choices, fmt.Sprintf("`%v`", choice))
	}
	switch {
	case choices != nil:
		return strings.Join(choices, ", ")
	case rules.Minimum != nil && rules.Maximum != nil:
		return fmt.Sprintf("%s, %s to %s", rules.Type, plainNumber(*rules.Minimum), plainNumber(*rules.Maximum))
	case rules.Minimum != nil:
		return fmt.Sprintf("%s, from %s", rules.Type, plainNumber(*rules.Minimum))
	case rules.Maximum != nil:
		return fmt.Sprintf("%s, up to %s", rules.Type, plainNumber(*rules.Maximum))
	case rules.Items != nil:
		return "array of " + rules.Items.Type
	case rules.Type == "":
		return "any"
	}
	return rules.Type
}

// outline names a reply's fields, and those of the objects directly in it.
func outline(schema *jsonschema.Schema, depth int) string {
	var fields []string
	for _, name := range schema.PropertyOrder {
		field, property := "`"+name+"`", schema.Properties[name]
		if depth == 0 && (name == "status" || name == "job_id") {
			continue
		}
		brackets := " {%s}"
		if property.Items != nil {
			property, brackets = property.Items, " [{%s}]"
		}
		if depth == 0 && len(property.Properties) > 0 {
			field += fmt.Sprintf(brackets, outline(property, depth+1))
		}
		fields = append(fields, field)
	}
	return strings.Join(fields, ", ")
}
