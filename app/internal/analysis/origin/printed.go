package origin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	longestText = 2000
	// triedParts is how many parts of a text are tried, in search of one that is not fixed.
	triedParts   = 6
	shownMatches = 8
)

// OutputRequest asks where some printed text came from.
type OutputRequest struct {
	Trace      string `json:"trace,omitempty" jsonschema:"A name or path from record or traces_list. Omit it for the latest."`
	Text       string `json:"text" jsonschema:"The wrong output as it was printed, such as total=41. It is no pattern. A line or a piece of one is enough."`
	Part       string `json:"part,omitempty" jsonschema:"The number or word in the text that is wrong. Default: the last number that is not fixed text, or else the last such word."`
	Occurrence int    `json:"occurrence,omitempty" jsonschema:"Which one, if the text was printed more than once: 1 for the first, -1 for the last. Default: the first."`
	Passing    string `json:"passing,omitempty" jsonschema:"A trace of the same program that went right, to rank the suspects by. Default: the tests that passed, or the newest such trace that did not print the text."`
	Depth      int    `json:"depth,omitempty" min:"0" jsonschema:"As for value_origin."`
	view.Page
}

// printedFinding is a finding, and the state of the session that it opens.
type printedFinding struct {
	Finding finding
	Part    string
	Fixed   bool // the part is a literal of the line that printed it
	State   session.State
}

// FindPrinted follows some text back from the output to the value that was printed, and on to where that was made.
func FindPrinted(ctx context.Context, s *analysis.Desk, rank Contraster, request OutputRequest) (result OutputOrigin, err error) {
	if request.Text = strings.TrimSpace(request.Text); patternOf(request.Text) == "" {
		return result, fault.New(fault.Invalid, "The text is empty.").Then("Copy the wrong line, or a piece of it, from output.")
	} else if len(request.Text) > longestText {
		return result, fault.New(fault.Limit, "The text is longer than %d bytes.", longestText).Then("Give only the line that is wrong.")
	}
	trace, err := s.Traces.Find(request.Trace)
	if err != nil {
		return result, err
	}
	result, err = findPrinted(ctx, s, rank, trace, request)
	return result, session.Cause(ctx, err)
}

func findPrinted(ctx context.Context, s *analysis.Desk, rank Contraster, trace *traces.Trace, request OutputRequest) (result OutputOrigin, err error) {
	matches, err := findMatches(ctx, s, trace, request.Text)
	if err != nil {
		return result, err
	}
	chosen, err := choose(matches, request.Occurrence)
	if err != nil {
		return result, err
	}
	parts, err := partsOf(chosen, request.Part)
	if err != nil {
		return result, err
	}
	terms := []string{request.Text, request.Part, fmt.Sprint(chosen.Occurrence, request.Depth)}
	found, err := answers.Recall(ctx, s.Answers, answers.Ask(trace.ID, "output_origin", terms), func() (printedFinding, error) {
		return followParts(ctx, s, trace, chosen, parts, request.Depth)
	})
	if err != nil {
		return result, err
	}
	if ctx.Err() == nil {
		contrast, err := contrastOf(ctx, s, rank, trace, chosen, strings.TrimSpace(request.Passing))
		if contrast.addTo(&found.Finding); err != nil && ctx.Err() == nil {
			return result, err
		}
	}
	result = OutputOrigin{Trace: trace.Name, Match: chosen.Match, Part: found.Part, Occurrences: len(matches)}
	for _, m := range matches {
		if m.Occurrence != chosen.Occurrence && (len(result.Others) < shownMatches-1 || m.Occurrence == len(matches)) {
			m.Text = view.Shorten(m.Text, 120)
			result.Others = append(result.Others, m.Match)
		}
	}
	if result.SessionID, err = s.Sessions.OpenAt(context.WithoutCancel(ctx), trace, found.State, ""); err != nil {
		return result, err
	}
	result.Origin = found.Finding.word(result.SessionID, result.opening(found, parts, request), "printed")
	if err := result.page(request.Page, len(fmt.Sprint(result.Match, result.Others))); err != nil {
		return result, err
	}
	return result, answers.Keep(ctx, s.Answers, result.SessionID, "output_origin", request.Text, request.Page, result)
}

func choose(matches []match, occurrence int) (match, error) {
	at := cmp.Or(occurrence, 1) - 1
	if occurrence < 0 {
		at = len(matches) + occurrence
	}
	if at < 0 || at >= len(matches) {
		return match{}, fault.New(fault.Invalid, "There is no occurrence %d: the output has that text %s.", occurrence, times(len(matches)))
	}
	return matches[at], nil
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprint(n, " times")
}

// partsOf returns the parts to try, which are those that the caller named, if any.
func partsOf(m match, named string) ([]part, error) {
	if named = strings.TrimSpace(named); named == "" {
		return m.parts(), nil
	}
	if same := slices.DeleteFunc(m.parts(), func(p part) bool { return !strings.EqualFold(p.text, named) }); len(same) > 0 {
		return same, nil
	}
	at := strings.LastIndex(string(m.text), named)
	if at < 0 {
		return nil, fault.New(fault.Invalid, "%.100q is not part of the text %.200q.", named, m.text).Then("Give as part one number or word of the text, or leave it out.")
	}
	return []part{{named, at + match{text: []byte(named)}.parts()[0].position}}, nil
}

// followParts follows the first part that is not fixed text. If all are, the question is why they were printed at all.
func followParts(ctx context.Context, s *analysis.Desk, trace *traces.Trace, m match, parts []part, depth int) (printedFinding, error) {
	tried := append(slices.Clone(parts[:min(len(parts), triedParts)]), parts[0])
	if len(parts) == 1 {
		tried = tried[:1]
	}
	for i := 0; ; i++ {
		c := newChain(s, depth)
		c.printing = &printing{picky: i < len(tried)-1}
		c.Expression, c.Value = fmt.Sprintf("%q", tried[i].text), tried[i].text
		e, err := byteEntry(ctx, trace, m.byteAt(tried[i].position))
		if err == nil {
			err = c.pursue(ctx, e)
		}
		if err == nil && c.printing.state == nil {
			err = ctx.Err()
		}
		if !errors.Is(err, errFixedText) {
			return printedFinding{c.finding, tried[i].text, c.printing.fixed, *cmp.Or(c.printing.state, &session.State{})}, err
		}
	}
}

func (o OutputOrigin) opening(found printedFinding, parts []part, request OutputRequest) string {
	var text string
	if o.Occurrences > 1 {
		text = fmt.Sprintf("The output has that text %s. This is about number %d; occurrence chooses another. ", times(o.Occurrences), o.Match.Occurrence)
	}
	if hops := found.Finding.Hops; found.Fixed && (part{text: o.Part}).isNumber() && len(hops) > 0 && !strings.Contains(hops[0].Source, o.Part) {
		return text + fmt.Sprintf("%q is a constant where it was printed. If an optimising compiler worked it out, a build with -O0 shows how.", o.Part)
	} else if found.Fixed {
		return text + "That is fixed text, with no value in it."
	}
	text += fmt.Sprintf("This follows the %q in the text", view.Shorten(o.Part, 100))
	if request.Part == "" && slices.ContainsFunc(parts, func(p part) bool { return p.isNumber() && p.text != o.Part }) {
		text += "; part chooses another"
	}
	return text + "."
}
