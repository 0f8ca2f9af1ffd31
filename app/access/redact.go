package access

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/rrscope/rrscope/app/view"
)

const redacted = "[redacted]"

// RedactArguments returns a call's arguments as JSON, with the names in `env` but not the values.
// It also covers the spellings and shapes that a tool ignores or refuses, since those calls are logged too.
func RedactArguments(arguments map[string]json.RawMessage) json.RawMessage {
	safe := map[string]json.RawMessage{}
	maps.Copy(safe, arguments)
	for name, value := range arguments {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "env", "environ", "environment":
			safe[name] = redactEnvironment(value)
		}
	}
	return encode(safe)
}

func redactEnvironment(value json.RawMessage) json.RawMessage {
	var byName map[string]json.RawMessage
	if json.Unmarshal(value, &byName) == nil {
		names := map[string]string{}
		for name := range byName {
			name, _, _ = strings.Cut(name, "=")
			names[name] = redacted
		}
		return encode(names)
	}
	var assignments []string
	if json.Unmarshal(value, &assignments) != nil {
		return encode(redacted)
	}
	for i, assignment := range assignments {
		assignments[i] = redacted
		if name, _, ok := strings.Cut(assignment, "="); ok {
			assignments[i] = name + "=" + redacted
		}
	}
	return encode(assignments)
}

func encode[T any](value T) json.RawMessage {
	encoded, _ := view.Marshal(value) // strings and JSON that was just parsed always encode
	return encoded
}
