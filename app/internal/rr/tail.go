package rr

import (
	"io"
	"sync"

	"github.com/rrscope/rrscope/app/internal/safely"
)

const tailSize = 64 << 10

// tail keeps the end of a stream.
type tail struct {
	grew  chan struct{} // holds a token after new text
	ended chan struct{}

	mu   sync.Mutex
	text []byte
}

func followStream(stream io.Reader) *tail {
	t := &tail{grew: make(chan struct{}, 1), ended: make(chan struct{})}
	safely.Go(func() {
		defer close(t.ended)
		_, _ = io.CopyBuffer(t, struct{ io.Reader }{stream}, make([]byte, 4096))
	})
	return t
}

func (t *tail) Write(chunk []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, chunk...)
	t.text = t.text[max(0, len(t.text)-tailSize):]
	select {
	case t.grew <- struct{}{}:
	default:
	}
	return len(chunk), nil
}

func (t *tail) soFar() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

// wait returns the text once the stream has ended.
func (t *tail) wait() string {
	<-t.ended
	return string(t.text)
}
