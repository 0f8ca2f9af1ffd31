package tools

import (
	"bytes"
	"encoding/json"
)

// word is a string that may also be given as a number or a boolean. It keeps the digits as they were typed.
type word string

func (w *word) UnmarshalJSON(value []byte) error {
	if !bytes.ContainsAny(value[:1], `"[{n`) {
		*w = word(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(w))
}

// typedCommand is a list of words, or one shell string.
type typedCommand struct {
	words  []string
	script string
}

func (c *typedCommand) UnmarshalJSON(value []byte) error {
	var words []word
	if json.Unmarshal(value, &c.script) == nil {
		// Some clients send a list as the text of its JSON.
		if json.Unmarshal([]byte(c.script), &words) != nil {
			return nil
		}
		c.script = ""
	} else if err := json.Unmarshal(value, &words); err != nil {
		return err
	}
	for _, w := range words {
		c.words = append(c.words, string(w))
	}
	return nil
}
