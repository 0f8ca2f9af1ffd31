package gdb

import (
	"context"

	"github.com/rrscope/rrscope/app/view"
)

// Opened is a value and a page of its parts.
type Opened struct {
	Value, Type string
	Total       *int // nil if only reading them all would tell
	Children    []view.Child
	More        bool
}

// Open returns count parts of an expression's value from position first on. It reads only those.
func (s Scripts) Open(ctx context.Context, expression string, first, count int) (Opened, error) {
	return Run[Opened](ctx, s, "children.page", struct {
		Expression string `json:"expression"`
		First      int    `json:"first"`
		Count      int    `json:"count"`
	}{expression, first, count})
}

// PythonStack returns the Python calls that the selected thread is in, if any, within so many bytes.
func (s Scripts) PythonStack(ctx context.Context, withLocals bool, budget int) (view.PythonStack, error) {
	const mostFrames, localsBudget = 100, 1500
	found, err := Run[struct {
		Frames []view.PythonFrame
		Note   string
	}](ctx, s, "pyframes.stack", struct {
		Count      int  `json:"count"`
		WithLocals bool `json:"with_locals"`
	}{mostFrames, withLocals})
	for i, frame := range found.Frames {
		found.Frames[i].Locals = view.Fit(view.Brief(frame.Locals, 300), min(localsBudget, budget/2))
	}
	stack := view.PythonStack{PythonFrames: view.Fit(found.Frames, budget), PythonNote: found.Note}
	if len(stack.PythonFrames) < len(found.Frames) || len(found.Frames) == mostFrames {
		stack.PythonNote = "These are the newest Python frames. Older ones were left out."
	}
	return stack, err
}

// LockName names the lock or condition variable that holds an address, as the selected thread's own code would, or returns "".
func (s Scripts) LockName(ctx context.Context, address uint64) (string, error) {
	return Run[string](ctx, s, "names.lock_name", map[string]uint64{"address": address})
}

// SetCondition gives a breakpoint a condition as print would read it.
func (s Scripts) SetCondition(ctx context.Context, number int, condition string) error {
	_, err := Run[none](ctx, s, "conditions.attach", struct {
		Number    int    `json:"number"`
		Condition string `json:"condition"`
		Force     bool   `json:"force"`
	}{Number: number, Condition: condition})
	return err
}

// ConditionStandIn starts the condition that gdb reports for one that the scripts test in its place.
const ConditionStandIn = "$_rrscope_holds("
