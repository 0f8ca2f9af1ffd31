package web

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/web/tools"
)

func (s *Server) mountREST(api *echo.Group) {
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
	reply, err := s.calls.Call(c.Request().Context(), call)
	if err != nil {
		return err
	}
	return c.JSONBlob(http.StatusOK, reply)
}
