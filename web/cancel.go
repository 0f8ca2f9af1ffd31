package web

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
)

const sessionHeader = "Mcp-Session-Id"

// openRequests lets notifications/cancelled reach a request. Up to revision 2025-11-25 that is how
// a client cancels, and the SDK looks for the request only within the notification's own connection.
//
// Every client numbers its requests from the start, so a number alone could be anyone's. Each is
// therefore given a session id to send back. That is only a label: it is never stored or checked,
// so it works as well after a restart.
type openRequests struct {
	cancels sync.Map // from requestKey to *context.CancelCauseFunc
}

type requestKey struct{ token, client, id string }

// envelope is the part of a JSON-RPC message that cancelling needs.
type envelope struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		RequestID json.RawMessage `json:"requestId"`
	} `json:"params"`
}

// track is middleware for the MCP endpoint. It goes after the gate, which names the token and bounds the body.
func (o *openRequests) track(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		var message envelope
		_ = json.Unmarshal(body, &message) // a batch cannot be cancelled, and the SDK reports what is malformed
		key := requestKey{caller.Name(r.Context()), r.Header.Get(sessionHeader), string(message.ID)}
		switch {
		case message.Method == "initialize":
			c.Response().Header().Set(sessionHeader, rand.Text())
		case key.client == "":
		case key.id != "":
			ctx, cancel := context.WithCancelCause(r.Context())
			defer cancel(nil)
			o.cancels.Store(key, &cancel)
			defer o.cancels.CompareAndDelete(key, &cancel)
			c.SetRequest(r.WithContext(ctx))
			c.Response().Writer = untilCancelled{c.Response().Writer, ctx}
		case message.Method == "notifications/cancelled":
			key.id = string(message.Params.RequestID)
			o.cancel(key)
		}
		return next(c)
	}
}

// untilCancelled leaves a cancelled request with no answer, as the specification asks. The SDK may have one ready before it notices.
type untilCancelled struct {
	http.ResponseWriter
	request context.Context
}

func (w untilCancelled) Write(data []byte) (int, error) {
	if err := w.request.Err(); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}

func (w untilCancelled) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (o *openRequests) cancel(key requestKey) {
	if cancel, open := o.cancels.Load(key); open {
		(*cancel.(*context.CancelCauseFunc))(fault.New(fault.Conflict, "The call was cancelled by its client."))
	}
}
