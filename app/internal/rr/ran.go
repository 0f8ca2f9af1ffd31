package rr

import "github.com/rrscope/rrscope/app/internal/timeline"

// Ran returns the parts of some ranges of code that the target ever ran, from the pass's summaries.
// Like them it may claim too much, and never too little. It needs the log.
func (c *Cursor) Ran(code []timeline.Range) ([]timeline.Range, error) {
	return ask(c, false, func(e *engine) (ran []timeline.Range, err error) {
		if err := e.leaveDiversion(); err != nil {
			return nil, err
		}
		if err := e.cover(never); err != nil {
			return nil, err
		}
		words, _, err := e.channel.ask(findRan, request{}.ranges(code), nil)
		for ; len(words) >= 2; words = words[2:] {
			ran = append(ran, timeline.Range{Start: words[0], End: words[1]})
		}
		return ran, err
	})
}
