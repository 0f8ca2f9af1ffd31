package traces

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/rrscope/rrscope/app/internal/verdict"
	"github.com/rrscope/rrscope/app/view"
)

// maxLine is where a longer line of output is broken in two.
const maxLine = 2000

// Line is one line that a process wrote.
type Line = verdict.Line

// Lines yields what any process wrote to stdout and stderr as lines, in the order in which they ended.
func (l *Library) Lines(ctx context.Context, t *Trace) iter.Seq2[Line, error] {
	return linesOf(l.Writes(ctx, t))
}

type outlet struct {
	pid    int
	stream string
}

// partial is a line that has not ended.
type partial struct {
	Line
	text []byte
}

func linesOf(writes iter.Seq2[Write, error]) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		open := map[outlet]*partial{}
		end := func(o outlet) bool {
			p := open[o]
			delete(open, o)
			p.Text = view.Printable(string(bytes.TrimRight(p.text, "\r\n")))
			return yield(p.Line, nil)
		}
		var next Line // where the next byte is
		for write, err := range writes {
			if err != nil {
				yield(Line{}, err)
				return
			}
			o := outlet{write.Pid, write.Stream}
			if next.At != write.Moment {
				next = Line{At: write.Moment}
			}
			for line := range bytes.Lines(write.Data) {
				for piece := range slices.Chunk(line, maxLine) {
					if open[o] == nil {
						open[o] = &partial{Line: Line{Stream: o.stream, Pid: o.pid, At: next.At, Offset: next.Offset}}
					}
					p := open[o]
					next.Offset += int64(len(piece))
					p.text, p.Done = append(p.text, piece...), write.Moment
					if (piece[len(piece)-1] == '\n' || len(p.text) >= maxLine) && !end(o) {
						return
					}
				}
			}
		}
		for _, o := range slices.SortedFunc(maps.Keys(open), func(a, b outlet) int { return cmp.Compare(open[a].At.Event, open[b].At.Event) }) {
			if !end(o) {
				return
			}
		}
	}
}
