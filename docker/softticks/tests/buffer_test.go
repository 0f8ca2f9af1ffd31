package tests

import (
	"path/filepath"
	"strings"
	"testing"
)

// A stop of softticks' own looks to rr like a call that has blocked, and rr then records the call in full.
func TestBufferedCallsNeedNoStop(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(scratch(t), "trace")
	r := recording{run(t, rr(t, "record", "-o", trace, compile(t, "buffered", "-pthread"))...), trace}
	r.expect(t, "100000 50\n", 0)
	r.replay(t)
	if events := strings.Count(mustRun(t, "rr", "dump", trace).stdout, "global_time"); events > 25_000 {
		t.Errorf("50,000 calls left %d events", events)
	}
}
