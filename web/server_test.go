package web_test

import (
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/webtest"
)

func TestJobFromBeforeARestart(t *testing.T) {
	s := webtest.Start(t)
	s.Restart(t)
	if got := s.CallErr(t, "wait", webtest.Args{"job_id": "x"}); !strings.Contains(got, "restarts") {
		t.Error(got)
	}
	if got := s.CallErr(t, "nope", nil); !strings.HasPrefix(got, "Unknown tool: nope") {
		t.Error(got)
	}
}
