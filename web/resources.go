package web

import (
	"context"
	_ "embed" // the guide
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/web/tools"
)

//go:embed guide.md
var guide string

const (
	jsonType    = "application/json"
	sessionsURI = "rr://sessions/"
)

func (s *Server) addResources(server *mcp.Server) {
	server.AddResource(&mcp.Resource{
		URI: "rr://guide", Name: "guide", MIMEType: "text/markdown", Description: "A short guide to debugging backwards. Read it first.",
	}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: guide}}}, nil
	})
	server.AddResource(&mcp.Resource{
		URI: "rr://traces", Name: "traces", MIMEType: jsonType, Description: "The recordings, newest first.",
	}, jsonResource(s.readTraces))
	server.AddResourceTemplate(&mcp.ResourceTemplate{
		URITemplate: sessionsURI + "{id}", Name: "session", MIMEType: jsonType, Description: "Where a session is now.",
	}, jsonResource(s.readSession))
	server.AddResourceTemplate(&mcp.ResourceTemplate{
		URITemplate: sessionsURI + "{id}/backtrace", Name: "backtrace", MIMEType: jsonType, Description: "The innermost ten frames of a session's stack.",
	}, jsonResource(s.readBacktrace))
}

func jsonResource[T any](read func(ctx context.Context, sessionID string) (T, error)) mcp.ResourceHandler {
	return func(ctx context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		uri := request.Params.URI
		body, err := read(ctx, strings.TrimSuffix(strings.TrimPrefix(uri, sessionsURI), "/backtrace"))
		if err != nil && fault.CodeOf(err) == fault.NotFound {
			return nil, mcp.ResourceNotFoundError(uri)
		} else if err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
		text, err := view.Marshal(body)
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: string(text)}}}, err
	}
}

type resourceArguments struct {
	SessionID string `json:"session_id,omitempty"`
	Count     int    `json:"count,omitempty"`
}

// ask calls a tool for a resource, which has no way to answer "running".
func (s *Server) ask(ctx context.Context, tool string, in resourceArguments) (fields map[string]json.RawMessage, err error) {
	arguments, _ := json.Marshal(in) // a string and a number always encode
	reply, err := s.dispatch(ctx, tools.Call{Tool: tool, Arguments: arguments})
	if err == nil {
		err = json.Unmarshal(reply, &fields)
	}
	if fields["job_id"] != nil {
		return nil, fault.New(fault.Conflict, "The session is busy.").Then("Read this again when its running call has ended.")
	}
	return fields, err
}

func (s *Server) readTraces(ctx context.Context, _ string) (json.RawMessage, error) {
	fields, err := s.ask(ctx, "traces_list", resourceArguments{})
	return fields["traces"], err
}

func (s *Server) readBacktrace(ctx context.Context, id string) (map[string]json.RawMessage, error) {
	return s.ask(ctx, "backtrace", resourceArguments{SessionID: id, Count: 10})
}

type sessionResource struct {
	SessionID string                     `json:"session_id"`
	Trace     json.RawMessage            `json:"trace"`
	Pid       json.RawMessage            `json:"pid"`
	Position  map[string]json.RawMessage `json:"position"`
	Location  json.RawMessage            `json:"location"`
	Moment    json.RawMessage            `json:"moment"`
}

func (s *Server) readSession(ctx context.Context, id string) (sessionResource, error) {
	now, err := s.ask(ctx, "when", resourceArguments{SessionID: id})
	return sessionResource{
		SessionID: id, Trace: now["trace"], Pid: now["pid"], Location: now["location"], Moment: now["moment"],
		Position: map[string]json.RawMessage{"event": now["event"], "tick": now["tick"]},
	}, err
}
