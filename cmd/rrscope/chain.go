package main

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rrscope/rrscope/app/view"
)

// chainSteps is how many suggested calls are followed from a failure.
const chainSteps = 5

// lookingAround are the tools whose reply would only repeat what has been printed. A person gets a link instead.
var lookingAround = []string{"goto", "backtrace", "output"}

// suggestion is a reply's next call, whose arguments go back as they came.
type suggestion struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Why       string          `json:"why"`
}

func (s suggestion) repeats(other suggestion) bool {
	return s.Tool == other.Tool && string(s.Arguments) == string(other.Arguments)
}

// suits reports whether the call can be made with nobody to ask: it destroys nothing, and lacks no argument.
func (s suggestion) suits(tool *mcp.Tool) bool {
	if tool.Name != s.Tool {
		return false
	} else if hints := tool.Annotations; hints == nil || hints.DestructiveHint == nil || *hints.DestructiveHint {
		return false
	}
	var schema struct{ Required []string }
	var given map[string]json.RawMessage
	encoded, err := json.Marshal(tool.InputSchema)
	if err != nil || json.Unmarshal(encoded, &schema) != nil || json.Unmarshal(s.Arguments, &given) != nil {
		return false
	}
	return !slices.ContainsFunc(schema.Required, func(name string) bool { return given[name] == nil })
}

// followChain makes each reply's suggested call, whichever tool that is, and prints what it finds.
func followChain(ctx context.Context, c *client, out terminal, next suggestion) error {
	offered, err := c.session.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	for made := []suggestion{}; next.Tool != "" && !slices.ContainsFunc(made, next.repeats); {
		if slices.Contains(lookingAround, next.Tool) {
			if at := decoded[view.Arguments](next.Arguments); at.Moment != "" {
				out.paragraph("%s %s", next.Why, c.dashboard+view.MomentPath(at.SessionID, at.Moment, view.Focus{}))
			}
			break
		} else if len(made) == chainSteps || !slices.ContainsFunc(offered.Tools, next.suits) {
			out.paragraph("An agent would go on with %s. %s", next.Tool, next.Why)
			break
		}
		c.announce("Following the cause with " + next.Tool)
		reply, err := call[json.RawMessage](ctx, c, next.Tool, next.Arguments)
		if err != nil {
			return err
		} else if err := out.finding(next, reply); err != nil {
			return err
		}
		var rest struct{ Next suggestion }
		_ = json.Unmarshal(reply, &rest) // a next of another shape ends the chain
		made, next = append(made, next), rest.Next
	}
	return nil
}
