package access

import (
	"encoding/json"
	"testing"
)

func TestRedactArguments(t *testing.T) {
	for given, want := range map[string]string{
		`{"env":{"KEY":"secret"},"command":["a<b"]}`: `{"command":["a<b"],"env":{"KEY":"[redacted]"}}`,
		`{"Env":{"KEY=secret":{"deep":"secret"}}}`:   `{"Env":{"KEY":"[redacted]"}}`,
		`{"env":["KEY=secret","secret"]}`:            `{"env":["KEY=[redacted]","[redacted]"]}`,
		`{"environment":"KEY=secret"}`:               `{"environment":"[redacted]"}`,
		`{"env":[{"name":"KEY","value":"secret"}]}`:  `{"env":"[redacted]"}`,
		`null`: `{}`,
	} {
		var arguments map[string]json.RawMessage
		if err := json.Unmarshal([]byte(given), &arguments); err != nil {
			t.Fatal(err)
		}
		if got := string(RedactArguments(arguments)); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}
