package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/rrscope/rrscope/app/fault"
)

func untilCancelled(ctx context.Context) (json.RawMessage, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestWorkPastTheLimitIsRefusedAndStopEndsTheRest(t *testing.T) {
	running := New()
	var started []*Job
	for range MaxRunning {
		job, err := running.Start(t.Context(), "", untilCancelled)
		if err != nil {
			t.Fatal(err)
		}
		started = append(started, job)
	}
	if _, err := running.Start(t.Context(), "", untilCancelled); fault.CodeOf(err) != fault.Limit {
		t.Errorf("one too many: %v", err)
	}
	running.Stop()
	for _, job := range started {
		if _, err := job.Result(); !errors.Is(err, ErrStopping) {
			t.Fatalf("a cancelled job: %v", err)
		}
	}
	if _, err := running.Start(t.Context(), "", untilCancelled); !errors.Is(err, ErrStopping) {
		t.Errorf("after Stop: %v", err)
	}
	if _, err := running.Find(started[0].ID); running.Running() != 0 || err == nil {
		t.Error("jobs that were never handed off are still held")
	}
}

func TestCancelReturnsAfterTheWorkAndKeepsItsResult(t *testing.T) {
	running := New()
	job, _ := running.Start(t.Context(), "", func(ctx context.Context) (json.RawMessage, error) {
		<-ctx.Done()
		return json.RawMessage(`{"partial":true}`), nil
	})
	running.Keep(job)
	if err := running.Cancel(t.Context(), job.ID); err != nil || running.Running() != 0 {
		t.Fatal(err, running.Running())
	}
	found, err := running.Find(job.ID)
	if err != nil {
		t.Fatal(err)
	}
	if reply, err := found.Result(); string(reply) != `{"partial":true}` {
		t.Error(string(reply), err)
	}
}
