package web

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/web/tools"
)

type (
	httpRequestKey struct{}
	toolNameKey    struct{}
)

func (s *Server) mcpHandler() echo.HandlerFunc {
	all := s.calls.Tools()
	core := slices.DeleteFunc(slices.Clone(all), func(tool tools.Tool) bool { return !tool.Core })
	everything := s.streamable(all)
	sets := map[string]http.Handler{"": everything, "all": everything, "core": s.streamable(core)}
	return func(c echo.Context) error {
		handler, ok := sets[strings.ToLower(c.QueryParam("tools"))]
		if !ok {
			return echo.NewHTTPError(http.StatusBadRequest, "The tools parameter must be core or all.")
		}
		r := c.Request()
		handler.ServeHTTP(c.Response(), r.WithContext(context.WithValue(r.Context(), httpRequestKey{}, r)))
		return nil
	}
}

func (s *Server) streamable(offered []tools.Tool) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "rrscope", Version: Version, WebsiteURL: s.options.PublicURL}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{
			Tools: &mcp.ToolCapabilities{}, Resources: &mcp.ResourceCapabilities{}, Prompts: &mcp.PromptCapabilities{},
		},
		SetCacheable: func(_ context.Context, _ mcp.Request, cache *mcp.Cacheable) { cache.CacheScope = "private" },
	})
	for _, tool := range offered {
		server.AddTool(describeTool(tool), s.callTool)
	}
	s.addResources(server)
	addPrompts(server)
	server.AddReceivingMiddleware(survivePanics, routeEveryName, listInOrder(offered))
	// The gate has already checked Host and Origin, also where the SDK would not.
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true})
}

func describeTool(tool tools.Tool) *mcp.Tool {
	// Encoded once here, the schemas cost next to nothing in each request.
	input, _ := json.Marshal(tool.Input)
	output, _ := json.Marshal(tool.Output)
	return &mcp.Tool{
		Name: tool.Name, Description: tool.Description,
		InputSchema: json.RawMessage(input), OutputSchema: json.RawMessage(output),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly, DestructiveHint: &tool.Destructive, OpenWorldHint: new(false)},
	}
}

// survivePanics is needed because the SDK runs handlers in goroutines of its own, out of Echo's reach.
func survivePanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (_ mcp.Result, err error) {
		defer fault.Recover(&err)
		return next(ctx, method, request)
	}
}

// routeEveryName sends every call to the dispatcher by way of a tool that is always offered.
// The SDK would answer an unlisted name itself, unaudited and in words of its own.
func routeEveryName(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil {
			ctx = context.WithValue(ctx, toolNameKey{}, call.Params.Name)
			call.Params.Name = "wait"
		}
		return next(ctx, method, request)
	}
}

// listInOrder undoes the SDK's sorting by name, so that the tools to try first come first.
func listInOrder(offered []tools.Tool) mcp.Middleware {
	rank := map[string]int{}
	for i, tool := range offered {
		rank[tool.Name] = i
	}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				slices.SortFunc(list.Tools, func(a, b *mcp.Tool) int { return rank[a.Name] - rank[b.Name] })
			}
			return result, err
		}
	}
}

// dispatch runs a call for the HTTP request behind ctx. That request's own context is
// used, since the SDK's is not cancelled when a client of an older revision disconnects.
func (s *Server) dispatch(ctx context.Context, call tools.Call) (json.RawMessage, error) {
	r := ctx.Value(httpRequestKey{}).(*http.Request)
	call.Token, call.Client = caller.Name(r.Context()), strings.TrimSpace(call.Client+" "+r.UserAgent())
	return s.calls.Call(call.Into(r.Context()), call)
}

func (s *Server) callTool(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	call := tools.Call{Tool: ctx.Value(toolNameKey{}).(string), Arguments: request.Params.Arguments, Progress: notifier(ctx, request)}
	if client := request.ClientInfo(); client != nil {
		call.Client = client.Name + "/" + client.Version
	}
	reply, err := s.dispatch(ctx, call)
	if err != nil {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: err.Error()}}}, nil
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(reply)}}, StructuredContent: reply}, nil
}

func notifier(ctx context.Context, request *mcp.CallToolRequest) func(string) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return nil
	}
	sent := 0.0
	return func(message string) {
		sent++
		// If the client has gone, the cancelled request says so.
		_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: sent, Message: message})
	}
}
