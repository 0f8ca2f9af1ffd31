package tools

import "context"

// Declare lets tests of the whole path serve tools of their own.
func Declare[In, Out any](name string, handler func(context.Context, In) (Out, error)) Tool {
	return declare(About{Name: name, Description: name}, handler)
}

var FitObject = fitObject
