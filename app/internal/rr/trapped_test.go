package rr_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/moment"
	"github.com/rrscope/rrscope/app/rsp"
)

func whole(t *testing.T, c *rr.Cursor, m moment.Moment) moment.Moment {
	t.Helper()
	check(t, c.Seek(m))
	m = must(c.Now())
	m.Clock = 0
	return m
}

// told returns what a search tells an analysis, in a form that does not depend on the back end.
func told(t *testing.T, c *rr.Cursor, search func(timeline.Query, timeline.Visitor) error, q timeline.Query) (lines []string) {
	t.Helper()
	for _, r := range all(t, search, q) {
		switch r.Kind {
		case timeline.Hit:
			lines = append(lines, fmt.Sprint("hit ", whole(t, c, r.At), r.Site, r.Unreadable, r.Unreadable || len(r.Values) == 0 || r.Values[0] > 1002))
		case timeline.Step:
			regs, flags, fsBase := r.Registers()
			lines = append(lines, fmt.Sprint("step ", regs, flags&0x8d5, fsBase))
		case timeline.Leave:
			lines = append(lines, fmt.Sprint("leave ", whole(t, c, r.At), r.Range, r.After))
		default:
			lines = append(lines, fmt.Sprint(r.Kind, whole(t, c, r.At), r.Range, r.Before, r.After))
		}
	}
	return lines
}

func testBackEndsAgree(t *testing.T, r recording) {
	logged := r.open(t)
	r.engines = r.trapping
	trapped := r.open(t)
	if !logged.HasLog() || trapped.HasLog() {
		t.Fatal("the two cursors should differ in their back ends")
	}
	hits := all(t, logged.Forward, r.marks())
	from, until := whole(t, logged, hits[97].At), whole(t, logged, hits[104].At)
	slot := must(logged.Registers())[rsp.RSP]
	within := func(q timeline.Query) timeline.Query {
		q.From, q.Until = from, until
		return q
	}
	mark, program := r.symbols["mark"], timeline.Program{}
	rare := program.Require(rsp.Within(rsp.RDI, 1000, 5)).Register(rsp.RDI)
	counter := []timeline.Range{timeline.Bytes(r.symbols["counter"], 8)}
	for name, c := range map[string]struct {
		timeline.Query
		onlyForwards bool
	}{
		"a condition":   {Query: timeline.Query{Sites: []timeline.Site{{Address: mark, Program: rare, Values: 1}}}},
		"a bad pointer": {Query: within(timeline.Query{Sites: []timeline.Site{{Address: mark, Program: program.Word(rsp.RDI, 0), Values: 1}}})},
		"writes":        {Query: within(r.writesTo("counter"))},
		"accesses":      {Query: within(timeline.Query{Watch: timeline.Accesses, Ranges: counter, Sites: r.marks().Sites})},
		"the kernel":    {Query: timeline.Query{Watch: timeline.Writes, Ranges: r.writesTo("piped").Ranges, From: from, Until: whole(t, logged, hits[2001].At)}},
		"steps":         {Query: timeline.Query{Watch: timeline.Steps, Ranges: counter, From: whole(t, logged, hits[103].At), Until: until}},
		"returns":       {within(timeline.Query{Watch: timeline.Returns, Sites: []timeline.Site{{Address: mark, Program: program.ExpectReturn()}}}), true},
		"a leave":       {timeline.Query{Watch: timeline.Leaves, Ranges: []timeline.Range{timeline.Bytes(slot, 8)}, From: until, Until: whole(t, logged, hits[105].At)}, true},
	} {
		want, got := told(t, logged, logged.Forward, c.Query), told(t, trapped, trapped.Forward, c.Query)
		if c.Watch == timeline.Leaves || c.Watch == timeline.Returns { // the log also has those of later calls in the same slot
			want = slices.DeleteFunc(want, func(line string) bool { return !slices.Contains(got, line) && line[0] == 'l' })
			if leaves := slices.DeleteFunc(slices.Clone(got), func(line string) bool { return line[0] != 'l' }); len(leaves) != max(1, len(got)/2) {
				t.Errorf("%s: %q", name, got)
			}
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: by traps\n%q, by the log\n%q", name, got, want)
		}
		if c.onlyForwards {
			continue
		}
		got = told(t, trapped, trapped.Backward, c.Query)
		if slices.Reverse(got); !slices.Equal(got, want) {
			t.Errorf("%s: backwards by traps\n%q, by the log\n%q", name, got, want)
		}
	}
}

// rr stops at each byte of a string instruction.
func testAFillByTrapsIsOneWrite(t *testing.T, r recording) {
	logged := r.open(t)
	until := whole(t, logged, all(t, logged.Forward, r.marks())[2001].At)
	r.engines = r.trapping
	word := timeline.Bytes(r.symbols["block"]+5000, 4)
	last := must(timeline.Last(r.open(t), timeline.Query{Watch: timeline.Writes, Ranges: []timeline.Range{word}, Until: until}, nil))
	if last == nil || last.Range.Start > word.Start || last.Range.End < word.End || last.Before != 0 || last.After != 0x01010101 {
		t.Errorf("memset's write of %v is %+v", word, last)
	}
}
