package kills

import (
	"fmt"
	"maps"
	"strconv"
)

// question has an answer that arithmetic gives.
type question struct {
	tool      string
	arguments args
	list      string // the reply's field that has the rows
	field     string // a row's, which value gives
	value     func(row int) string
	rows      int

	acknowledged []string // whole rows, with their moments
}

func (r *trial) outputOf(trace string) *question {
	if r.outputs[trace] == nil {
		r.outputs[trace] = &question{
			tool: "output", arguments: args{"trace": trace}, list: "lines", field: "text", rows: outputLines,
			value: func(row int) string { return fmt.Sprint("line ", row) },
		}
	}
	return r.outputs[trace]
}

// newQuestion asks for the amounts that were added to a slot, or for their running total.
func (r *trial) newQuestion(slot int) *question {
	q := &question{
		tool: "calls", arguments: args{"session_id": r.asker, "location": "add", "condition": fmt.Sprint("slot == ", slot)},
		list: "hits", field: "args.amount", rows: rowsPerSlot,
		value: func(row int) string { return strconv.Itoa(slot + 1 + row*slots) },
	}
	if len(r.questions)%2 == 1 {
		q.tool, q.arguments = "value_history", args{"session_id": r.asker, "expression": fmt.Sprintf("totals[%d]", slot)}
		q.list, q.field = "writes", "after"
		q.value = func(row int) string { return strconv.Itoa((row+1)*(slot+1) + slots*row*(row+1)/2) }
	}
	r.questions = append(r.questions, q)
	return q
}

// read pages through an answer. Each row must be right, and the same as when it was given before.
func (r *trial) read(q *question) error {
	arguments, number := maps.Clone(q.arguments), 0
	for {
		page, err := r.call(q.tool, arguments)
		if err != nil {
			return err
		}
		for _, row := range page.List(q.list) {
			if number == len(q.acknowledged) {
				q.acknowledged, r.rows = append(q.acknowledged, row.Text), r.rows+1
			}
			if row.Str(q.field) != q.value(number) || row.Text != q.acknowledged[number] {
				r.t.Fatalf("%s %v: row %d is %s, want %s and %s", q.tool, q.arguments, number, row, q.value(number), q.acknowledged[number])
			}
			number++
		}
		if page.Str("cursor") == "" {
			break
		}
		arguments["cursor"] = page.Str("cursor")
	}
	if number != q.rows {
		r.t.Fatalf("%s %v has %d rows, want %d", q.tool, q.arguments, number, q.rows)
	}
	return nil
}
