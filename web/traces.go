package web

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/traces"
	"github.com/rrscope/rrscope/app/view"
)

// The names in the audit log of the calls that are not tools.
const (
	uploadAction   = "trace_upload"
	downloadAction = "trace_download"
)

const (
	archiveType = "application/gzip"
	stallTime   = 2 * time.Minute // a transfer may take hours, but not stand still
)

type traceReply struct {
	Trace    string   `json:"trace"`
	Path     string   `json:"path,omitempty"`
	Size     int64    `json:"size_bytes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// audited runs work on a trace and logs it as a tool's call is logged.
func (s *Server) audited(c echo.Context, action, name string, work func(context.Context) (traceReply, error)) (json.RawMessage, error) {
	ctx, started := c.Request().Context(), time.Now()
	result, err := work(ctx)
	arguments, _ := view.Marshal(traceReply{Trace: name}) // strings and numbers always encode
	reply, _ := view.Marshal(result)
	return s.calls.Record(ctx, restCall(c, action, arguments), started, reply, err)
}

// traceName reads the name in the path. Echo leaves it escaped if the client escaped it in an unusual way.
func traceName(c echo.Context) string {
	if name, err := url.PathUnescape(c.Param("name")); err == nil && c.Request().URL.RawPath != "" {
		return name
	}
	return c.Param("name")
}

func (s *Server) uploadTrace(c echo.Context) error {
	r, name := c.Request(), c.QueryParam("name")
	reply, err := s.audited(c, uploadAction, name, func(ctx context.Context) (traceReply, error) {
		if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
			return traceReply{}, fault.New(fault.Invalid, "The body must be the archive itself, not a form.").
				Then("With curl, use --data-binary @FILE.")
		}
		trace, err := s.app.Traces.Import(ctx, name, transferOf(c))
		if err != nil {
			return traceReply{}, err
		}
		s.app.Queries.Prepare(trace.Name)
		return describeTrace(trace), nil
	})
	if err != nil {
		return err
	}
	return c.JSONBlob(http.StatusCreated, reply)
}

func describeTrace(trace *traces.Trace) traceReply {
	return traceReply{Trace: trace.Name, Path: trace.Path, Size: trace.Size(), Warnings: trace.Warnings()}
}

func (s *Server) downloadTrace(c echo.Context) error {
	name := traceName(c)
	var trace *traces.Trace
	// The row is written before the first byte leaves, as for any other reply.
	if _, err := s.audited(c, downloadAction, name, func(context.Context) (_ traceReply, err error) {
		if trace, err = s.app.Traces.Find(name); err != nil {
			return traceReply{}, err
		}
		return describeTrace(trace), nil
	}); err != nil {
		return err
	}
	header := c.Response().Header()
	header.Set("Content-Type", archiveType)
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": trace.Name + ".tar.gz"}))
	err := s.app.Traces.Export(c.Request().Context(), trace.Path, transferOf(c))
	if err != nil && c.Response().Committed {
		panic(http.ErrAbortHandler) // breaks the connection, so that half an archive does not pass for a whole one
	} else if err != nil {
		header.Del("Content-Type")
		header.Del("Content-Disposition")
	}
	return err
}

func (s *Server) deleteTrace(c echo.Context) error {
	arguments, _ := view.Marshal(traceReply{Trace: traceName(c)}) // a string always encodes
	return s.answer(c, restCall(c, "trace_delete", arguments))
}

// transfer is a request's body and its response, given up on if the client stalls.
type transfer struct {
	body       io.Reader
	response   io.Writer
	connection *http.ResponseController
}

func transferOf(c echo.Context) transfer {
	return transfer{c.Request().Body, c.Response(), http.NewResponseController(c.Response())}
}

func (t transfer) Read(into []byte) (int, error) {
	err := t.connection.SetReadDeadline(time.Now().Add(stallTime))
	n, readErr := t.body.Read(into)
	return n, cmp.Or(readErr, err, t.connection.SetReadDeadline(time.Time{}))
}

func (t transfer) Write(data []byte) (int, error) {
	err := t.connection.SetWriteDeadline(time.Now().Add(stallTime))
	n, writeErr := t.response.Write(data)
	return n, cmp.Or(writeErr, err, t.connection.SetWriteDeadline(time.Time{}))
}
