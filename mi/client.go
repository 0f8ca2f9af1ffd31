package mi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	maxLine    = 32 << 20
	maxOutput  = 1 << 20
	maxRecords = 1000 // a conditional breakpoint can notify at every hit
)

// Errors that leave the client unusable.
var (
	ErrClosed = errors.New("gdb has exited")
	ErrStuck  = errors.New("gdb did not answer an interrupt")
)

// Error is gdb's refusal of a command.
type Error struct{ Message string }

func (e *Error) Error() string { return e.Message }

// Reply is everything that gdb said about one command.
type Reply struct {
	Value            // the result record's tuple
	Output  string   // console text, and any line that was not MI
	Ran     bool     // it resumed the program
	Cut     bool     // Output was longer than is kept
	Log     string   // warnings
	Records []Record // the latest stops and notifications, in order
}

// Last returns the latest asynchronous record of a class.
func (r Reply) Last(class string) (Record, bool) {
	for i := len(r.Records) - 1; i >= 0; i-- {
		if r.Records[i].Class == class {
			return r.Records[i], true
		}
	}
	return Record{}, false
}

// Client drives one gdb whose mi-async is off. Such a gdb reads no command while
// the program runs, so its answer to the next one proves that the last is over.
// Commands run one at a time.
type Client struct {
	input     io.Writer
	lines     chan string
	closed    chan struct{}
	interrupt func()
	grace     time.Duration

	mu    sync.Mutex
	token uint64
	err   error
}

// NewClient talks to gdb over its standard streams. When a command's context
// ends, interrupt is called and gdb has the grace period to answer.
func NewClient(input io.Writer, output io.Reader, interrupt func(), grace time.Duration) *Client {
	c := &Client{
		input: input, lines: make(chan string, 64), closed: make(chan struct{}), interrupt: interrupt, grace: grace,
		token: 1e15 + rand.Uint64N(1e15), // so that text from a shell command cannot pass for a reply
	}
	go c.read(output)
	return c
}

// Close lets the reader end once gdb's output does. Call it once.
func (c *Client) Close() { close(c.closed) }

func (c *Client) read(output io.Reader) {
	defer survive()
	defer close(c.lines)
	scanner := bufio.NewScanner(output)
	scanner.Buffer(nil, maxLine)
	for scanner.Scan() {
		select {
		case c.lines <- scanner.Text():
		case <-c.closed:
			return
		}
	}
}

// survive, when deferred, keeps a panic in one of the caller's streams from ending its program.
func survive() {
	if cause := recover(); cause != nil {
		slog.Error("a stream of gdb's panicked", "panic", cause)
	}
}

// Do runs a command to its end: if it resumes the program, until that stops.
// The operation holds the command's name and options and must be trusted; each
// argument is quoted. After an interrupt, Do returns what gdb answered.
func (c *Client) Do(ctx context.Context, operation string, args ...string) (Reply, error) {
	command, err := format(operation, args)
	if err != nil {
		return Reply{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return Reply{}, c.err
	}
	call := call{Client: c, cancelled: ctx.Done()}
	c.err = call.send(command)
	if c.err == nil && call.reply.Ran {
		c.err = call.send("-enable-timings no")
	}
	call.reply.Output, call.reply.Log = call.output.String(), call.log.String()
	if c.err != nil {
		return call.reply, c.err
	}
	return call.reply, call.refusal
}

func format(operation string, args []string) (string, error) {
	if strings.ContainsAny(operation, "\r\n\x00") {
		return "", &Error{"A command must be one line."}
	}
	words := []string{operation}
	for _, arg := range args {
		if strings.Contains(arg, "\x00") {
			return "", &Error{"An argument contains a NUL byte."}
		}
		words = append(words, Quote(arg))
	}
	return strings.Join(words, " "), nil
}

// call is the state of one Do.
type call struct {
	*Client
	cancelled <-chan struct{}
	expired   <-chan time.Time

	reply       Reply
	output, log strings.Builder
	refusal     error
}

func (c *call) send(command string) error {
	c.token++
	token := strconv.FormatUint(c.token, 10)
	// A stuck gdb fills the pipe, and that must not stop the wait below from timing out.
	if len(command) > 4096 {
		go func() {
			defer survive()
			_, _ = io.WriteString(c.input, token+command+"\n")
		}()
	} else if _, err := io.WriteString(c.input, token+command+"\n"); err != nil {
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	for {
		select {
		case line, open := <-c.lines:
			if !open {
				return ErrClosed
			}
			if c.take(line, token) {
				return nil
			}
		case <-c.cancelled:
			c.cancelled, c.expired = nil, time.After(c.grace)
			c.interrupt()
		case <-c.expired:
			return ErrStuck
		}
	}
}

// take files one line, and reports whether it answered the token.
func (c *call) take(line, token string) bool {
	// Output with no final newline runs into gdb's next record.
	if at := strings.Index(line, token+"^"); at > 0 {
		c.keep(&c.output, line[:at])
		line = line[at:]
	}
	record, err := Parse(line)
	switch {
	case err != nil:
		c.keep(&c.output, line+"\n")
	case record.Type == Console || record.Type == Target:
		c.keep(&c.output, record.Text)
	case record.Type == Log:
		c.keep(&c.log, record.Text)
	case record.Type == Result:
		c.result(record, token)
	case record.Type != Prompt:
		if len(c.reply.Records) == maxRecords {
			c.reply.Records = c.reply.Records[1:]
		}
		c.reply.Records = append(c.reply.Records, record)
	}
	return record.Type == Result && record.Token == token
}

func (c *call) result(record Record, token string) {
	// A command that resumed the program can still fail, under its own token.
	ours := record.Token == token || (c.reply.Ran && record.Token == strconv.FormatUint(c.token-1, 10))
	switch {
	case !ours:
	case record.Class == "error":
		c.refusal = &Error{record.Str("msg")}
	case record.Class == "running":
		c.reply.Ran = true
	case !c.reply.Ran:
		c.reply.Value = record.Value
	}
}

func (c *call) keep(into *strings.Builder, text string) {
	if room := maxOutput - into.Len(); len(text) > room {
		text, c.reply.Cut = text[:room], true
	}
	into.WriteString(text)
}
