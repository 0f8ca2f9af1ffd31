package view

import (
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
)

// Page is the argument that asks for the rest of a long reply.
type Page struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"The cursor of the previous reply, for what follows it."`
}

// More is the field that says a reply was cut.
type More struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"present if there is more: call again with this cursor"`
}

// Offset returns how many items the cursor skips.
func (p Page) Offset() (int, error) {
	text := strings.TrimSpace(p.Cursor)
	if text == "" {
		return 0, nil
	}
	offset, err := strconv.ParseInt(text, 10, 32)
	if err != nil || offset < 0 {
		return 0, fault.New(fault.Invalid, "%.40q is not a cursor.", p.Cursor).Then("Copy it from the previous reply, or omit it.")
	}
	return int(offset), nil
}

// MoreAfter returns the cursor that skips so many items, if there are more.
func MoreAfter(skipped int, more bool) More {
	if !more {
		return More{}
	}
	return More{Cursor: strconv.Itoa(skipped)}
}

// PageOf returns as many items, from the cursor on, as fit in a reply.
func PageOf[T any](items []T, page Page) ([]T, More, error) {
	first, err := page.Offset()
	first = min(first, len(items))
	fitting := Fit(items[first:], Budget)
	return fitting, MoreAfter(first+len(fitting), first+len(fitting) < len(items)), err
}
