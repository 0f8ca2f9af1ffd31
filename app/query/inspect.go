package query

import (
	"context"

	"github.com/rrscope/rrscope/app/internal/analysis/inspect"
	"github.com/rrscope/rrscope/app/session"
)

// Where a person looks from, and what they see.
type (
	Viewpoint   = inspect.Viewpoint
	Sight       = inspect.Sight
	SeenTask    = inspect.Task
	SeenValue   = inspect.Value
	OpenedValue = inspect.Opened
	Course      = inspect.Course
)

// Look returns what can be seen from a viewpoint.
func (s *Service) Look(ctx context.Context, v Viewpoint) (Sight, error) {
	return inspect.Look(ctx, s.desk, v)
}

// CourseAt tells which lines of a frame's function ran in that call.
func (s *Service) CourseAt(ctx context.Context, v Viewpoint) (Course, error) {
	return inspect.CourseAt(ctx, s.desk, v)
}

// OpenAt evaluates an expression at a viewpoint, and returns a page of its parts.
func (s *Service) OpenAt(ctx context.Context, v Viewpoint, expression string, first int) (OpenedValue, error) {
	return inspect.Open(ctx, s.desk, v, expression, first)
}

// StepFrom returns where one step by lines leads from a viewpoint. No session moves.
func (s *Service) StepFrom(ctx context.Context, v Viewpoint, motion session.Motion) (session.Stop, error) {
	return inspect.Step(ctx, s.desk, v, motion)
}
