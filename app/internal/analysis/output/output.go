// Package output lists what a recording printed.
package output

import (
	"context"
	"regexp"
	"strings"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
)

// OutputRequest asks for a trace's output.
type OutputRequest struct {
	Trace   string `json:"trace,omitempty" jsonschema:"A name or path from traces_list or record. Omit it for the latest."`
	Pattern string `json:"pattern,omitempty" jsonschema:"A regular expression that lines must contain. One with no capital letters matches either case."`
	view.Page
}

// List lists the lines that any process wrote to stdout and stderr.
func List(ctx context.Context, s *analysis.Desk, request OutputRequest) (Output, error) {
	return list(ctx, s, request, true)
}

// Read is List without the lines that did the printing, so it needs no replay.
func Read(ctx context.Context, s *analysis.Desk, request OutputRequest) (Output, error) {
	return list(ctx, s, request, false)
}

func list(ctx context.Context, s *analysis.Desk, request OutputRequest, withPrinters bool) (Output, error) {
	pattern, err := compilePattern(request.Pattern)
	if err != nil {
		return Output{}, err
	}
	trace, err := s.Traces.Find(request.Trace)
	if err != nil {
		return Output{}, err
	}
	rows, _, progress, err := answers.PageOf[row](ctx, s.Answers, answers.PageRequest{
		Question: answers.Ask(trace.ID, "output_lines", pattern.String()), Page: request.Page, Limit: answers.MaxPage,
		Body: func(ctx context.Context, out *answers.Scan) error {
			skip := out.Count()
			for line, err := range s.Traces.Lines(ctx, trace) {
				if err == nil && pattern.MatchString(line.Text) {
					if skip--; skip < 0 {
						at := line.At.String()
						err = answers.Add(out, row{OutputLine{Text: line.Text, Stream: line.Stream, Pid: line.Pid, Moment: at}, line.Offset}, at)
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	})
	output := Output{Lines: make([]OutputLine, len(rows)), Progress: progress}
	for i, r := range rows {
		output.Lines[i] = r.OutputLine
	}
	if err == nil && withPrinters && len(rows) > 0 && (progress.Total <= placedLines || pattern.String() != "") {
		err = output.addPrinters(ctx, s, trace, rows)
	}
	return output, session.Cause(ctx, err)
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
