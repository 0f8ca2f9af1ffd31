// Package jobs runs calls that may outlast the request that made them.
package jobs

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/internal/safely"
	"github.com/rrscope/rrscope/app/view"
)

// MaxRunning is the most calls that may be under way at once.
const MaxRunning = 512

const keepResult = time.Hour

// ErrStopping is why work is refused or cancelled when the service stops.
var ErrStopping = fault.New(fault.Unavailable, "The service is stopping.").
	Then("Call again once it is back: sessions survive a restart.")

// Work produces a reply. When its context is cancelled it should end soon, with an error or with what it has.
type Work func(ctx context.Context) (json.RawMessage, error)

// Job is one piece of work.
type Job struct {
	ID        string
	SessionID string // the session that it works on, if that is known at the start
	Request   *caller.Request
	Token     string // the name of the caller's
	Started   time.Time

	cancel   context.CancelCauseFunc
	kept     bool // guarded by Jobs.mu
	messages chan string
	latest   atomic.Pointer[string]
	done     chan struct{}
	reply    json.RawMessage
	err      error
}

// Jobs is the work under way, and the recent results of work that was handed off.
type Jobs struct {
	mu       sync.Mutex
	byID     map[string]*Job
	running  int
	stopping bool
}

// New returns an empty set of jobs.
func New() *Jobs { return &Jobs{byID: map[string]*Job{}} }

// Start runs work with the values of ctx, but not its cancellation. A panic fails that job only.
func (j *Jobs) Start(ctx context.Context, sessionID string, work Work) (*Job, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stopping {
		return nil, ErrStopping
	}
	if j.running >= MaxRunning {
		return nil, fault.New(fault.Limit, "%d calls are already under way.", MaxRunning).Then("Call again when some have ended.")
	}
	job := &Job{
		ID: uuid.NewString(), SessionID: sessionID, Request: new(caller.RequestOf(ctx)), Token: caller.Name(ctx), Started: time.Now(),
		messages: make(chan string, 16), done: make(chan struct{}),
	}
	ctx, job.cancel = context.WithCancelCause(caller.WithProgress(context.WithoutCancel(ctx), job.report))
	j.byID[job.ID] = job
	j.running++
	safely.Go(func() {
		defer j.finish(job)
		job.run(ctx, work)
	})
	return job, nil
}

func (job *Job) run(ctx context.Context, work Work) {
	defer fault.Recover(&job.err)
	job.reply, job.err = work(ctx)
	if job.err != nil && ctx.Err() != nil && fault.CodeOf(job.err) == fault.Internal {
		job.err = context.Cause(ctx) // says more than "context canceled"
	}
}

func (j *Jobs) finish(job *Job) {
	job.cancel(nil)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.running--
	close(job.done)
	if !job.kept {
		delete(j.byID, job.ID)
	}
}

// Keep lets Find return the job until an hour after it ends.
func (j *Jobs) Keep(job *Job) {
	j.mu.Lock()
	defer j.mu.Unlock()
	job.kept, j.byID[job.ID] = true, job
	safely.Go(func() {
		<-job.done
		time.AfterFunc(keepResult, safely.Func(func() {
			j.mu.Lock()
			defer j.mu.Unlock()
			delete(j.byID, job.ID)
		}))
	})
}

// Find returns a job that is running or was kept.
func (j *Jobs) Find(id string) (*Job, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if job, ok := j.byID[strings.ToLower(strings.TrimSpace(id))]; ok {
		return job, nil
	}
	return nil, fault.New(fault.NotFound, "Job not found: %s. A job ends when the service restarts, and its result is kept for an hour.",
		view.Shorten(id, 100)).Then("Make the original call again: sessions and traces survive a restart.")
}

// Cancel cancels a job's context and returns once the job has ended. Its result stays available.
func (j *Jobs) Cancel(ctx context.Context, id string) error {
	job, err := j.Find(id)
	if err != nil {
		return err
	}
	job.Cancel(fault.New(fault.Conflict, "The call was interrupted before it had a result."))
	return job.wait(ctx)
}

// Running counts the jobs under way.
func (j *Jobs) Running() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.running
}

// UnderWay returns the jobs of a session that have not ended, oldest first.
func (j *Jobs) UnderWay(sessionID string) (found []*Job) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, job := range j.byID {
		select {
		case <-job.done:
		default:
			if job.SessionID == sessionID {
				found = append(found, job)
			}
		}
	}
	slices.SortFunc(found, func(a, b *Job) int { return a.Started.Compare(b.Started) })
	return found
}

// Stop refuses new work and cancels the rest, without waiting for it.
func (j *Jobs) Stop() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stopping = true
	for _, job := range j.byID {
		job.Cancel(ErrStopping)
	}
}

func (job *Job) wait(ctx context.Context) error {
	select {
	case <-job.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (job *Job) report(message string) {
	job.latest.Store(&message)
	select {
	case job.messages <- message:
	default: // nobody is listening, or not fast enough
	}
}

// Cancel asks the work to end.
func (job *Job) Cancel(why error) { job.cancel(why) }

// Done is closed when the work has ended.
func (job *Job) Done() <-chan struct{} { return job.done }

// Result waits for the work to end.
func (job *Job) Result() (json.RawMessage, error) {
	<-job.done
	return job.reply, job.err
}

// Messages delivers the work's reports of progress.
func (job *Job) Messages() <-chan string { return job.messages }

// Progress returns the latest report, or "".
func (job *Job) Progress() string {
	if latest := job.latest.Load(); latest != nil {
		return *latest
	}
	return ""
}
