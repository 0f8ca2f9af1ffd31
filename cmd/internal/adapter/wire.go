// Package adapter serves an editor the Debug Adapter Protocol, by calling the service's tools on a session of its own.
package adapter

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/google/go-dap"
)

// mostWaiting is how many requests may queue behind a motion.
const mostWaiting = 1000

// request is any of the editor's. Its arguments are read once its handler is known.
type request struct {
	dap.Request
	Arguments json.RawMessage `json:"arguments"`
}

type response struct {
	dap.Response
	Body json.RawMessage `json:"body,omitempty"`
}

type event struct {
	dap.Event
	Body json.RawMessage `json:"body,omitempty"`
}

// nothing is the arguments or the body of a message that has none.
type nothing struct{}

type handler func(*adapter, context.Context, json.RawMessage) (json.RawMessage, error)

func handle[Arguments, Body any](work func(*adapter, context.Context, Arguments) (Body, error)) handler {
	return func(a *adapter, ctx context.Context, encoded json.RawMessage) (json.RawMessage, error) {
		var arguments Arguments
		if err := json.Unmarshal(encoded, &arguments); err != nil && len(encoded) > 0 {
			return nil, fmt.Errorf("the request's arguments are wrong: %w", err)
		}
		body, err := work(a, ctx, arguments)
		return encode(body), err
	}
}

func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // the protocol's and the tools' types always encode
	return encoded
}

// editor is the way to the editor. It is safe for concurrent use.
type editor struct {
	mutex sync.Mutex
	out   io.Writer
	seq   int
}

func (e *editor) send(kind string, header *dap.ProtocolMessage, message dap.Message) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.seq++
	header.Seq, header.Type = e.seq, kind
	_ = dap.WriteProtocolMessage(e.out, message) // the reader notices an editor that has gone
}

func (e *editor) respond(to request, body json.RawMessage, err error) {
	r := response{dap.Response{RequestSeq: to.Seq, Command: to.Command, Success: err == nil}, body}
	if err != nil {
		// Braces in the format would name variables, so the text is one.
		r.Message, r.Body = err.Error(), encode(dap.ErrorResponseBody{Error: &dap.ErrorMessage{Id: 1, Format: "{_cause}", Variables: map[string]string{"_cause": err.Error()}}})
	}
	e.send("response", &r.ProtocolMessage, &r)
}

func (e *editor) announce(name string, body json.RawMessage) {
	message := event{dap.Event{Event: name}, body}
	e.send("event", &message.ProtocolMessage, &message)
}

// say writes a line, if there is one, on the editor's console.
func (e *editor) say(text string) {
	if text != "" {
		e.announce("output", encode(dap.OutputEventBody{Category: "console", Output: text + "\n"}))
	}
}

// Serve answers one editor until it disconnects, and then closes the session that it had.
func Serve(ctx context.Context, in io.Reader, out io.Writer, attach Attacher) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	a, requests, last := newAdapter(out, attach), make(chan request, mostWaiting), make(chan request, 1)
	go func() { end(a.read(bufio.NewReader(in), requests, last)) }()
	for ctx.Err() == nil {
		select {
		case r := <-requests:
			a.answer(ctx, r)
		case <-ctx.Done():
		}
	}
	err := a.close(context.WithoutCancel(ctx))
	if len(last) > 0 {
		a.respond(<-last, nil, nil)
	}
	if cause := context.Cause(ctx); !errors.Is(cause, io.EOF) && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// read queues requests, but for the two that must not wait for a motion.
func (a *adapter) read(in *bufio.Reader, requests, last chan<- request) error {
	for {
		var r request
		content, err := dap.ReadBaseMessage(in)
		if err == nil {
			err = json.Unmarshal(content, &r)
		}
		switch {
		case err != nil:
			return fmt.Errorf("the input is not the Debug Adapter Protocol: %w", err)
		case r.Type != "request":
		case r.Command == "disconnect":
			last <- r
			return io.EOF
		case r.Command == "pause":
			a.respond(r, nil, nil)
			a.pause()
		case len(requests) == cap(requests):
			a.respond(r, nil, errors.New("too many requests are waiting"))
		default:
			requests <- r
		}
	}
}

func (a *adapter) answer(ctx context.Context, r request) {
	var body json.RawMessage
	var err error
	if work, known := handlers[r.Command]; !known {
		err = fmt.Errorf("rrscope does not support %.50q", r.Command)
	} else if opens := r.Command == "initialize" || r.Command == "launch" || r.Command == "attach"; a.Call == nil && !opens {
		err = errors.New("no session is attached")
	} else {
		body, err = work(a, ctx, r.Arguments)
	}
	if ctx.Err() != nil {
		return
	}
	a.respond(r, body, err)
	if then := a.afterResponse; then != nil {
		a.afterResponse = nil
		then()
	}
}
