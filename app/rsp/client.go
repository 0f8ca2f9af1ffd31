package rsp

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
)

// ErrLost means that rr is gone or made no sense. The client is unusable after it.
var ErrLost = errors.New("lost rr")

// Client drives one process of one `rr replay -s`. Only Halt may be called concurrently.
type Client struct {
	// Unpatchable, if set, picks the addresses whose breakpoints must not be written into memory.
	Unpatchable func(address uint64) bool

	stream io.ReadWriter
	conn   *Conn
	pid    int

	thread      int   // whose registers rr reads
	installed   Traps // what rr has
	inProcessor map[Trap]bool
	passing     string

	mu      sync.Mutex
	running bool // a resume packet has been sent and not answered
	halting bool
	poked   bool // Break was sent during this resume
}

// Connect greets rr and returns where it stands.
func Connect(stream io.ReadWriter, pid int) (*Client, Stop, error) {
	c := &Client{stream: stream, conn: NewConn(stream), pid: pid, installed: Traps{}, inProcessor: map[Trap]bool{}}
	replies, err := c.Exchange("QStartNoAckMode", "qSupported:multiprocess+;swbreak+;hwbreak+", "?")
	if err != nil {
		return nil, Stop{}, err
	}
	stop, err := c.stopped(replies[2])
	return c, stop, err
}

// Gone reports whether rr has closed its end, if the stream can tell without being read.
func (c *Client) Gone() bool {
	stream, canTell := c.stream.(interface{ HungUp() bool })
	return canTell && stream.HungUp()
}

// Exchange sends packets together and returns one reply for each. None may
// resume the program: rr would handle the rest while it runs.
func (c *Client) Exchange(packets ...string) ([]string, error) {
	if len(packets) == 0 {
		return nil, nil
	}
	if err := c.conn.Write(packets...); err != nil {
		return nil, lost(err)
	}
	return c.read(len(packets))
}

func (c *Client) read(count int) (replies []string, err error) {
	replies = make([]string, count)
	for i := range replies {
		if replies[i], err = c.conn.Read(); err != nil {
			return nil, lost(err)
		}
	}
	return replies, nil
}

func lost(err error) error { return fmt.Errorf("%w: %w", ErrLost, err) }

// On is Exchange for packets that concern one thread.
func (c *Client) On(tid int, packets ...string) ([]string, error) {
	if tid == c.thread {
		return c.Exchange(packets...)
	}
	c.thread = tid
	replies, err := c.Exchange(append([]string{"Hg" + c.ThreadID(tid)}, packets...)...)
	if err != nil {
		return nil, err
	}
	return replies[1:], nil
}

// ThreadID names a thread of the process in a packet; -1 is all of them.
func (c *Client) ThreadID(tid int) string { return fmt.Sprintf("p%x.%x", c.pid, tid) }

// ParseThread returns the thread in a ThreadID.
func ParseThread(id string) int {
	tid, _ := strconv.ParseInt(id[strings.IndexByte(id, '.')+1:], 16, 64)
	return int(tid)
}

// Read returns as much as is mapped of size bytes at an address.
func (c *Client) Read(tid int, address uint64, size int) ([]byte, error) {
	replies, err := c.On(tid, ReadPacket(address, size))
	if err != nil {
		return nil, err
	}
	return ParseMemory(replies[0]), nil
}

// ReadPacket asks for memory, in binary because rr is slow at hex.
func ReadPacket(address uint64, size int) string { return fmt.Sprintf("x%x,%x", address, size) }

// ParseMemory reads the reply to ReadPacket. Unmapped memory is empty.
func ParseMemory(reply string) []byte {
	if data, ok := strings.CutPrefix(reply, "b"); ok {
		return unescape(data)
	}
	return nil
}

// CommandPacket runs one of rr's own commands, such as "when".
func CommandPacket(name string, tid int, args ...string) string {
	packet := fmt.Sprintf("qRRCmd:%s:%d", name, tid)
	for _, arg := range args {
		packet += ":" + hex.EncodeToString([]byte(arg))
	}
	return packet
}

// ParseNumber returns the first number in the reply to CommandPacket.
func ParseNumber(reply string) (int64, error) {
	text, _ := hex.DecodeString(reply)
	for word := range strings.FieldsSeq(string(text)) {
		if n, err := strconv.ParseInt(word, 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, lost(fmt.Errorf("expected a number in %.80q", text))
}
