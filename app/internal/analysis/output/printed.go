package output

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis"
	"github.com/rrscope/rrscope/app/internal/analysis/origin"
	"github.com/rrscope/rrscope/app/internal/answers"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/replay"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// placedLines is how many lines of a page get the place that printed them. Each costs a search of a replay.
const placedLines = 20

// addPrinters says who printed the first lines, as far as the reply has room. The lines stand even if that fails.
func (o *Output) addPrinters(ctx context.Context, s *analysis.Desk, trace *traces.Trace, rows []row) error {
	rows = rows[:min(len(rows), placedLines)]
	printers, err := answers.Recall(ctx, s.Answers, answers.Ask(trace.ID, "printers", rows), func() ([]*origin.Event, error) {
		return printersOf(ctx, s, trace, rows)
	})
	if err != nil && ctx.Err() == nil {
		o.Caveat, err = "The lines of code that printed these could not be found. "+view.Shorten(err.Error(), 500), nil
	}
	encoded, _ := view.Marshal(o) // only text and numbers
	room := view.Budget + (view.MaxReply-view.Budget)/2 - len(encoded)
	for i, printer := range printers {
		if encoded, _ = view.Marshal(printer); len(encoded) < room {
			o.Lines[i].Printed, room = printer, room-len(encoded)-len(`,"printed":`)
		}
	}
	return err
}

func printersOf(ctx context.Context, s *analysis.Desk, trace *traces.Trace, rows []row) (printers []*origin.Event, err error) {
	for _, line := range rows {
		call, err := moment.Parse(line.Moment)
		if err != nil {
			return nil, err
		}
		target, err := replay.TargetOf(trace, call)
		if err != nil {
			return nil, err
		}
		if err := s.Drive(ctx, target, func(r *analysis.Probe) error {
			if !r.HasLog() {
				return rr.NeedsLog("That")
			}
			printer, err := origin.Printer(r, origin.Byte{Call: call, Offset: line.Offset})
			printers = append(printers, printer)
			return err
		}); err != nil {
			return nil, err
		}
	}
	return printers, nil
}
