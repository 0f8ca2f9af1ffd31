package tools_test

import (
	"context"
	"strings"
	"testing"

	"github.com/rrscope/rrscope/web/tools"
	"github.com/rrscope/rrscope/web/webtest"
)

type explosive struct{}

func (*explosive) UnmarshalJSON([]byte) error { panic("oops") }

// Arguments are read in a goroutine of the SDK's, before any job starts.
func TestAPanicOutsideAJobFailsOnlyThatCall(t *testing.T) {
	type input struct {
		Fuse explosive `json:"fuse"`
	}
	s := serving(t, 0, echo, tools.Declare("explode", func(context.Context, input) (struct{}, error) { return struct{}{}, nil }))
	if _, err := s.Try(t.Context(), "explode", webtest.Args{"fuse": webtest.Args{}}); err == nil || !strings.Contains(err.Error(), "hit a bug in rrscope: oops") {
		t.Errorf("got %v", err)
	}
	s.Call(t, "echo", webtest.Args{"name": "alive"})
}
