package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/view"
)

// fitObject cuts a JSON object down to limit bytes, and says so in it. It is the
// last resort: a handler that can page its reply does that first.
func fitObject(object json.RawMessage, limit int, advice string) json.RawMessage {
	if len(object) <= limit {
		return object
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // it was just encoded
	note := fmt.Sprintf("%q was cut short, because the whole took %d bytes and the limit is %d.%s",
		view.Shorten(largestMember(members), 60), len(object), limit, advice)
	return withField(shrinkObject(members, limit-len(mustEncode(note))-len(`,"was_cut":`)), "was_cut", note)
}

// withField adds a field to the end of a JSON object.
func withField[T any](object json.RawMessage, name string, value T) json.RawMessage {
	separator := ","
	if len(object) == len("{}") {
		separator = ""
	}
	return fmt.Appendf(nil, "%s%s%q:%s}", object[:len(object)-1], separator, name, mustEncode(value))
}

func mustEncode[T any](value T) json.RawMessage {
	encoded, _ := view.Marshal(value) // only strings and valid JSON come here
	return encoded
}

// shrink returns a value of the same type that takes at most budget bytes, where the type allows it.
func shrink(value json.RawMessage, budget int) json.RawMessage {
	var (
		text    string
		items   []json.RawMessage
		members map[string]json.RawMessage
	)
	switch {
	case len(value) <= budget:
		return value
	case json.Unmarshal(value, &text) == nil:
		return mustEncode(view.Shorten(text, budget-len(`"..."`)))
	case json.Unmarshal(value, &items) == nil && len(items) > 0:
		items = view.Fit(items, budget-len("[]"))
		items[0] = shrink(items[0], budget-len("[]"))
		return mustEncode(items)
	case json.Unmarshal(value, &members) == nil:
		return shrinkObject(members, budget)
	}
	return value
}

// shrinkObject gives the members equal shares of the room, with what the small ones leave going to the large.
// Only when a share would be useless does it leave members out.
func shrinkObject(members map[string]json.RawMessage, budget int) json.RawMessage {
	const smallestShare = 100
	names := slices.SortedFunc(maps.Keys(members), func(a, b string) int {
		return cmp.Or(len(members[a])-len(members[b]), cmp.Compare(a, b))
	})
	kept := map[string]json.RawMessage{}
	budget -= len("{}")
	for i, name := range names {
		overhead := len(mustEncode(name)) + len(":,")
		value := shrink(members[name], max(budget/(len(names)-i)-overhead, smallestShare))
		if size := overhead + len(value); size <= budget {
			kept[name] = value
			budget -= size
		}
	}
	return mustEncode(kept)
}

func largestMember(members map[string]json.RawMessage) (largest string) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if len(members[name]) > len(members[largest]) {
			largest = name
		}
	}
	return largest
}
