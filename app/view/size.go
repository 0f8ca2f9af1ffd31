package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxReply is the most bytes of JSON that one reply may hold.
const MaxReply = 24_000

// Budget is the room for a reply's one long list or text, leaving the rest for its other fields.
const Budget = 20_000

// Marshal encodes a reply, leaving <, > and & readable: C++ is full of them.
func Marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Fit returns the longest start of items whose JSON fits in budget bytes. It is
// never nil, and holds at least one item if there is one, so that paging advances.
func Fit[T any](items []T, budget int) []T {
	for i, item := range items {
		encoded, _ := Marshal(item) // an item that cannot be encoded fails the whole reply later
		if budget -= len(encoded) + 1; budget < 0 {
			return items[:max(i, 1)]
		}
	}
	return append([]T{}, items...)
}

// Clip returns the longest start of text that takes at most budget bytes in JSON.
func Clip(text string, budget int) (start string, cut bool) {
	for at, r := range text {
		switch {
		case r == '"' || r == '\\' || r == '\n' || r == '\t' || r == '\r':
			budget -= 2
		case r < ' ' || r == utf8.RuneError || r == '\u2028' || r == '\u2029':
			budget -= len(`\u0000`)
		default:
			budget -= utf8.RuneLen(r)
		}
		if budget < 0 {
			return text[:at], true
		}
	}
	return text, false
}

// Shorten is Clip with an ellipsis where it cut.
func Shorten(text string, budget int) string {
	if start, cut := Clip(text, budget); cut {
		return start + "..."
	}
	return text
}

// Printable makes bytes from a program valid UTF-8 without losing any: a stray byte becomes \xNN.
func Printable(raw string) string {
	if utf8.ValidString(raw) {
		return raw
	}
	var out strings.Builder
	for len(raw) > 0 {
		r, size := utf8.DecodeRuneInString(raw)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, `\x%02x`, raw[0])
		} else {
			out.WriteString(raw[:size])
		}
		raw = raw[size:]
	}
	return out.String()
}

// Hex writes an address.
func Hex(address uint64) string { return fmt.Sprintf("%#x", address) }
