package kills

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rrscope/rrscope/app/testkit"
	"github.com/rrscope/rrscope/web/webtest"
)

type args = webtest.Args

const (
	slots       = 512 // as in tally.c
	rowsPerSlot = 200
	outputLines = 300
	longTurns   = 100_000_000 // its pass takes far longer than passWatched
	keptTraces  = 4

	passBeginsAfter = 300 * time.Millisecond // of quiet
	passWatched     = 150 * time.Millisecond
)

// trial is a service, the work given to it, and a ledger of what it has acknowledged.
type trial struct {
	t       *testing.T
	service *webtest.Process
	random  *rand.Rand
	alive   context.Context // ends just before the kill
	ledger

	program, archive   string
	asker, mover, idle string // sessions: at the short run's failure, in its loop, and on the long run
	serial             int
	asking             *question // it is asked again, kill after kill, until it has been read to its end
}

func newTrial(t *testing.T, random *rand.Rand) *trial {
	r := &trial{t: t, service: webtest.StartProcess(t, testkit.Config(t)), random: random, alive: t.Context(), ledger: newLedger()}
	r.program = testkit.Build(t, r.service.Config.Workspace, "testdata/tally.c")
	r.succeed("record", args{"name": "short", "command": r.command(slots * rowsPerSlot)})
	r.succeed("record", args{"name": "long", "command": r.command(longTurns), "timeout": 1800})
	r.asker = r.succeed("diagnose", args{"trace": "short"}).Str("session_id")
	r.idle = r.succeed("session_create", args{"trace": "long"}).Str("session_id")
	r.mover = r.succeed("session_create", args{"trace": "short"}).Str("session_id")
	r.succeed("breakpoint_set", args{"session_id": r.mover, "location": "add"})
	r.moment = r.succeed("continue", args{"session_id": r.mover}).Str("moment")
	_, archive := r.service.Request(t, "GET", "/api/traces/short", nil)
	r.archive = archive.Text
	return r
}

func (r *trial) command(turns int) []string {
	return []string{r.program, strconv.Itoa(turns), strconv.Itoa(outputLines)}
}

func (r *trial) newName(stem string) string {
	r.serial++
	return fmt.Sprint(stem, "-", r.serial)
}

// call makes a call that the kill may cut off. It never hangs up itself, since that would be another fault.
func (r *trial) call(tool string, arguments args) (webtest.Reply, error) {
	reply, err := r.service.Try(r.t.Context(), tool, arguments)
	if err != nil {
		return reply, fmt.Errorf("%s %v: %w", tool, arguments, err)
	}
	r.acknowledge(reply.Text)
	return reply, nil
}

func (r *trial) succeed(tool string, arguments args) webtest.Reply {
	r.t.Helper()
	reply, err := r.call(tool, arguments)
	must(r.t, err)
	return reply
}

// changeTrace leaves a trace in doubt until the change is acknowledged.
func (r *trial) changeTrace(name string, exists bool, change func() error) error {
	r.doubtfulTrace = name
	if err := change(); err != nil {
		return err
	}
	r.doubtfulTrace = ""
	r.settleTrace(name, exists)
	return nil
}

func (r *trial) record() error {
	name := r.newName("recorded")
	return r.changeTrace(name, true, func() error {
		_, err := r.call("record", args{"name": name, "command": r.command(slots)})
		return err
	})
}

func (r *trial) shelve() error {
	for len(r.traces) > keptTraces {
		name := r.traces[0]
		if err := r.changeTrace(name, false, func() error {
			_, err := r.call("trace_delete", args{"trace": name})
			return err
		}); err != nil {
			return err
		}
	}
	name := r.newName("uploaded")
	return r.changeTrace(name, true, func() error { return r.upload(name) })
}

func (r *trial) upload(name string) error {
	response, err := r.service.HTTP.Post(r.service.URL+"/api/traces?name="+name, "application/gzip", strings.NewReader(r.archive))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	} else if response.StatusCode >= http.StatusMultipleChoices {
		return webtest.ToolError(body)
	}
	r.acknowledge(string(body))
	return nil
}

// index reads the events and the output of the newest recording. A restart has emptied every cache of them.
func (r *trial) index() error {
	name := "short"
	for _, other := range r.traces {
		if strings.HasPrefix(other, "recorded") {
			name = other
		}
	}
	if _, err := r.call("trace_processes", args{"trace": name}); err != nil {
		return err
	}
	return r.read(r.outputOf(name))
}

// beginPass starts the long run's replay, and leaves it alone until its pass has begun.
func (r *trial) beginPass() error {
	_, err := r.call("print", args{"session_id": r.idle, "expression": "totals[0]"})
	time.Sleep(passBeginsAfter) // no call shows the pass, and any call would hold it up
	return err
}

func (r *trial) awaitPass() error {
	select {
	case <-r.alive.Done():
		return r.alive.Err()
	case <-time.After(passWatched):
		return nil
	}
}

// warmQueries starts the replays that a query needs, so that the kill falls in the query itself.
func (r *trial) warmQueries() error {
	r.serial++
	_, err := r.call("calls", args{"session_id": r.asker, "location": "main", "condition": fmt.Sprint("argc != -", r.serial)})
	return err
}

func (r *trial) query() error {
	if r.asking == nil {
		r.asking = r.newQuestion(r.random.IntN(slots))
	}
	err := r.read(r.asking)
	if err == nil {
		r.asking = nil
	}
	return err
}

func (r *trial) revive() error {
	_, err := r.call("print", args{"session_id": r.mover, "expression": "amount"})
	return err
}

// move goes from hit to hit of add, and marks each.
func (r *trial) move() error {
	session := args{"session_id": r.mover}
	for range 4 {
		r.moving = true
		stop, err := r.call("continue", session)
		if err != nil {
			return err
		}
		r.moving, r.moment, r.hit = false, stop.Str("moment"), r.hit+1
		mark, err := r.call("checkpoint_create", session)
		if err != nil {
			return err
		}
		r.checkpoints[mark.Int("checkpoint_id")] = checkpoint{r.moment, r.hit}
	}
	return nil
}

// write adds notes, and rewrites or removes some.
func (r *trial) write() error {
	for range 8 {
		text := r.newName("note")
		added, err := r.call("note", args{"session_id": r.asker, "text": text, "general": true})
		if err != nil {
			return err
		}
		id := added.Int("note_id")
		r.notes[id] = []string{text}
		tool, change := "note", args{"session_id": r.asker, "note_id": id, "text": text + " again"}
		switch r.random.IntN(3) {
		case 0:
			continue
		case 1:
			tool, change["text"] = "note_delete", ""
		}
		r.notes[id] = append(r.notes[id], change["text"].(string))
		if _, err := r.call(tool, change); err != nil {
			return err
		}
		r.notes[id] = r.notes[id][1:]
	}
	return nil
}
