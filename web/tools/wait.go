package tools

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/rrscope/rrscope/app/jobs"
)

const waitName = "wait"

type waitInput struct {
	JobID string `json:"job_id" jsonschema:"The job_id of a reply whose status is running."`
}

// stillRunning is the reply of any call that outlasts the dispatcher's patience.
type stillRunning struct {
	Status   string `json:"status"`
	JobID    string `json:"job_id"`
	Progress string `json:"progress,omitempty"`
	Advice   string `json:"advice"` // not "next", which is an object in some replies
}

// waitTool has no work of its own: the dispatcher joins the job that it names.
func waitTool() Tool {
	return Tool{
		About: About{
			Name: waitName, Core: true, ReadOnly: true,
			Description: `Get the result of a call that answered {"status": "running", "job_id": ...}. ` +
				`It waits up to 45 seconds, then returns that call's own reply, or "running" again: if so, call it again. ` +
				`To stop the work instead, call interrupt with the job_id.`,
		},
		Input:  waitParameters.schema(),
		Output: outputSchema(reflect.TypeFor[struct{}]()),
	}
}

var waitParameters = parametersOf(reflect.TypeFor[waitInput]())

// join waits for the job that an earlier call handed off. Leaving does not cancel it.
func (d *Dispatcher) join(ctx context.Context, c *pendingCall) (json.RawMessage, error) {
	var in waitInput
	if err := waitParameters.fill(reflect.ValueOf(&in).Elem(), c.arguments); err != nil {
		return nil, err
	}
	job, err := d.running.Find(in.JobID)
	if err != nil {
		return nil, err
	}
	c.jobID, c.sessionID = job.ID, job.SessionID
	if !d.await(job, c.Progress, ctx.Done()) {
		return c.running(job)
	}
	return job.Result()
}

func (c *pendingCall) running(job *jobs.Job) (json.RawMessage, error) {
	c.jobID, c.handedOff = job.ID, true
	return json.Marshal(stillRunning{
		Status: "running", JobID: job.ID, Progress: job.Progress(),
		Advice: "Call wait with this job_id for the result, or interrupt to stop it.",
	})
}
