package oracle

import (
	"fmt"
	"strconv"
	"strings"
)

// truth is what one run wrote down, in order, under each function's and variable's number.
type truth struct {
	calls  map[int][]*call
	writes map[int][]*write
}

type call struct {
	thread    int
	arguments []float64
	returned  bool
	result    float64
	tail      *call // the call that it ended with, which returns in its place
}

type write struct {
	thread, line  int
	before, after float64
	source        *write // what wrote the value that it copied, if anything did
}

// origin returns the write that first stored this one's value, and how often it has been copied since.
func (w *write) origin() (first *write, copies int) {
	for first = w; first.source != nil; first = first.source {
		copies++
	}
	return first, copies
}

// parseTruth reads a fact from each line: a letter, the thread, and numbers.
//
//	c function arguments...          a call
//	t function caller arguments...   a tail call; caller is the number of that call's fact
//	r call result                    a return
//	w variable source line value     a write
func parseTruth(text string) (truth, error) {
	t := truth{calls: map[int][]*call{}, writes: map[int][]*write{}}
	byFact := map[int]*call{}
	for number, line := range strings.Split(strings.TrimSpace(text), "\n") {
		kind, rest, _ := strings.Cut(line, " ")
		numbers, err := parseNumbers(rest)
		if err != nil || len(numbers) < 2 {
			return t, fmt.Errorf("the program wrote %q, which is no fact", line)
		}
		thread, subject, numbers := int(numbers[0]), int(numbers[1]), numbers[2:]
		switch kind {
		case "c", "t":
			c := &call{thread: thread, arguments: numbers}
			if kind == "t" {
				byFact[int(numbers[0])].tail, c.arguments = c, numbers[1:]
			}
			byFact[number], t.calls[subject] = c, append(t.calls[subject], c)
		case "r":
			for c := byFact[subject]; c != nil; c = c.tail {
				c.returned, c.result = true, numbers[0]
			}
		case "w":
			w := &write{thread: thread, source: t.lastWrite(int(numbers[0])), line: int(numbers[1]), after: numbers[2]}
			if previous := t.lastWrite(subject); previous != nil {
				w.before = previous.after
			}
			t.writes[subject] = append(t.writes[subject], w)
		}
	}
	return t, nil
}

func (t truth) lastWrite(variable int) *write {
	if writes := t.writes[variable]; len(writes) > 0 {
		return writes[len(writes)-1]
	}
	return nil
}

func parseNumbers(text string) (numbers []float64, err error) {
	for field := range strings.FieldsSeq(text) {
		number, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}
