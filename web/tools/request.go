package tools

import (
	"context"

	"github.com/rrscope/rrscope/app/caller"
)

// Into describes the call in a context, so that others can be told of it while it runs.
func (c Call) Into(ctx context.Context) context.Context {
	return caller.WithRequest(ctx, caller.Request{Tool: c.Tool, Client: c.Client, Arguments: c.Arguments})
}
