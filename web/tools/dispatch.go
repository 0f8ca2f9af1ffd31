package tools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rrscope/rrscope/app/access"
	"github.com/rrscope/rrscope/app/caller"
	"github.com/rrscope/rrscope/app/fault"
	"github.com/rrscope/rrscope/app/jobs"
	"github.com/rrscope/rrscope/app/view"
	"github.com/rrscope/rrscope/store"
)

// DefaultPatience is how long a call may take before it answers "running". Clients give up at 60 s.
const DefaultPatience = 45 * time.Second

const (
	firstHeartbeat     = 250 * time.Millisecond // no response headers go out before the first message
	heartbeat          = 5 * time.Second
	maxLoggedArguments = 64_000
	cutAdvice          = " Ask for less to see the rest: a smaller count or limit, or a narrower expression."
)

// Call is one request to run a tool.
type Call struct {
	Tool      string
	Arguments json.RawMessage
	Token     string               // the name of the caller's token
	Client    string               // the calling program, such as its User-Agent
	Progress  func(message string) // may be nil
}

// Dispatcher is the one path from any front end to a tool. It is safe for concurrent use.
type Dispatcher struct {
	// Patience and Observe may be set before the first call.
	Patience time.Duration
	Observe  func(store.AuditRow)

	catalogue []Tool
	byName    map[string]Tool
	running   *jobs.Jobs
	audit     *store.AuditLog
	unlogged  atomic.Int64
}

// NewDispatcher serves the tools of a catalogue.
func NewDispatcher(catalogue []Tool, running *jobs.Jobs, audit *store.AuditLog) *Dispatcher {
	d := &Dispatcher{
		Patience: DefaultPatience, Observe: func(store.AuditRow) {},
		catalogue: catalogue, byName: map[string]Tool{}, running: running, audit: audit,
	}
	for _, tool := range catalogue {
		d.byName[tool.Name] = tool
	}
	return d
}

// Tools returns the catalogue.
func (d *Dispatcher) Tools() []Tool { return d.catalogue }

// Has reports whether a tool has the name.
func (d *Dispatcher) Has(name string) bool {
	_, ok := d.byName[name]
	return ok
}

// pendingCall is a call on its way to the audit log.
type pendingCall struct {
	Call
	started          time.Time
	arguments        givenArguments
	sessionID, jobID string
	handedOff        bool
}

// Call runs a tool and returns its reply, a JSON object, once the call is in the audit log.
// Cancelling ctx cancels the work, unless it has been handed off as a job.
func (d *Dispatcher) Call(ctx context.Context, call Call) (json.RawMessage, error) {
	c := &pendingCall{Call: call, started: time.Now()}
	d.unlogged.Add(1)
	defer d.unlogged.Add(-1)
	logged := make(chan struct{})
	defer close(logged)
	reply, err := d.run(ctx, c, logged)
	if err == nil {
		reply = d.finishReply(c, reply)
	}
	return d.log(ctx, c, reply, err)
}

// Record logs work that is not a tool, such as an upload, and returns what the caller should be told.
func (d *Dispatcher) Record(ctx context.Context, call Call, started time.Time, reply json.RawMessage, err error) (json.RawMessage, error) {
	c := &pendingCall{Call: call, started: started}
	c.arguments, _ = parseArguments(call.Arguments) // what cannot be parsed cannot be redacted, so it is left out
	c.sessionID = c.arguments.sessionID()
	return d.log(ctx, c, reply, err)
}

// Drain waits until every call and job has ended and is in the audit log, or ctx is done.
func (d *Dispatcher) Drain(ctx context.Context) {
	for d.unlogged.Load() > 0 && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

func (d *Dispatcher) run(ctx context.Context, c *pendingCall, logged <-chan struct{}) (_ json.RawMessage, err error) {
	if c.arguments, err = parseArguments(c.Arguments); err != nil {
		return nil, err
	}
	c.sessionID = c.arguments.sessionID()
	tool, ok := d.byName[c.Tool]
	if !ok {
		return nil, fault.New(fault.NotFound, "Unknown tool: %s.", view.Shorten(c.Tool, 100)).Then("List the tools to see their names.")
	}
	if tool.Name == waitName {
		return d.join(ctx, c)
	}
	work, err := tool.bind(c.arguments)
	if err != nil {
		return nil, err
	}
	job, err := d.running.Start(caller.WithName(ctx, c.Token), c.sessionID, work)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() {
		defer fault.Recover(nil)
		job.Cancel(whyCancelled(ctx))
	})()
	if d.await(job, c.Progress, nil) {
		return job.Result()
	}
	d.handOff(ctx, *c, job, logged)
	return c.running(job)
}

func (g givenArguments) sessionID() string {
	return strings.ToLower(strings.TrimSpace(g.text("session_id")))
}

func whyCancelled(ctx context.Context) error {
	if cause := context.Cause(ctx); fault.CodeOf(cause) != fault.Internal {
		return cause
	}
	return fault.New(fault.Conflict, "The call was cancelled, because its client went away.")
}

// handOff lets a job go on, and logs its result after the "running" that stands for it.
func (d *Dispatcher) handOff(ctx context.Context, c pendingCall, job *jobs.Job, logged <-chan struct{}) {
	d.running.Keep(job)
	c.jobID = job.ID
	d.unlogged.Add(1)
	go func() {
		defer fault.Recover(nil)
		defer d.unlogged.Add(-1)
		<-logged
		reply, err := job.Result()
		if err == nil {
			reply = d.finishReply(&c, reply)
		}
		_, _ = d.log(ctx, &c, reply, err) // nobody is left to tell, and log reports its own failure
	}()
}

// await passes on a job's progress, and reports whether it ended before patience ran out or leave was closed.
func (d *Dispatcher) await(job *jobs.Job, progress func(string), leave <-chan struct{}) bool {
	if progress == nil {
		progress = func(string) {}
	}
	deadline, pulse := time.After(d.Patience), time.After(firstHeartbeat)
	for {
		select {
		case message := <-job.Messages():
			progress(message)
		case <-pulse:
			progress(cmp.Or(job.Progress(), "Working."))
			pulse = time.After(heartbeat)
		case <-job.Done():
			return true
		case <-deadline:
			return false
		case <-leave:
			return false
		}
	}
}

func (d *Dispatcher) finishReply(c *pendingCall, reply json.RawMessage) json.RawMessage {
	if !bytes.HasPrefix(reply, []byte("{")) {
		reply = json.RawMessage("{}") // a nil pointer or map
	}
	if ignored := c.arguments.unknownTo(d.byName[c.Tool]); len(ignored) > 0 {
		reply = withField(reply, "ignored_arguments", ignored)
	}
	return fitObject(reply, view.MaxReply, cutAdvice)
}

func (d *Dispatcher) log(ctx context.Context, c *pendingCall, reply json.RawMessage, err error) (json.RawMessage, error) {
	if err != nil {
		err = &fault.Error{Code: fault.CodeOf(err), Cause: view.Shorten(view.Printable(err.Error()), view.Budget)}
	}
	row := c.auditRow(reply, err)
	d.Observe(row)
	if failure := d.audit.Add(ctx, row); failure != nil {
		slog.Error("cannot write the audit log", "tool", row.Tool, "error", failure)
		return nil, fault.New(fault.Unavailable, "The call could not be written to the audit log, so its reply is withheld: %v.", failure).
			Then("It may have taken effect. Check the free space in the data directory, then call again.")
	}
	return reply, err
}

func (c *pendingCall) auditRow(reply json.RawMessage, err error) store.AuditRow {
	row := store.AuditRow{
		Token: c.Token, Client: view.Shorten(view.Printable(c.Client), 200), Tool: view.Shorten(view.Printable(c.Tool), 100),
		SessionID: view.Shorten(cmp.Or(c.sessionID, sessionIn(reply)), 100), JobID: c.jobID,
		Outcome: store.OK, Duration: time.Since(c.started),
		Arguments: string(fitObject(access.RedactArguments(c.arguments), maxLoggedArguments, "")), Reply: string(reply),
	}
	switch {
	case err != nil:
		row.Outcome, row.Reply = store.Failed, err.Error()
	case c.handedOff:
		row.Outcome = store.Running
	case bytes.Contains(reply, []byte(`"succ":false`)): // how rr_replay, run_cmd and read_file fail
		row.Outcome = store.Failed
	}
	return row
}

func sessionIn(reply json.RawMessage) string {
	var fields struct {
		SessionID string `json:"session_id"`
	}
	if bytes.Contains(reply, []byte(`"session_id"`)) {
		_ = json.Unmarshal(reply, &fields) // it stays empty if it is not a string
	}
	return fields.SessionID
}
