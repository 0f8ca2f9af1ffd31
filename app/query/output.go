package query

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// maxOutputLine is where a longer line is broken in two.
const maxOutputLine = 2000

// OutputRequest asks for a trace's output.
type OutputRequest struct {
	Trace   string `json:"trace,omitempty" jsonschema:"A name or path from traces_list or record. Omit it for the latest."`
	Pattern string `json:"pattern,omitempty" jsonschema:"A regular expression that lines must contain. One with no capital letters matches either case."`
	view.Page
}

// Output lists the lines that any process wrote to stdout and stderr.
func (s *Service) Output(ctx context.Context, request OutputRequest) (Output, error) {
	pattern, err := compilePattern(request.Pattern)
	if err != nil {
		return Output{}, err
	}
	trace, err := s.traces.Find(request.Trace)
	if err != nil {
		return Output{}, err
	}
	lines, _, progress, err := page[OutputLine](ctx, s, pageRequest{
		question: ask(trace.ID, "output", pattern.String()), Page: request.Page, limit: maxPage,
		body: func(ctx context.Context, out *scan) error {
			skip := out.count()
			for line, err := range s.lines(ctx, trace) {
				if err == nil && pattern.MatchString(line.Text) {
					if skip--; skip < 0 {
						err = add(out, line, line.Moment)
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	})
	return Output{Lines: lines, Progress: progress}, session.Cause(ctx, err)
}

func compilePattern(text string) (*regexp.Regexp, error) {
	if text = strings.TrimRight(text, "\r\n"); len(text) > session.MaxExpression {
		return nil, fault.New(fault.Limit, "The pattern is longer than %d bytes.", session.MaxExpression)
	}
	if _, err := regexp.Compile(text); err != nil {
		return nil, fault.New(fault.Invalid, "The pattern is not a regular expression: %v.", err).Then(`Put \ before any of ()[]{}*+?.|^$ that you mean literally.`)
	}
	if text != "" && text == strings.ToLower(text) {
		text = "(?i)" + text
	}
	return regexp.Compile(text)
}

type outlet struct {
	pid    int
	stream string
}

// partial is a line that has not ended. Its moment is that of its first piece.
type partial struct {
	text   []byte
	moment string
	event  int64
}

// lines joins and splits writes into lines, in the order in which they ended.
func (s *Service) lines(ctx context.Context, trace *traces.Trace) iter.Seq2[OutputLine, error] {
	return func(yield func(OutputLine, error) bool) {
		open := map[outlet]*partial{}
		end := func(o outlet) bool {
			p := open[o]
			delete(open, o)
			text := view.Printable(string(bytes.TrimRight(p.text, "\r\n")))
			return yield(OutputLine{Text: text, Stream: o.stream, Pid: o.pid, Moment: p.moment}, nil)
		}
		for write, err := range s.traces.Writes(ctx, trace) {
			if err != nil {
				yield(OutputLine{}, err)
				return
			}
			o, at := outlet{write.Pid, write.Stream}, write.Moment.String()
			for line := range bytes.Lines(write.Data) {
				for piece := range slices.Chunk(line, maxOutputLine) {
					if open[o] == nil {
						open[o] = &partial{moment: at, event: write.Moment.Event}
					}
					p := open[o]
					if p.text = append(p.text, piece...); (piece[len(piece)-1] == '\n' || len(p.text) >= maxOutputLine) && !end(o) {
						return
					}
				}
			}
		}
		for _, o := range slices.SortedFunc(maps.Keys(open), func(a, b outlet) int { return cmp.Compare(open[a].event, open[b].event) }) {
			if !end(o) {
				return
			}
		}
	}
}
