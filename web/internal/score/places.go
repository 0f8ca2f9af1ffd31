package score

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var placeInProse = regexp.MustCompile(`[\w.-]+\.(?:c|h|go):\d+`)

// Fields that give surroundings or quote the program, and so accuse no line.
var surroundings = []string{"stack", "listing", "locals", "output", "source", "text", "tests"}

func placeName(file string, line int) string { return fmt.Sprintf("%s:%d", path.Base(file), line) }

// placesIn lists the places that a reply names, in the order in which a reader meets them: each
// object with a file and a line, and each file:line in a sentence. It needs to know no tool's fields.
func placesIn(reply string) []string { return placesUnder(json.RawMessage(reply), "") }

// placesUnder takes the file of the enclosing object for a line that has none.
func placesUnder(value json.RawMessage, file string) (places []string) {
	var text string
	var items []json.RawMessage
	if json.Unmarshal(value, &text) == nil {
		return placeInProse.FindAllString(text, -1)
	} else if json.Unmarshal(value, &items) == nil {
		for _, item := range items {
			places = append(places, placesUnder(item, file)...)
		}
		return places
	}
	place := struct {
		File string
		Line int
	}{File: file}
	_ = json.Unmarshal(value, &place) // fields of another type are no place
	// A map would lose the order of the fields.
	fields := json.NewDecoder(strings.NewReader(string(value)))
	if opening, _ := fields.Token(); opening != json.Delim('{') {
		return nil
	}
	for fields.More() {
		key, _ := fields.Token()
		name, _ := key.(string)
		var field json.RawMessage
		if fields.Decode(&field) != nil {
			break
		}
		if name == "line" && place.File != "" && place.Line > 0 {
			places = append(places, placeName(place.File, place.Line))
		} else if name != "file" && !slices.Contains(surroundings, name) {
			places = append(places, placesUnder(field, place.File)...)
		}
	}
	return places
}
