package sharing_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/internal/rr"
	"github.com/rrscope/rrscope/app/internal/sharing"
	"github.com/rrscope/rrscope/app/internal/timeline"
	"github.com/rrscope/rrscope/app/rrtrace"
	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/app/traces"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheWaysToSomeBytes(t *testing.T) {
	ctx, cfg := t.Context(), testkit.Config(t)
	a := must(app.Open(ctx, cfg))
	defer a.Close()
	program := testkit.Build(t, cfg.Workspace, "testdata/ways.c")
	trace := must(a.Traces.Find(string(must(a.Traces.Record(ctx, traces.RecordRequest{Command: []string{program}})).Trace)))
	var shared, second, first, moved uint64
	for line, err := range a.Traces.Lines(ctx, trace) {
		must(fmt.Sscan(must(line, err).Text, &shared, &second, &first, &moved))
	}
	processes := must(trace.Index()).Processes
	parent, child := rr.TargetAt(trace, processes[0], processes[0].End), rr.Target{Trace: trace, Process: processes[1]}
	type way struct {
		process int
		address uint64
	}
	for _, c := range []struct {
		name        string
		target      rr.Target
		address     uint64
		own, others []way
	}{
		{"mapped twice", parent, shared + 4100, []way{{0, shared + 4100}}, []way{{1, shared + 4100}, {0, second + 4}, {1, second + 4}}},
		{"inherited", child, shared, []way{{0, shared}, {1, shared}}, []way{{0, shared}}},
		{"moved", child, moved + 8, []way{{0, first + 8}, {0, moved + 8}, {1, moved + 8}}, nil},
		{"added by the move", parent, moved + 4096, []way{{0, moved + 4096}}, nil},
	} {
		memory := must(sharing.Of(ctx, c.target, timeline.Bytes(c.address, 4), c.target.LastEvent()))
		same := func(w sharing.Window, want way) bool {
			return w.Target.Process == processes[want.process] && w.Range.Start == want.address
		}
		if !slices.EqualFunc(memory.Own, c.own, same) || !slices.EqualFunc(memory.Others, c.others, same) {
			t.Errorf("%s: got %v, want %v and %v", c.name, memory, c.own, c.others)
		}
	}

	cause := must(sharing.CauseOf(ctx, parent, timeline.Bytes(shared+8, 1), parent.LastEvent()))
	if cause == nil || !cause.Target.Same(child) || rrtrace.SyscallName(cause.Syscall) != "pwrite64" {
		t.Errorf("the write to the file is put down to %+v", cause)
	}
	if vforked, _, err := sharing.VforkChild(parent, parent.LastEvent()); err != nil || vforked.Process != processes[2] {
		t.Errorf("the child of vfork is %+v (%v)", vforked, err)
	}
}
