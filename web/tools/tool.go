// Package tools declares each tool once. MCP, REST, the dashboard, the audit log
// and the reference page all work from that declaration.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/rrscope/rrscope/app"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/jobs"
	"github.com/rrscope/rrscope/app/view"
)

// About is what a client is told of a tool.
type About struct {
	Name, Description string
	Core              bool // offered at /mcp?tools=core
	ReadOnly          bool // changes no session, trace or file
	Destructive       bool // may delete or overwrite something
}

// Tool is a declared tool.
type Tool struct {
	About
	Input, Output *jsonschema.Schema

	// bind checks the arguments and returns the work that they ask for.
	bind func(given givenArguments) (jobs.Work, error)
}

// declare makes a tool of a handler. In and Out are structs; embedded structs are flattened.
//
// The tags of their fields are `json` (an input without omitempty or a default is
// required), `jsonschema` (the description), and for inputs `enum:"a,b"`,
// `default:"30"`, `min:"1"` and `max:"1000"`. The handler sees only input that
// obeys them, with defaults applied. Its context is cancelled when it returns.
func declare[In, Out any](about About, handler func(ctx context.Context, in In) (Out, error)) Tool {
	parameters := parametersOf(reflect.TypeFor[In]())
	bind := func(given givenArguments) (jobs.Work, error) {
		var in In
		if err := parameters.fill(reflect.ValueOf(&in).Elem(), given); err != nil {
			return nil, err
		}
		return func(ctx context.Context) (json.RawMessage, error) {
			out, err := handler(ctx, in)
			if errors.Is(err, fault.Again) {
				out, err = handler(ctx, in)
			}
			if err != nil {
				return nil, err
			}
			return view.Marshal(out)
		}, nil
	}
	return Tool{About: about, Input: parameters.schema(), Output: outputSchema(reflect.TypeFor[Out]()), bind: bind}
}

// Catalogue returns every tool, in the order that clients list them.
func Catalogue(a *app.App, running *jobs.Jobs) []Tool {
	return slices.Concat(queryTools(a), traceTools(a), debugTools(a, running), []Tool{waitTool()})
}
