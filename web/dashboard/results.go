package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

// How much of a reply its call's line shows.
const (
	maxSentence = 400
	maxQuote    = 120
	maxItem     = 50
	itemsInLine = 5
)

// A result puts a reply into a few words.
type result func(reply object) []span

func sentence(text string) []span {
	if text == "" {
		return nil
	}
	return prose(view.Shorten(text, maxSentence))
}

func code(text string, most int) span {
	return span{Text: view.Shorten(strings.TrimSpace(text), most), Class: "code"}
}

func ownSentence(reply object) []span {
	if w := field[session.Watched](reply, "watchpoint"); w.Before != w.After {
		return []span{
			code(w.Expression, maxItem), {Text: " changes from "}, code(w.Before, maxItem), {Text: " to "}, code(w.After, maxItem), {Text: "."},
		}
	}
	return sentence(cmp.Or(reply.text("error"), reply.text("summary"), reply.text("description"), reply.text("note")))
}

// says puts a field into a sentence.
func says(format, name string) result {
	return func(reply object) []span {
		if value := reply.text(name); value != "" {
			return sentence(fmt.Sprintf(format, value))
		}
		return ownSentence(reply)
	}
}

// quotes shows a field as code, between two pieces of text.
func quotes(before, name, after string) result {
	return func(reply object) []span {
		if value := reply.text(name); value != "" {
			return []span{{Text: before}, code(value, maxQuote), {Text: after}}
		}
		return ownSentence(reply)
	}
}

func count(name, noun string) result {
	return func(reply object) []span {
		return sentence(plural(len(field[[]json.RawMessage](reply, name)), noun) + ".")
	}
}

func total(noun string) result {
	return func(reply object) []span {
		if reply.text("complete") == "false" {
			return sentence(plural(reply.number("total"), noun) + " so far.")
		}
		return sentence(plural(reply.number("total"), noun) + ".")
	}
}

func lineReached(reply object) []span {
	if source := spotIn("", reply).Source; source != "" {
		return []span{code(source, maxQuote)}
	}
	return nil
}

// stepped shows the line reached, unless something else ended the step.
func stepped(reply object) []span {
	if reply.text("reason") == "end-stepping-range" {
		return quotes("to ", "source", "")(reply)
	}
	return ownSentence(reply)
}

// originFound is shorter than the reply's own summary, which would repeat the chain drawn under it.
func originFound(reply object) []span {
	hops := field[[]view.Place](reply, "hops")
	if len(hops) == 0 {
		return ownSentence(reply)
	}
	if suspects := field[[]view.Place](reply, "suspects"); len(suspects) > 0 {
		return quotes("The value ", "value", fmt.Sprintf(" has a suspect on its way: %s.", suspects[0]))(reply)
	}
	return quotes("The value ", "value", fmt.Sprintf(" leads back in %s to %s.", plural(len(hops), "step"), hops[len(hops)-1]))(reply)
}

// racesFound leaves it to the lanes to tell each race.
func racesFound(reply object) []span {
	if reply.number("total") == 0 {
		return ownSentence(reply)
	}
	return total("race")(reply)
}

var blockStates = map[string]string{
	"live": "It is in use.", "freed": "It has been freed.", "double-freed": "It has been freed twice.", "reused": "It has been freed, then reused.",
}

func blockState(reply object) []span {
	if state, known := blockStates[reply.text("state")]; known {
		return sentence(state)
	}
	return ownSentence(reply)
}

func callEnding(reply object) []span {
	return append(quotes("", "function", ": ")(reply), says("%s", "ending")(reply)...)
}

func inLine[T any](items []T, separator string, show func(T) string) (spans []span) {
	if len(items) == 0 {
		return sentence("None.")
	}
	for _, item := range items[:min(len(items), itemsInLine)] {
		spans = append(spans, span{Text: separator}, code(show(item), maxItem))
	}
	if len(items) > itemsInLine {
		spans = append(spans, span{Text: fmt.Sprintf(" and %d more", len(items)-itemsInLine)})
	}
	return spans[1:]
}

func stack(reply object) []span {
	return inLine(field[[]view.Place](reply, "frames"), " ← ", func(p view.Place) string { return cmp.Or(string(p.Function), "??") })
}

func variables(name string) result {
	return func(reply object) []span {
		return inLine(field[[]view.Var](reply, name), ", ", func(v view.Var) string { return v.Name + " = " + cmp.Or(string(v.Value), v.Error) })
	}
}

func registers(reply object) []span {
	return quotes("rip = ", "rip", "")(field[object](reply, "registers"))
}

func memory(reply object) []span {
	return inLine(field[[][]string](reply, "data"), ", ", func(row []string) string { return strings.Join(last(row, 1), "") })
}
