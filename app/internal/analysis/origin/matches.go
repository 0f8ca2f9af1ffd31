package origin

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

const (
	mostMatches = 10_000
	// The output is searched in batches. Each keeps so much of the one before, which is more than any match.
	batchSize, batchOverlap = 1 << 20, 1 << 15
	// lineMargin is how much of a long line is shown on each side of a match.
	lineMargin = 100
)

// colour is a terminal's escape, which a copy of the text does not have.
const colour = `(?:\x1b\[[0-9;]*[mK])`

// Byte is one that a system call wrote.
type Byte struct {
	Call   moment.Moment // as it returned
	Offset int64         // in all that it wrote
}

// piece is bytes of one call, from a position in a text on.
type piece struct {
	Byte
	position int
}

// match is an occurrence of the text.
type match struct {
	Match
	text   []byte
	pieces []piece
	whole  bool // it neither starts nor ends within a word or a number
}

// byteAt returns the one at a position in the match's text.
func (m match) byteAt(position int) Byte {
	p := m.pieces[lastPiece(m.pieces, position)]
	return Byte{p.Call, p.Offset + int64(position-p.position)}
}

func lastPiece(pieces []piece, position int) int {
	after, _ := slices.BinarySearchFunc(pieces, position+1, func(p piece, end int) int { return cmp.Compare(p.position, end) })
	return after - 1
}

// patternOf matches a text whatever the spaces, line ends and colours in it.
func patternOf(text string) string {
	var words []string
	for word := range strings.FieldsSeq(regexp.MustCompile(colour).ReplaceAllString(strings.ToValidUTF8(text, ""), "")) {
		var letters []string
		for _, letter := range word {
			letters = append(letters, regexp.QuoteMeta(string(letter)))
		}
		words = append(words, strings.Join(letters, colour+"*"))
	}
	return strings.Join(words, `(?:\s|`+colour+`)+`)
}

// findMatches returns the occurrences of a text, in order. It prefers those in the same case, and then those of whole words.
func findMatches(ctx context.Context, s *analysis.Desk, trace *traces.Trace, text string) (found []match, err error) {
	for _, flags := range []string{"", "(?i)"} {
		if found, err = search(ctx, s, trace, regexp.MustCompile(flags+patternOf(text))); len(found) > 0 || err != nil {
			break
		}
	}
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, fault.New(fault.NotFound, "%s never wrote %.200q to stdout or stderr.", trace.Name, text).
			Then("Copy a short piece of one line from output. Text that was still in a buffer when the program died was never written.")
	}
	if slices.ContainsFunc(found, func(m match) bool { return m.whole }) {
		found = slices.DeleteFunc(found, func(m match) bool { return !m.whole })
	}
	slices.SortStableFunc(found, func(a, b match) int { return cmp.Compare(a.byteAt(0).Call.Event, b.byteAt(0).Call.Event) })
	for i := range found {
		found[i].Occurrence = i + 1
	}
	return found, nil
}

// outlet is what one process has written to one stream, and has yet to be searched.
type outlet struct {
	Match
	text   []byte
	pieces []piece
	from   int // the position after the last match
}

func search(ctx context.Context, s *analysis.Desk, trace *traces.Trace, pattern *regexp.Regexp) (found []match, err error) {
	var outlets []*outlet
	var next Byte
	for write, err := range s.Traces.Writes(ctx, trace) {
		if err != nil {
			return nil, err
		}
		source := Match{Pid: write.Pid, Stream: write.Stream}
		at := slices.IndexFunc(outlets, func(o *outlet) bool { return o.Match == source })
		if at < 0 {
			at, outlets = len(outlets), append(outlets, &outlet{Match: source})
		}
		if next.Call != write.Moment {
			next = Byte{Call: write.Moment}
		}
		o := outlets[at]
		o.pieces, o.text = append(o.pieces, piece{next, len(o.text)}), append(o.text, write.Data...)
		if next.Offset += int64(len(write.Data)); len(o.text) > batchSize {
			found = o.search(pattern, found, len(o.text)-batchOverlap)
		}
		if len(found) > mostMatches {
			break
		}
	}
	for _, o := range outlets {
		found = o.search(pattern, found, len(o.text))
	}
	if len(found) > mostMatches {
		return nil, fault.New(fault.Limit, "That text occurs more than %d times in the output.", mostMatches).Then("Give more of its line.")
	}
	return found, nil
}

// search adds the matches that start before a position, and forgets most of what lies before that.
func (o *outlet) search(pattern *regexp.Regexp, found []match, until int) []match {
	from := o.from
	for _, span := range pattern.FindAllIndex(o.text[from:], mostMatches+1) {
		if span[0]+from < until {
			found, o.from = append(found, o.matchAt(span[0]+from, span[1]+from)), span[1]+from
		}
	}
	if keep := until - lineMargin; keep > 0 {
		o.pieces, o.text, o.from = piecesOf(o.pieces, keep, len(o.text)), slices.Clone(o.text[keep:]), max(o.from, until)-keep
	}
	return found
}

// piecesOf returns those of a part of a text, counted from its start.
func piecesOf(all []piece, start, end int) []piece {
	pieces := slices.Clone(all[lastPiece(all, start) : lastPiece(all, end-1)+1])
	for i := range pieces {
		pieces[i].position -= start
	}
	return pieces
}

func (o *outlet) matchAt(start, end int) match {
	before, after := o.text[max(0, start-lineMargin):start], o.text[end:min(len(o.text), end+lineMargin)]
	before = before[bytes.LastIndexByte(before, '\n')+1:]
	after, _, _ = bytes.Cut(after, []byte("\n"))
	m := match{Match: o.Match, text: slices.Clone(o.text[start:end]), pieces: piecesOf(o.pieces, start, end)}
	m.Text = view.Shorten(view.Printable(strings.TrimRight(string(slices.Concat(before, m.text, after)), "\r")), 400)
	m.whole = !joins(before, m.text) && !joins(m.text, after)
	return m
}

// joins reports whether a word or a number runs from one text into the next.
func joins(first, second []byte) bool {
	last, _ := utf8.DecodeLastRune(first)
	next, _ := utf8.DecodeRune(second)
	return (unicode.IsDigit(last) && unicode.IsDigit(next)) || (unicode.IsLetter(last) && unicode.IsLetter(next))
}

// part is a number or a word in a match.
type part struct {
	text     string
	position int // of the byte that is followed for it
}

func (p part) isNumber() bool { return p.text[0] == '-' || unicode.IsDigit(rune(p.text[0])) }

var (
	numberOrWord = regexp.MustCompile(colour + `|0x[0-9a-fA-F]+|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|[\pL_][\pL\d_]*`)
	bareHex      = regexp.MustCompile(`^\d([0-9a-f]+|[0-9A-F]+)\b`)
	// A test's message tells what was wanted, and a message often starts with its own place in the source.
	leadsToNoResult = regexp.MustCompile(`(?i)(\b(want(ed)?|expect(ed|s)?|should be)\W*|\.\w+:(\d+:)?)$`)
)

// parts returns the pieces of a match that may be the wrong value, the likeliest first: numbers before words, and the last first.
func (m match) parts() (parts []part) {
	var ranked [3][]part
	for _, span := range slices.Backward(numberOrWord.FindAllIndex(m.text, -1)) {
		p, rank := part{text: string(m.text[span[0]:span[1]]), position: span[0]}, 1
		if p.text[0] == '\x1b' {
			continue
		} else if p.isNumber() {
			p.position, rank = span[0]+tellingDigit(p.text), 0
		}
		if leadsToNoResult.Match(m.text[:span[0]]) {
			rank = 2
		}
		if hex := string(bareHex.Find(m.text[span[0]:])); len(hex) > len(p.text) && unicode.IsDigit(rune(hex[len(hex)-1])) {
			p.text = hex
		} else if len(hex) > len(p.text) { // if it is no such thing, as in 3d, its last letter is fixed text
			ranked[rank] = append(ranked[rank], part{text: hex, position: span[0] + len(hex) - 1})
		}
		ranked[rank] = append(ranked[rank], p)
	}
	if parts = slices.Concat(ranked[:]...); len(parts) == 0 {
		return []part{{text: string(m.text)}}
	}
	return parts
}

// tellingDigit returns the place of a digit that is no padding.
func tellingDigit(number string) int {
	mantissa, _, _ := strings.Cut(number, "e")
	if at := strings.IndexAny(mantissa, "123456789"); at >= 0 && strings.Contains(mantissa, ".") {
		return at
	}
	return len(mantissa) - 1
}
