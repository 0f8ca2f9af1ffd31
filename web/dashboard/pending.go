package dashboard

import (
	"context"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/query"
	"github.com/rrscope/rrscope/app/view"
)

// noQueries stands in for App.Queries, which this build lacks.
type noQueries struct{}

type outputRequest struct {
	Trace, Pattern string
	view.Page
}

var errNoQueries = fault.New(fault.Unavailable, "This build has no queries.")

func (d *dashboard) queries() noQueries { return noQueries{} }

func (noQueries) Scene(context.Context, string, string) (query.Scene, error) {
	return query.Scene{}, errNoQueries
}
func (noQueries) Markdown(context.Context, string) (string, error) { return "", errNoQueries }
func (noQueries) Output(context.Context, outputRequest) (query.Output, error) {
	return query.Output{}, errNoQueries
}
