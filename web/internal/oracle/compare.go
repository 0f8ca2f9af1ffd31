package oracle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rrscope/rrscope/web/webtest"
)

// Each answer and the truth are put into the same words, a row to a line, and then compared as text.

const (
	condition    = "a0 > 1"
	optimisedOut = "<optimized out>"

	// A value that was copied more often is followed only to its last writer, which keeps a seed quick.
	maxCopies = 10
	maxHops   = 40
)

func spelled(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// respelled puts a reply's number in the spelling of spelled, and leaves other text alone.
func respelled(text string) string {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return spelled(number)
	}
	return text
}

func firstDifference(got, want []string) error {
	for i := range max(len(got), len(want)) {
		if g, w := rowAt(got, i), rowAt(want, i); g != w {
			return fmt.Errorf("%d rows, want %d; row %d is %q, want %q", len(got), len(want), i+1, g, w)
		}
	}
	return nil
}

func rowAt(rows []string, i int) string {
	if i < len(rows) {
		return rows[i]
	}
	return ""
}

func (c *checker) checkCalls(ctx context.Context, f *function) error {
	results := !f.inlined && !f.library
	hits, err := c.rows(ctx, "calls", "hits", webtest.Args{"location": f.name, "return_values": results})
	if err != nil {
		return err
	}
	return c.compareCalls(f, hits, c.calls[f.number], results)
}

func (c *checker) checkCondition(ctx context.Context, f *function) error {
	hits, err := c.rows(ctx, "calls", "hits", webtest.Args{"location": f.name, "condition": condition})
	if err != nil {
		return err
	}
	matching := slices.DeleteFunc(slices.Clone(c.calls[f.number]), func(c *call) bool { return c.arguments[0] <= 1 })
	return c.compareCalls(f, hits, matching, false)
}

// compareCalls goes thread by thread, because another thread can run between a call's fact and its entry.
func (c *checker) compareCalls(f *function, hits []webtest.Reply, calls []*call, results bool) error {
	calls = slices.SortedStableFunc(slices.Values(calls), func(a, b *call) int { return a.thread - b.thread })
	slices.SortStableFunc(hits, func(a, b webtest.Reply) int { return a.Int("thread_id") - b.Int("thread_id") })
	var got, want []string
	for i, hit := range hits {
		arguments := joined(f, func(n int) string {
			value := hit.Str(fmt.Sprint("args.a", n))
			if value == optimisedOut && c.mayLoseArguments(f) && i < len(calls) {
				return spelled(calls[i].arguments[n])
			}
			return respelled(value)
		})
		name, ending := hit.Str("function"), respelled(hit.Str("return_value"))
		if f.library && strings.Contains(name, f.name) { // the processor's variant has a longer name
			name = f.name
		}
		if hit.Bool("threw") {
			ending = "threw"
		}
		got = append(got, callRow(hit.Int("thread_id"), name, arguments, ending, results))
	}
	for _, call := range calls {
		ending := "threw"
		if call.returned {
			ending = spelled(call.result)
		}
		want = append(want, callRow(call.thread, f.name, joined(f, func(n int) string { return spelled(call.arguments[n]) }), ending, results))
	}
	return firstDifference(got, want)
}

// mayLoseArguments reports whether the debug info may have no place for them at the function's entry.
func (c *checker) mayLoseArguments(f *function) bool {
	return c.has(Optimised) && (f.inlined || (f.loopFirst && c.has(Clang)))
}

func callRow(thread int, function, arguments, ending string, withEnding bool) string {
	row := fmt.Sprintf("thread %d: %s(%s)", thread, function, arguments)
	if withEnding {
		row += " = " + cmp.Or(ending, "nothing")
	}
	return row
}

func writerRow(thread, line int, value string) string {
	return fmt.Sprintf("thread %d, line %d: %s", thread, line, value)
}

func (c *checker) checkHistory(ctx context.Context, v variable, writes []*write) error {
	rows, err := c.rows(ctx, "value_history", "writes", webtest.Args{"expression": v.name})
	if err != nil {
		return err
	}
	var got, want []string
	for _, row := range rows {
		got = append(got, writerRow(row.Int("thread_id"), row.Int("line"), respelled(row.Str("before"))+" to "+respelled(row.Str("after"))))
	}
	for _, w := range writes {
		want = append(want, writerRow(w.thread, w.line, spelled(w.before)+" to "+spelled(w.after)))
	}
	return firstDifference(got, want)
}

// checkOrigin wants the last write as the first hop, and the write that first stored the value as any hop.
func (c *checker) checkOrigin(ctx context.Context, v variable, last *write) error {
	if last == nil {
		hops, ending, err := c.chain(ctx, v, 1)
		if err == nil && (len(hops) > 0 || ending != "initial") {
			return fmt.Errorf("nothing wrote it, but the chain is %q and ends as %s", hops, ending)
		}
		return err
	}
	first, copies := last.origin()
	depth := maxHops
	if copies > maxCopies {
		first, depth = last, 1
	}
	hops, ending, err := c.chain(ctx, v, depth)
	if err != nil {
		return err
	}
	if want := writerRow(last.thread, last.line, spelled(last.after)); rowAt(hops, 0) != want {
		return fmt.Errorf("the writer is %q, want %q; the chain ends as %s", rowAt(hops, 0), want, ending)
	}
	place := writerRow(first.thread, first.line, "") // its value may be memset's byte
	if !slices.ContainsFunc(hops, func(hop string) bool { return strings.HasPrefix(hop, place) }) {
		return fmt.Errorf("the chain %q ends as %s, without %q", hops, ending, place)
	}
	return nil
}

func (c *checker) chain(ctx context.Context, v variable, depth int) (hops []string, ending string, err error) {
	reply, err := c.ask(ctx, "value_origin", webtest.Args{"expression": v.name, "depth": depth})
	for _, hop := range reply.List("hops") {
		hops = append(hops, writerRow(hop.Int("thread_id"), hop.Int("line"), respelled(hop.Str("value"))))
	}
	return hops, reply.Str("end.reason"), err
}
