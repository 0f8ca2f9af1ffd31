package dashboard

import (
	"encoding/json"
	"strconv"
	"strings"
)

// decode reads as much of the JSON as fits a T. The history holds arguments of
// any shape and replies that were cut, and a page must show them all.
func decode[T any](text string) (value T) {
	_ = json.Unmarshal([]byte(text), &value)
	return value
}

// object is a call's arguments or reply. What is missing reads as empty.
type object map[string]json.RawMessage

// text returns a field as a person would write it.
func (o object) text(name string) string {
	raw := string(o[name])
	switch {
	case raw == "null":
		return ""
	case strings.HasPrefix(raw, `"`):
		return decode[string](raw)
	case strings.HasPrefix(raw, `["`):
		return strings.Join(decode[[]string](raw), " ")
	}
	return raw
}

func (o object) number(name string) int {
	n, _ := strconv.Atoi(o.text(name))
	return n
}

func objectOf(fields map[string]string) object {
	encoded, _ := json.Marshal(fields) // strings always encode
	return decode[object](string(encoded))
}

func field[T any](o object, name string) T { return decode[T](string(o[name])) }
