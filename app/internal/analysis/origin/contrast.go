package origin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// A chain shows how a value was made, and cannot tell which of its steps was wrong. A run that went right can.

const (
	// longestContrast is the longest recording that is compared unasked, since that takes several replays.
	longestContrast = 2 * time.Second
	triedPeers      = 3
	differs         = "differs"
)

// Contraster ranks the lines that may have led to some text by what they did only in its run.
// With no passing trace it goes by the tests that passed in the same one.
type Contraster func(ctx context.Context, trace, passing, text string) ([]Suspect, error)

// contrast is what a passing run says about the text.
type contrast struct {
	suspects []Suspect
	call     *view.Call // that gives the whole comparison, or nil if there is nothing to compare with
}

// contrastOf compares the trace with a run that went right, if the caller names one or the library has one.
func contrastOf(ctx context.Context, s *analysis.Desk, rank Contraster, trace *traces.Trace, m match, passing string) (c contrast, err error) {
	asked, failed := passing != "", trace.Facts.Failed != nil && *trace.Facts.Failed
	if !asked && !failed {
		if passing, err = peerWithout(ctx, s, trace, string(m.text)); passing == "" || err != nil {
			return c, err
		}
	}
	call := &view.Call{
		Tool: "compare", Arguments: view.Arguments{Trace: trace.Name, Passing: passing, Text: string(m.text)},
		Why: "To see where this run parts from one that went right.",
	}
	index, err := trace.Index()
	if err != nil {
		return c, err
	}
	if m.Occurrence > 1 || (!asked && index.Duration > longestContrast) { // a comparison follows the first occurrence
		if passing != "" {
			c.call = call
		}
		return c, nil
	}
	if c.suspects, err = rank(ctx, trace.Name, passing, string(m.text)); err == nil {
		c.call = call
	} else if !asked && ctx.Err() == nil {
		err = nil // most often there is no passing run, and the chain stands without one
	}
	return c, err
}

// peerWithout names the newest run of the same program that did not print a text, or is empty.
func peerWithout(ctx context.Context, s *analysis.Desk, trace *traces.Trace, text string) (string, error) {
	tried := 0
	for peer := range s.Traces.Peers(trace) {
		if _, err := findMatches(ctx, s, peer, text); err != nil && fault.CodeOf(err) == fault.NotFound {
			return peer.Name, nil
		} else if tried++; tried == triedPeers {
			break
		}
	}
	return "", ctx.Err()
}

// Differs returns a suspect for a line that a comparison has ranked, with the reasons that it gave.
func Differs(at Event, reasons string) Suspect { return Suspect{differs, at, reasons + "."} }

// addTo puts the contrast's suspects after those of the chain that no correct program has, and before the rest.
func (c contrast) addTo(f *finding) {
	var sure, unsure []Suspect
	for _, s := range f.Suspects {
		if s.Kind == "narrowed" || s.Kind == "overflow" {
			unsure = append(unsure, s)
		} else {
			sure = append(sure, s)
		}
	}
	f.Suspects, f.comparison = slices.Concat(sure, c.suspects, unsure), c.call
}

// suspectSentences quotes the first suspects. Those of a comparison are only a ranking, so they share a sentence.
func suspectSentences(suspects []Suspect) (sentences []string) {
	const quoted = 2
	for i, s := range suspects {
		switch {
		case s.Kind != differs && len(sentences) < quoted:
			sentences = append(sentences, fmt.Sprintf("Suspect %s: %s", analysis.Quote(s.Site), s.Description))
		case s.Kind == differs && (i == 0 || suspects[i-1].Kind != differs):
			text := fmt.Sprintf("Beside a run that went right, the most suspect line is %s. %s", analysis.Quote(s.Site), s.Description)
			var others []string
			for _, other := range suspects[i+1:] {
				if other.Kind == differs {
					others = append(others, other.Place.String())
				}
			}
			if len(others) > 0 {
				text += " Next come " + strings.Join(others, ", ") + "."
			}
			sentences = append(sentences, text)
		}
	}
	return sentences
}
