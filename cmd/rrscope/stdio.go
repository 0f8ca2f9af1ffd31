package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
)

func stdioCommand() *cobra.Command {
	var service remote
	toolSet := "all"
	cmd := &cobra.Command{
		Use: "stdio", Short: "Bridge an MCP client on standard input and output to a running service", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := (&mcp.StdioTransport{}).Connect(cmd.Context())
			if err != nil {
				return err
			}
			b := &bridge{client: client, service: mcp.StreamableClientTransport{
				Endpoint: service.url + "/mcp?tools=" + toolSet, HTTPClient: &http.Client{Transport: &service},
				MaxRetries: -1, DisableStandaloneSSE: true,
			}}
			return b.run(cmd.Context())
		},
	}
	service.addFlags(cmd)
	cmd.Flags().Var(choiceValue(&toolSet, "all", "core"), "tools", "which tools to offer")
	return cmd
}

// bridge relays messages unchanged. The service is stateless, so each request
// has a connection of its own, and a restart of the service costs the client nothing.
type bridge struct {
	client  mcp.Connection
	service mcp.StreamableClientTransport
	cancels sync.Map // from request id to context.CancelFunc
}

func (b *bridge) run(ctx context.Context) error {
	var relays sync.WaitGroup
	defer relays.Wait() // a script may close its end and still read the answers
	for {
		message, err := b.client.Read(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		switch request, ok := message.(*jsonrpc.Request); {
		case !ok:
		case request.IsCall():
			call, cancel := context.WithCancel(ctx)
			b.cancels.Store(request.ID, cancel)
			relays.Go(func() {
				defer cancel()
				defer b.cancels.Delete(request.ID)
				b.answer(call, request)
			})
		case request.Method == "notifications/cancelled":
			b.cancel(request.Params)
		}
	}
}

// cancel drops a request's connection, which is how the service learns of it.
func (b *bridge) cancel(params json.RawMessage) {
	var cancelled mcp.CancelledParams
	if json.Unmarshal(params, &cancelled) != nil {
		return
	}
	id, _ := jsonrpc.MakeID(cancelled.RequestID) // a bad id matches no request
	if cancel, ok := b.cancels.Load(id); ok {
		cancel.(context.CancelFunc)()
	}
}

func (b *bridge) answer(ctx context.Context, request *jsonrpc.Request) {
	err := b.relay(ctx, request)
	if err == nil || ctx.Err() != nil {
		return
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	failure := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
	if own, ok := errors.AsType[*jsonrpc.Error](err); ok {
		failure = own
	}
	_ = b.client.Write(ctx, &jsonrpc.Response{ID: request.ID, Error: failure}) // if the client has gone, run sees it
}

func (b *bridge) relay(ctx context.Context, request *jsonrpc.Request) error {
	service, err := b.service.Connect(ctx)
	if err != nil {
		return err
	}
	defer service.Close()
	if err := service.Write(ctx, request); err != nil {
		return err
	}
	for {
		message, err := service.Read(ctx)
		if err != nil {
			return err
		}
		if _, last := message.(*jsonrpc.Response); last {
			return b.client.Write(ctx, message)
		}
		if err := b.client.Write(ctx, message); err != nil {
			return err
		}
	}
}
