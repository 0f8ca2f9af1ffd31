package gdbproxy

import (
	"io"

	"github.com/rrscope/rrscope/app/rsp"
)

// Link is the connection to a gdb.
type Link struct {
	*rsp.Conn
	silent bool // gdb wants no more acknowledgements
}

// NewLink wraps a stream on which gdb has not spoken yet.
func NewLink(stream io.ReadWriter) *Link { return &Link{Conn: rsp.NewConn(stream)} }

// Next returns gdb's next packet, or rsp.Break, and acknowledges it if gdb expects that.
func (l *Link) Next() (string, error) {
	packet, err := l.Read()
	if err != nil || l.silent || packet == rsp.Break {
		return packet, err
	}
	l.silent = packet == "QStartNoAckMode"
	return packet, l.WriteRaw("+")
}
