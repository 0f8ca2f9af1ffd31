package query

import (
	"context"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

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
			for line, err := range s.traces.Lines(ctx, trace) {
				if err == nil && pattern.MatchString(line.Text) {
					if skip--; skip < 0 {
						at := line.At.String()
						err = add(out, OutputLine{Text: line.Text, Stream: line.Stream, Pid: line.Pid, Moment: at}, at)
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
