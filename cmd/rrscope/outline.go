package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

const shownRows = 8

var (
	// ofTheSite are the fields that an outline's first lines have already given.
	ofTheSite = []string{"function", "file", "line", "source", "summary"}
	// forAgents are those that only another call could use.
	forAgents = []string{"moment", "session_id", "pid", "frame_num", "address", "stack", "aim", "cursor", "next", "alternatives"}
)

// field is a member of a JSON object. Its name and its place among the others say what it is.
type field struct {
	name  string
	value json.RawMessage
}

func (f field) title() string { return strings.ReplaceAll(strings.TrimSuffix(f.name, "_id"), "_", " ") }

// fieldsOf returns an object's fields in their order, and nothing for another value.
func fieldsOf(object json.RawMessage) (fields []field) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			break
		}
		if f := (field{fmt.Sprint(name), value}); !slices.Contains(forAgents, f.name) {
			fields = append(fields, f)
		}
	}
	return fields
}

func decoded[T any](text json.RawMessage) (value T) {
	_ = json.Unmarshal(text, &value) // what has another shape reads as empty
	return value
}

// inBrief writes any value on one line.
func inBrief(value json.RawMessage) string {
	parts := linesOf(decoded[[]json.RawMessage](value), inBrief)
	for _, f := range fieldsOf(value) {
		if text := inBrief(f.value); text != "" {
			parts = append(parts, f.name+" = "+text)
		}
	}
	switch value[0] {
	case '{', '[':
		return strings.Join(parts, ", ")
	case '"':
		return view.Shorten(strings.Join(strings.Fields(decoded[string](value)), " "), shownValue)
	case 'n':
		return ""
	}
	return string(value)
}

// rowLines writes a place with its details and its line of source, and then the places within it.
func rowLines(row json.RawMessage) (lines []string) {
	var details, inner []string
	for _, f := range fieldsOf(row) {
		switch text := inBrief(f.value); {
		case slices.Contains(ofTheSite, f.name) || text == "" || text == "false":
		case decoded[view.Site](f.value).Function != "":
			inner = append(inner, "  "+f.title()+": "+strings.ReplaceAll(strings.Join(rowLines(f.value), "\n"), "\n", "\n  "))
		case text == "true":
			details = append(details, f.title())
		default:
			details = append(details, f.title()+": "+text)
		}
	}
	own := decoded[struct {
		view.Site
		Summary string
	}](row)
	what := strings.Join(details, "; ")
	switch {
	case own.Summary != "":
		what = own.Summary
	case row[0] != '{':
		what = inBrief(row)
	}
	if own.Function != "" {
		what = step(own.Site, what)
	} else if own.Line != 0 {
		what = strings.TrimSpace(fmt.Sprintf("%4d  %s  %s", own.Line, own.Source, what))
	}
	return append([]string{what}, inner...)
}

// outline writes the reply of any tool: its summary, the first rows of each of its lists, and its caveats.
func (t terminal) outline(asked suggestion, reply json.RawMessage) {
	words := decoded[struct{ Summary, Ending, Caveat, Note string }](reply)
	t.paragraph("%s: %s", asked.Tool, asked.Why)
	t.paragraph("%s", words.Summary)
	for _, f := range fieldsOf(reply) {
		rows := decoded[[]json.RawMessage](f.value)
		title := strings.ToUpper(f.title()[:1]) + f.title()[1:]
		if len(rows) > shownRows {
			title += fmt.Sprintf(", the first %d", shownRows)
		}
		var lines []string
		for _, row := range rows[:min(len(rows), shownRows)] {
			lines = append(lines, rowLines(row)...)
		}
		t.block(title+":", lines)
	}
	t.paragraph("%s %s %s", words.Ending, words.Caveat, words.Note)
}
