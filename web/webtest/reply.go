package webtest

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

// Reply is a JSON value. A path into it is keys and indexes joined by dots, such as "frames.0.line";
// index -1 is the last item, and "" is the value itself. What is missing or of another type reads as zero.
type Reply struct {
	Text       string
	structured any
}

// Parse makes a Reply of any text. If it is not JSON, every path is missing.
func Parse(text string) Reply {
	reply := Reply{Text: text}
	_ = json.Unmarshal([]byte(text), &reply.structured)
	return reply
}

func (r Reply) String() string { return r.Text }

func (r Reply) at(path string) (value any, found bool) {
	value = r.structured
	for step := range strings.FieldsFuncSeq(path, func(char rune) bool { return char == '.' }) {
		switch parent := value.(type) {
		case map[string]any:
			if value, found = parent[step]; !found {
				return nil, false
			}
		case []any:
			index, err := strconv.Atoi(step)
			if index < 0 {
				index += len(parent)
			}
			if err != nil || index < 0 || index >= len(parent) {
				return nil, false
			}
			value = parent[index]
		default:
			return nil, false
		}
	}
	return value, true
}

func valueAt[T any](r Reply, path string) T {
	value, _ := r.at(path)
	typed, _ := value.(T)
	return typed
}

func replyOf(value any) Reply {
	text, _ := json.Marshal(value) // it came from JSON
	return Reply{Text: string(text), structured: value}
}

// Has reports whether the path exists, even if it holds null.
func (r Reply) Has(path string) bool {
	_, found := r.at(path)
	return found
}

// Null reports whether the path exists and holds null.
func (r Reply) Null(path string) bool {
	value, found := r.at(path)
	return found && value == nil
}

// Str returns the string at the path.
func (r Reply) Str(path string) string { return valueAt[string](r, path) }

// Int returns the integer at the path.
func (r Reply) Int(path string) int { return int(valueAt[float64](r, path)) }

// Bool returns the boolean at the path.
func (r Reply) Bool(path string) bool { return valueAt[bool](r, path) }

// Get returns the value at the path.
func (r Reply) Get(path string) Reply { return replyOf(valueAt[any](r, path)) }

// List returns the items of the array at the path.
func (r Reply) List(path string) (items []Reply) {
	for _, item := range valueAt[[]any](r, path) {
		items = append(items, replyOf(item))
	}
	return items
}

// Decode reads a reply into a T.
func Decode[T any](t testing.TB, r Reply) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Text), &value); err != nil {
		t.Fatalf("%v in %s", err, r)
	}
	return value
}
