package sandbox

import (
	"context"
	"sync"
)

// Run runs a command to its end. If ctx ends first, it kills the sandbox and returns the cause.
func (s *Sandbox) Run(ctx context.Context, spec Spec) error {
	process, err := s.Start(spec)
	if err != nil {
		return err
	}
	select {
	case <-process.Done():
		return process.Wait()
	case <-ctx.Done():
		process.Kill()
		return context.Cause(ctx)
	}
}

// Excerpt is a Stdout or Stderr that keeps only the start and the end of what it is given.
// It is safe for concurrent use.
type Excerpt struct {
	mutex      sync.Mutex
	head, tail []byte
	size       int64
}

const excerptPart = 16 << 10

func (e *Excerpt) Write(data []byte) (int, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.size += int64(len(data))
	first := min(len(data), excerptPart-len(e.head))
	e.head = append(e.head, data[:first]...)
	e.tail = append(e.tail, data[max(first, len(data)-excerptPart):]...)
	if extra := len(e.tail) - excerptPart; extra > 0 {
		e.tail = e.tail[:copy(e.tail, e.tail[extra:])]
	}
	return len(data), nil
}

// Size is the number of bytes written, kept or not.
func (e *Excerpt) Size() int64 {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.size
}

// String returns the text, with a line of dots in place of what was dropped.
func (e *Excerpt) String() string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.size > int64(len(e.head)+len(e.tail)) {
		return string(e.head) + "\n...\n" + string(e.tail)
	}
	return string(e.head) + string(e.tail)
}
