package diagnose

import (
	"slices"

	"github.com/rrscope/rrscope/app/internal/analysis"
)

// foldRecursion keeps one turn of a deep recursion in the stack.
func (e *examiner) foldRecursion() error {
	recursion, err := e.Scripts.Recursion(e.Ctx)
	if recursion != nil {
		e.Diagnosis.Recursion = recursion.String()
		e.Scene.Stack = slices.DeleteFunc(e.Scene.Stack, func(f analysis.StackFrame) bool {
			return f.FrameNum >= recursion.First+recursion.Period && f.FrameNum > e.FrameNum
		})
	}
	return err
}
