package usergdb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/rrscope/rrscope/internal/handover"
)

// Relay joins a gdb's socket to the service's WebSocket.
type Relay struct {
	conn     *websocket.Conn
	listener net.Listener
	gdb      atomic.Pointer[net.Conn]
	ready    chan handover.Start

	ended chan struct{}
	why   error // nil if gdb left by itself
}

// Dial asks the service for a replay, and listens for gdb in the folder.
func Dial(ctx context.Context, service http.RoundTripper, url string, folder Folder) (*Relay, error) {
	listener, err := net.Listen("unix", folder.socket())
	if err != nil {
		return nil, err
	}
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: &http.Client{Transport: service}})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	conn.SetReadLimit(-1) // a read of memory is one message
	r := &Relay{conn: conn, listener: listener, ready: make(chan handover.Start, 1), ended: make(chan struct{})}
	go r.send()
	go func() {
		defer close(r.ended)
		r.why = r.receive()
	}()
	return r, nil
}

// Ready waits until the replay is at its moment.
func (r *Relay) Ready(ctx context.Context) (handover.Start, error) {
	select {
	case start := <-r.ready:
		return start, nil
	case <-r.ended:
		return handover.Start{}, errors.Join(errors.New("the replay did not start"), r.why)
	case <-ctx.Done():
		return handover.Start{}, ctx.Err()
	}
}

// send passes on what gdb says.
func (r *Relay) send() {
	gdb, err := r.listener.Accept()
	if err != nil {
		return
	}
	_ = r.listener.Close() // a replay is for one connection
	r.gdb.Store(&gdb)
	for buffer := make([]byte, 32<<10); ; {
		n, err := gdb.Read(buffer)
		if err != nil || r.conn.Write(context.Background(), websocket.MessageBinary, buffer[:n]) != nil {
			return
		}
	}
}

// receive passes on what the service says, until it ends.
func (r *Relay) receive() error {
	for {
		kind, message, err := r.conn.Read(context.Background())
		var notice handover.Notice
		switch gdb := r.gdb.Load(); {
		case websocket.CloseStatus(err) == websocket.StatusNormalClosure:
			return nil
		case err != nil:
			return fmt.Errorf("the connection to the service was lost: %w", err)
		case kind == websocket.MessageBinary && gdb != nil:
			_, _ = (*gdb).Write(message) // if gdb has gone, the command is about to end
		case json.Unmarshal(message, &notice) != nil:
			return errors.New("the service did not answer as rrscope does")
		case notice.Ended != "":
			return errors.New(notice.Ended)
		case notice.Ready != nil && len(r.ready) == 0:
			r.ready <- *notice.Ready
		}
	}
}

// Ended is closed once the replay is gone.
func (r *Relay) Ended() <-chan struct{} { return r.ended }

// Why says, once it has ended, what ended it. It is nil if gdb did.
func (r *Relay) Why() error { return r.why }

// Close ends the replay, and gdb's connection.
func (r *Relay) Close() {
	_ = r.listener.Close() // it may be closed already
	if gdb := r.gdb.Load(); gdb != nil {
		_ = (*gdb).Close()
	}
	_ = r.conn.Close(websocket.StatusNormalClosure, "") // the service may have gone
}
