package answers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/session"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

const (
	// runAhead is how many rows a scan finds beyond those asked for before it pauses.
	runAhead = 50_000
	// maxRows bounds the space that one answer takes.
	maxRows = 1_000_000
	// flushEvery is how long found rows wait to be stored.
	flushEvery = 50 * time.Millisecond
	// forTotal is how long a full first page waits to learn the total.
	forTotal = 300 * time.Millisecond
	// defaultPatience is how long a call that has some rows waits for a full page.
	defaultPatience = 20 * time.Second
	// MaxPage is more rows than fit in a reply.
	MaxPage = 250
)

// errPaused ends a scan that nobody is waiting for. It resumes from its stored rows when someone is.
var errPaused = errors.New("the scan is paused")

type yieldKey struct{}

// Heading is what a scan stores beside its rows.
type Heading struct {
	After   string // the moment of the last row
	Address string
	Note    string
}

// Scan is a search that runs in the background and stores rows as it finds them.
type Scan struct {
	keeper   *Keeper
	question question
	cancel   context.CancelCauseFunc
	done     chan struct{}
	err      error

	mu      sync.Mutex
	heading Heading
	stored  int
	pending []string
	wanted  int // rows that callers have asked for
	waiters int
	flushed chan struct{} // closed and replaced at each flush
}

// search is the body of a scan. It adds rows after those that the scan already has.
type search func(ctx context.Context, out *Scan) error

// Count returns the number of rows so far.
func (c *Scan) Count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored + len(c.pending)
}

// Describe reads or changes the heading.
func (c *Scan) Describe(change func(*Heading)) Heading {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change != nil {
		change(&c.heading)
	}
	return c.heading
}

// Add appends a row that was found at a moment.
func Add[Row any](c *Scan, row Row, at string) error {
	encoded, err := json.Marshal(row)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending, c.heading.After = append(c.pending, string(encoded)), at
	if c.stored+len(c.pending) > c.wanted+runAhead {
		return errPaused
	}
	return err
}

func (c *Scan) flush(complete bool) error {
	c.mu.Lock()
	rows, first := c.pending, c.stored
	heading, err := json.Marshal(c.heading)
	c.pending, c.stored = nil, first+len(rows)
	c.mu.Unlock()
	if err != nil || (len(rows) == 0 && !complete) {
		return err
	}
	err = c.keeper.store.ExtendAnswer(context.Background(), c.question.traceID, c.question.text, string(heading), complete, first, rows)
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.flushed)
	c.flushed = make(chan struct{})
	return err
}

// yield pauses the scan, unless a caller is waiting for it.
func (c *Scan) yield() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiters == 0 {
		c.cancel(errPaused)
	}
}

func (c *Scan) run(ctx context.Context, body search) error {
	ended := make(chan error, 1)
	safely.Go(func() {
		ended <- safely.Do(func() error { return body(context.WithValue(ctx, yieldKey{}, c.yield), c) })
	})
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			if err != nil && ctx.Err() != nil {
				err = errPaused // a caller who was not the one interrupted starts it again
			}
			return errors.Join(err, c.flush(err == nil))
		case <-ticker.C:
			if err := c.flush(false); err != nil {
				c.cancel(err)
				<-ended
				return err
			}
		}
	}
}

// join returns the running scan of a question, starting it if need be, or nil if its answer is complete.
func (s *Keeper) join(ctx context.Context, q question, sessionID string, body search) (*Scan, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running := s.scans[q]; running != nil {
		return running, nil
	}
	stored, heading, err := s.stored(ctx, q)
	if err != nil || stored.Complete {
		return nil, err
	}
	c := &Scan{keeper: s, question: q, heading: heading, stored: stored.Rows, wanted: stored.Rows, done: make(chan struct{}), flushed: make(chan struct{})}
	background, leave := s.sessions.Track(context.Background(), session.Ref{SessionID: sessionID})
	background, c.cancel = context.WithCancelCause(background)
	s.scans[q] = c
	s.running.Go(safely.Func(func() {
		defer leave()
		c.err = safely.Do(func() error { return c.run(background, body) })
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.scans, q)
		close(c.done)
	}))
	return c, nil
}

func (s *Keeper) stored(ctx context.Context, q question) (answer store.Answer, h Heading, err error) {
	answer, err = s.store.Answer(context.WithoutCancel(ctx), q.traceID, q.text)
	if errors.Is(err, store.ErrNotFound) {
		return answer, h, nil
	} else if err == nil {
		err = json.Unmarshal([]byte(answer.Summary), &h)
	}
	return answer, h, err
}

// await returns once there is a page's worth of rows from first on, or all of them,
// or at least one after some patience.
func (c *Scan) await(ctx context.Context, first, limit int, fresh bool, patience time.Duration) error {
	c.mu.Lock()
	c.waiters, c.wanted = c.waiters+1, max(c.wanted, first+limit)
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.waiters--; c.waiters == 0 && ctx.Err() != nil {
			c.cancel(errPaused)
		}
	}()
	var impatient, satisfied <-chan time.Time
	for {
		c.mu.Lock()
		flushed := c.flushed
		c.mu.Unlock()
		stored, _, err := c.keeper.stored(ctx, c.question)
		if err != nil || (!fresh && stored.Rows >= first+limit) {
			return err
		}
		caller.Progress(ctx, fmt.Sprintf("%d found so far.", stored.Rows))
		if stored.Rows > first && impatient == nil {
			impatient = time.After(patience)
		}
		if stored.Rows >= first+limit && satisfied == nil {
			satisfied = time.After(forTotal)
		}
		select {
		case <-flushed:
		case <-satisfied:
			return nil
		case <-impatient:
			return nil
		case <-c.done:
			return c.err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// PageRequest asks for rows of a scan.
type PageRequest struct {
	Question  question
	SessionID string // whose interrupt stops the scan; may be empty
	view.Page
	Limit    int
	Patience time.Duration // 0 for the default
	Body     search
}

// PageOf returns rows of a scan's answer, running the scan as far as that takes.
// After an interrupt it returns what there is, if there is anything.
func PageOf[Row any](ctx context.Context, s *Keeper, request PageRequest) (rows []Row, h Heading, progress Progress, err error) {
	first, err := request.Offset()
	if err != nil {
		return nil, h, progress, err
	}
	if first >= maxRows {
		return nil, h, progress, fault.New(fault.Limit, "An answer has at most %d rows.", maxRows).Then("Narrow the question, by a condition or a pattern.")
	}
	limit := min(request.Limit, MaxPage)
	failure := s.fill(ctx, request, first, limit)
	stored, h, err := s.stored(ctx, request.Question)
	if err != nil || (failure != nil && stored.Rows <= first) {
		return nil, h, progress, errors.Join(err, failure)
	}
	bodies, err := s.store.AnswerRows(context.WithoutCancel(ctx), stored.ID, first, limit)
	rows = make([]Row, len(bodies))
	for i, body := range bodies {
		err = errors.Join(err, json.Unmarshal([]byte(body), &rows[i]))
	}
	rows = view.Fit(rows, view.Budget-len(h.Note))
	next := first + len(rows)
	return rows, h, Progress{stored.Rows, stored.Complete, view.MoreAfter(next, next < stored.Rows || !stored.Complete)}, err
}

func (s *Keeper) fill(ctx context.Context, request PageRequest, first, limit int) error {
	stored, _, err := s.stored(ctx, request.Question)
	if err != nil || stored.Complete {
		return err
	}
	for ctx.Err() == nil {
		running, err := s.join(ctx, request.Question, request.SessionID, request.Body)
		if running == nil {
			return err
		}
		if err = running.await(ctx, first, limit, stored.Rows == 0, cmp.Or(request.Patience, defaultPatience)); !errors.Is(err, errPaused) {
			return err
		}
	}
	return context.Cause(ctx)
}
