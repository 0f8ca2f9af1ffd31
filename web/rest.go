package web

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/web/tools"
)

// listRoutes are the tools that also answer a GET under /api, with their arguments in the query.
var listRoutes = map[string]string{"session_list": "sessions", "traces_list": "traces"}

func (s *Server) mountREST(api *echo.Group) {
	api.RouteNotFound("/*", func(echo.Context) error {
		return fault.New(fault.NotFound, "There is no such route.").Then("A tool is POST /api/tools/NAME, and /api/openapi.json lists the rest.")
	})
	api.GET("/openapi.json", s.openAPI)
	api.POST("/traces", s.uploadTrace)
	api.GET("/traces/:name", s.downloadTrace)
	api.DELETE("/traces/:name", s.deleteTrace)
	for tool, path := range listRoutes {
		api.GET("/"+path, func(c echo.Context) error { return s.answer(c, restCall(c, tool, queryArguments(c))) })
	}
	s.mountDebuggers(api.Group("/sessions/:id"))
	api.POST("/tools/:name", s.postTool, s.gate.LimitJSON)
}

func restCall(c echo.Context, tool string, arguments json.RawMessage) tools.Call {
	r := c.Request()
	return tools.Call{Tool: tool, Arguments: arguments, Token: caller.Name(r.Context()), Client: r.UserAgent()}
}

func (s *Server) postTool(c echo.Context) error {
	arguments, err := io.ReadAll(c.Request().Body)
	if err != nil {
		return err
	}
	return s.answer(c, restCall(c, c.Param("name"), arguments))
}

func (s *Server) answer(c echo.Context, call tools.Call) error {
	reply, err := s.calls.Call(call.Into(c.Request().Context()), call)
	if err != nil {
		return err
	}
	return c.JSONBlob(http.StatusOK, reply)
}

// queryArguments passes each parameter as a string, which is also accepted for a number or a boolean.
func queryArguments(c echo.Context) json.RawMessage {
	arguments := map[string]string{}
	for name := range c.QueryParams() {
		arguments[name] = c.QueryParam(name)
	}
	encoded, _ := json.Marshal(arguments) // strings always encode
	return encoded
}
